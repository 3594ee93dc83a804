"""A path that a campaign cannot count is named in a warning."""
import pytest

PLUGIN = """
#include <tilediff/plugin.h>
const char tilediff_profile[] = "op=conv2d in_channels=1 out_channels=1 size=1 kernel=1 batch=1 "
                                "pad_begin=0 pad_end=0 bias=0 fill=exact";
td_status tilediff_describe(const td_description *d) {
    snprintf(d->paths, d->text_size, "%s", PATHS);
    return TD_OK;
}
td_status tilediff_run(const td_call *call) {
    td_mark_path(call, "tail");
    *(float *)td_tensor(call, "y")->data =
        *(float *)td_tensor(call, "x")->data * *(float *)td_tensor(call, "w")->data;
    return td_reply(call, TD_OK, "its own warning");
}
"""


@pytest.mark.parametrize("paths, declared", [
    ("", False), ("k_tail tails", False), (r"op=conv3d,deform_conv2d tail\nbody", False),
    ("tail", True), (r"op=conv3d tail\nk_tail tail op=conv3d,conv2d", True)])
def test_an_undeclared_path_gives_a_warning(tilediff, compile_plugin, paths, declared):
    result = tilediff("fuzz", "--target", compile_plugin(PLUGIN, f'-DPATHS="{paths}"'),
                      "--cases", 5)
    shown = " ".join(result.stdout.split())
    assert result.returncode == 0 and "its own warning" in shown
    assert ('does not declare them for conv2d: "tail"' in shown) != declared
