"""The reach of a campaign: how large each pair of extents was at once."""
import json

import pytest

# A defined operator that copies, and a kernel for it that declines a=77.
COPY = """#include <tilediff/plugin.h>
#include <tilediff/reference.h>
const char tilediff_profile[] = PROFILE;
TD_OPERATOR(copy, SIGNATURE) {
    const td_real *x = td_input_as_reals("x");
    td_real *y = td_output("y");
    int64_t count = td_parameter("a") * td_parameter("b") * td_parameter("c");
    for (int64_t i = 0; i < count; i++) y[i] = x[i];
}
td_status tilediff_run(const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    if (x->shape[0] == 77) return TD_UNSUPPORTED;
    memcpy(td_tensor(call, "y")->data, x->data, 4 * x->shape[0] * x->shape[1] * x->shape[2]);
    return TD_OK;
}
"""
THREE_SHAPES = "a=130 b=140 c=1\na=2 b=3 c=500\na=77 b=1 c=600"


@pytest.fixture(scope="module")
def copy(compile_plugin):
    def build(profile, ranges=""):
        return compile_plugin(COPY, f"-DPROFILE={json.dumps(profile)}",
                              f'-DSIGNATURE="x[a, b, c]{ranges} -> y[a, b, c]"')
    return build


def pairs_of(report, key):
    [reach] = [op["reach"] for op in report["coverage"].values()]
    return {(a, b): pair[key] for a, row in reach["pairs"].items() for b, pair in row.items()}


@pytest.mark.parametrize("engine", ["builtin", "libfuzzer", "afl"])
def test_the_reach_is_that_of_the_judged_cases(report, build_dir, copy, engine):
    if engine != "builtin" and not (build_dir / f"tilediff-{engine}").exists():
        pytest.skip(f"{engine} is not built")
    result = report(0, "fuzz", "--target", copy(THREE_SHAPES), "--cases", 60, "--engine", engine)
    reach = result["coverage"]["copy"]["reach"]
    assert result["declined"] > 0 and reach["extents"] == {"a": 130, "b": 140, "c": 500}
    assert (reach["elements"], reach["offset"]) == (2 * 130 * 140, 130 * 140 - 1)
    assert pairs_of(result, "size") == {("a", "b"): 130, ("a", "c"): 2, ("b", "c"): 3}


@pytest.mark.parametrize("profile, ranges, flags, allowed", [
    ("", "", [], {"ab", "ac", "bc"}),
    ("a=..128", "", [], {"bc"}),
    ("", "", ["--only", "c=..64"], {"ab"}),
    ("", ", b in 1..100", [], {"ac"}),
    ("a=b", "", [], {"ab", "ac", "bc"}),
    ("a=1\nb=1", "", [], {"ac", "bc"}),
    ("", "", ["--max-elements", 30000], set())])
def test_only_an_allowed_pair_is_warned_of(report, tilediff, copy, profile, ranges, flags, allowed):
    campaign = ["fuzz", "--target", copy(profile, ranges), "--cases", 2, *flags]
    pairs = pairs_of(report(0, *campaign), "allowed")
    assert {a + b for (a, b), is_allowed in pairs.items() if is_allowed} == allowed
    text = tilediff(*campaign).stdout
    assert ("too small" in text) == bool(allowed)
    assert (f"{3 - len(allowed)} ruled out (profile)" in text) == (len(allowed) < 3)


def test_depthwise_channels_make_no_matrix(report):
    result = report(0, "fuzz", "conv2d", "--cases", 2, "--only", "groups=in_channels")
    allowed = pairs_of(result, "allowed")
    assert allowed["groups", "size.w"] and allowed["size.h", "size.w"]
    assert not allowed["in_per_group", "out_per_group"]


def test_a_size_counts_only_as_far_as_the_output(report, case_file):
    strided = case_file(params={"size": [200, 300], "stride": [4, 1]})
    assert pairs_of(report(0, "replay", strided), "size")["size.h", "size.w"] == 50


def test_two_levels_do_not_make_one_large_image(report, tmp_path):
    params = {"queries": 1, "heads": 1, "head_dim": 1, "points": 1, "level_heights": [200, 3],
              "level_widths": [2, 300]}
    (tmp_path / "case.json").write_text(json.dumps({"op": "ms_deform_attn", "params": params}))
    assert pairs_of(report(0, "replay", "case.json"), "size")["level_heights", "level_widths"] == 3


def test_a_far_view_counts_with_its_gaps(report, case_file):
    case = case_file(params={"batch": 2}, layout="strided",
                     views={"x": {"strides": [2**32, 1, 1, 1], "offset": 7}})
    seen = report(0, "replay", case)["coverage"]["conv2d"]
    assert (seen["reach"]["offset"], seen["classes"]["far-offsets"]) == (2**32, 1)


def test_a_merge_takes_the_farthest_reach(report, tilediff, copy, tmp_path):
    target = copy(THREE_SHAPES)
    for out, word in [("wide", "c=1"), ("deep", "c=500")]:
        report(0, "fuzz", "--target", target, "--cases", 5, "--only", word, "--out", out)
    merged = report(0, "corpus", "merge", "deep", "wide", "-o", "all")["campaigns"]
    assert pairs_of(merged, "size") == {("a", "b"): 130, ("a", "c"): 2, ("b", "c"): 3}
    assert list(pairs_of(merged, "allowed").values()) == [True, False, False]
    assert "in 1 of 3 pairs" in tilediff("corpus", "merge", "deep", "wide", "-o", "all").stdout
    page = (tmp_path / "all/report.html").read_text()
    assert "<td class=far1>130" in page and "<td class=ruled-out>3" in page
