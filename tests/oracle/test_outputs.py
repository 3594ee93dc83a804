"""Verdicts on operators with a signature, for each kind of output."""
import pytest

OPS = ["infix", "requantise", "exceeds", "halve", "likeliest", "add_all"]


@pytest.fixture(scope="module")
def plugin(compile_plugin):
    return compile_plugin("tests/oracle/outputs.cpp", language="c++")


@pytest.mark.parametrize("op", OPS)
def test_a_correct_kernel_passes_and_a_wrong_one_fails(op, plugin, report):
    passed = report(0, "fuzz", op, "--target", plugin, "--cases", 200)
    assert passed["cases"] == 200
    failed = report(1, "fuzz", op, "--target", f"{plugin}:wrong", "--cases", 200)
    assert {finding["kind"] for finding in failed["findings"]} == {"wrong-value"}
