"""Faults in operators that a plug-in defines are minimised, grouped and diagnosed."""
import json
from pathlib import Path

import pytest

# The operator, the fault in defined.c, its minimised case, and words of the diagnosis.
FAULTS = [
    ("pool", "empty", "rows=0 n=1 kernel=1 stride=1", ["passes at rows=1"]),
    ("pool", "always", "rows=1 n=1 kernel=1 stride=1", []),
    ("pool", "window", "rows=1 n=7 kernel=7 stride=1", ["got = want with kernel=6"]),
    ("pool", "stride", "rows=1 n=4 kernel=1 stride=3",
     ["got = want with stride=2", "only where (n-kernel)//stride+1 is past 1"]),
    ("dequantise", "negative", "rows=1 n=1 zero=-21 gain=0.9",
     ["got = want with zero=0", "passes at zero=-20"]),
    ("dequantise", "gain", "rows=1 n=1 zero=0 gain=0.3",
     ["got = want with gain=0.1", "at gain=0.001 and 0.9"]),
    ("dequantise", "per_tensor", "rows=1 n=2 zero=0 gain=0.9",
     ["got = want with scale always read at the start of n"]),
    ("dequantise", "late_bias", "rows=1 n=129 zero=0 gain=0.9 bias=1",
     ["got = want without bias", "only where n is past 128 (the last of 129)"]),
    ("update", "descending", "tokens=3 d=1 size=3", ["got = cache as it was before the call"]),
    ("segments", "stale", "total=1 count=2", ["got = want from 1 earlier along count"]),
    ("segments", "doubled", "total=9 count=1", ["got = 2 * want"]),
    ("segments", "capped", "total=9 count=1", ["passes at total=8"]),
]


@pytest.fixture(scope="module")
def plugin(compile_plugin):
    return compile_plugin("tests/fuzz/triage/defined.c")


def test_correct_kernels_pass(report, plugin):
    assert report(0, "fuzz", "--target", plugin, "--cases", 400, "--seed", 1)["declined"] == 0


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("op, fault, case, words", FAULTS, ids=[row[1] for row in FAULTS])
def test_a_fault_is_minimised_and_diagnosed(report, plugin, op, fault, case, words, seed):
    target = f"{plugin}:{fault}"
    [finding] = report(1, "fuzz", op, "--target", target, "--cases", 2000, "--fail-fast",
                       "--seed", seed)["findings"]
    assert finding["words"] == f"op={op} {case}"
    for phrase in words:
        assert phrase in finding["pattern"] + finding["matters"], finding
    # Reading the file checks its values against the signature.
    [again] = report(1, "replay", finding["case"], "--target", target)["findings"]
    assert again["kind"] == finding["kind"]


@pytest.mark.parametrize("op, fault, tensor, simplest", [
    ("update", "descending", "slots", [[0, 2, 1], [1, 2, 0], [2, 1, 0]]),
    ("segments", "stale", "starts", [[0, 1, 1]])])
def test_indices_are_listed_and_stay_valid(report, tmp_path, plugin, op, fault, tensor, simplest):
    [finding] = report(1, "fuzz", op, "--target", f"{plugin}:{fault}", "--cases", 2000,
                       "--fail-fast", "--seed", 1)["findings"]
    inputs = json.loads(Path(tmp_path, finding["case"]).read_text())["inputs"]
    assert inputs[tensor] in simplest
    assert set(inputs["x"]) <= {0, 1}


@pytest.mark.parametrize("op, fault", [("dequantise", "negative"), ("update", "descending")])
def test_many_failures_are_one_finding(report, plugin, op, fault):
    result = report(1, "fuzz", op, "--target", f"{plugin}:{fault}", "--cases", 60, "--seed", 1)
    assert result["failed"] > 4 and len(result["findings"]) == 1


def test_faults_in_two_outputs_are_two_findings(report, plugin):
    findings = report(1, "fuzz", "segments", "--target", f"{plugin}:doubled+capped",
                      "--cases", 150, "--seed", 1)["findings"]
    assert sorted(f["message"].split("[")[0] for f in findings) == ["lengths", "sums"]


def test_failures_that_the_data_scatter_are_not_said_to_be_everywhere(report, compile_plugin):
    plugin = compile_plugin("""#include <tilediff/plugin.h>
        #include <tilediff/reference.h>
        TD_OPERATOR(copy, "x[n] -> y[n]") {
            memcpy(td_output("y"), td_input("x"), td_parameter("n") * sizeof(td_real));
        }
        td_status tilediff_run(const td_call *call) {
            const float *x = td_tensor(call, "x")->data;
            float *y = td_tensor(call, "y")->data;
            for (int64_t i = 0; i < td_param(call, "n", 0); i++) y[i] = x[i] < 0 ? -x[i] : x[i];
            return TD_OK;
        }""")
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 50, "--fail-fast")["findings"]
    assert "no position singled out" in finding["pattern"], finding


def test_a_variant_with_a_vast_bound_explains_nothing(report, compile_plugin, tmp_path):
    """With x all 0 the divisor is tiny, and the bound admits almost anything."""
    plugin = compile_plugin("""#include <tilediff/plugin.h>
        #include <tilediff/reference.h>
        TD_OPERATOR(ratio, "x[n] -> y[n]") {
            for (int64_t i = 0; i < td_parameter("n"); i++) {
                td_real nothing = td_sub(td_constant(0.1), td_constant(0.1)), x = td_input("x")[i];
                td_output("y")[i] = td_div(nothing, td_add(td_mul(x, x), td_constant(1e-20)));
            }
        }
        td_status tilediff_run(const td_call *call) {
            const float *x = td_tensor(call, "x")->data;
            float *y = td_tensor(call, "y")->data;
            for (int64_t i = 0; i < td_param(call, "n", 0); i++) y[i] = x[i] + 20;
            return TD_OK;
        }""")
    (tmp_path / "case.json").write_text(
        json.dumps({"op": "ratio", "params": {"n": 32}, "data": {"fill": "normal"}}))
    [finding] = report(1, "explain", "case.json", "--target", plugin)["findings"]
    assert finding["kind"] == "wrong-value" and "got = " not in finding["pattern"], finding
