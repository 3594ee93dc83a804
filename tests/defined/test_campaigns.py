"""Campaigns on operators that a plug-in defines: jobs, shards, corpora and the summary."""
import re

import pytest

EXAMPLE = "docs/examples/cache_update.c"
QUOTIENT = """#include <tilediff/plugin.h>
    #include <tilediff/reference.h>
    /* With `lost`, it divides by a number whose bound includes 0, so any result passes. */
    TD_OPERATOR(quotient, "x[n], n in 1..8, lost in 0..1 -> y[n]") {
        for (int64_t i = 0; i < td_parameter("n"); i++) {
            td_real x = td_input("x")[i];
            td_output("y")[i] = td_parameter("lost") ? td_div(x, td_sub(td_exp(x), td_exp(x))) : x;
        }
    }
    const char tilediff_profile[] = "dtype=f32 layout=contiguous fill=normal";
    td_status tilediff_run(const td_call *call) {
        for (int64_t i = 0; i < td_param(call, "n", 0); i++) {
            ((float *)td_tensor(call, "y")->data)[i] = ((float *)td_tensor(call, "x")->data)[i];
        }
        return TD_OK;
    }\n"""


def fill_counts(output):
    line = re.search(r"^  fills (.*?)^  classes", output, re.S | re.M)[1]
    return {name: int(count) for name, count in re.findall(r"(\w+) (\d+)", line)}


def test_jobs_and_shards_draw_the_cases_of_one_run(tilediff, compile_plugin):
    flags = ["fuzz", "--target", compile_plugin(EXAMPLE), "--cases", 200]
    whole = fill_counts(tilediff(*flags, "--jobs", 1).stdout)
    assert sum(whole.values()) == 200 and {"sparse", "spiked", "shifted", "ramp"} < set(whole)
    assert fill_counts(tilediff(*flags, "--jobs", 3).stdout) == whole
    shards = [fill_counts(tilediff(*flags, "--shard", f"{i}/2").stdout) for i in range(2)]
    assert {name: sum(shard.get(name, 0) for shard in shards) for name in whole} == whole


def test_a_corpus_resumes(report, compile_plugin, tmp_path):
    flags = ["fuzz", "--target", compile_plugin(EXAMPLE), "--corpus", "corpus", "--cases"]
    report(0, *flags, 100)
    kept = len(list(tmp_path.glob("corpus/*.json")))
    assert kept > 1 and report(0, *flags, 10, "--seed", 1)["cases"] == kept + 10


@pytest.fixture
def quotient(tilediff, compile_plugin, tmp_path):
    (tmp_path / "quotient.c").write_text(QUOTIENT)
    plugin = compile_plugin(tmp_path / "quotient.c")
    return lambda *flags: tilediff("fuzz", "--target", plugin, "--cases", 100, *flags)


def test_the_summary_gives_the_share_of_unjudged_elements(quotient):
    result = quotient()
    share, cases = re.search(r"unjudged .* ([\d.]+)% .* (\d+) cases", result.stdout).groups()
    assert result.returncode == 0 and 20 < float(share) < 80 and 20 < int(cases) < 80
    assert "tails" not in result.stdout and "size-limits" not in result.stdout
    assert "unjudged" not in quotient("--only", "lost=0").stdout


def test_cases_with_no_judged_element_test_nothing(quotient):
    result = quotient("--only", "lost=1")
    assert result.returncode == 3 and "nothing was tested" in result.stdout
