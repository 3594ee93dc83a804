"""AFL++'s comparison log has room for any version, and nothing of ours lies where it ends."""
import re

# It writes where the hooks of AFL++ 4.22 do, then records the log's address and the memory map.
PLUGIN = r"""
#include <stdio.h>
#include <tilediff/plugin.h>
#define FIXED
#define tilediff_run correct_run
#include "../../docs/examples/tail_fault.c"
#undef tilediff_run

extern unsigned char *__afl_cmp_map __attribute__((weak));

TD_EXPORT td_status tilediff_run(const td_call *call) {
    FILE *record = &__afl_cmp_map && __afl_cmp_map ? fopen(RECORD, "wx") : NULL;
    if (record) {
        memset(__afl_cmp_map + (128 << 20), 0xff, 17 << 20);
        fprintf(record, "%p\n", __afl_cmp_map);
        FILE *maps = fopen("/proc/self/maps", "r");
        for (int c; (c = getc(maps)) != EOF;)
            putc(c, record);
        fclose(maps);
        fclose(record);
    }
    return correct_run(call);
}
"""


def test_a_later_versions_log_reaches_nothing_else(report, compile_plugin, tmp_path):
    plugin = compile_plugin(PLUGIN, f'-DRECORD="{tmp_path}/record"')
    report(0, "fuzz", "--engine", "afl", "--target", plugin, "--cases", 100, "--fail-fast")
    address, maps = (tmp_path / "record").read_text().split("\n", 1)
    log = int(address, 16)
    above = [(int(start, 16), int(end, 16), rights)
             for start, end, rights in re.findall(r"^(\w+)-(\w+) (\S+)", maps, re.M)
             if int(end, 16) > log]
    (_, end, rights), (guard, guard_end, guard_rights) = above[:2]
    assert rights == "rw-p" and end - log >= 1 << 30
    assert guard == end and guard_rights == "---p" and guard_end - guard >= 1 << 30
