"""Operators that a plug-in defines, from the first campaign to an emitted test."""
import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FAULTS = {"docs/examples/quantised_matmul.c": "wrong-value",
          "docs/examples/cache_update.c": "wrong-value",
          "docs/examples/ragged_softmax.c": "wrong-value",
          "tests/defined/argmax.c": "wrong-value",
          "tests/defined/conv_relu.c": "wrong-value",
          "tests/defined/conv_input_grad.c": "unwritten"}
STRICT = ["-Wall", "-Wextra", "-Werror"]
COPY = "for (int64_t i = 0; i < n; i++) y[i] = x[i];"


def definition(body=COPY, signature="x[n] -> y[n]", name="copy"):
    return f"""#include <stdlib.h>
        #include <tilediff/reference.h>
        TD_OPERATOR({name}, "{signature}") {{
            int64_t n = td_parameter("n");
            const td_real *x = td_input_as_reals("x");
            td_real *y = td_output("y");
            {body}
        }}\n"""


def kernel(body=COPY, element="float"):
    return f"""#include <tilediff/plugin.h>
        td_status tilediff_run(const td_call *call) {{
            int64_t n = td_param(call, "n", 0);
            const {element} *x = (const {element} *)td_tensor(call, "x")->data;
            {element} *y = ({element} *)td_tensor(call, "y")->data;
            {body}
            return TD_OK;
        }}\n"""


@pytest.fixture
def refusal(tilediff):
    def run(*arguments):
        result = tilediff(*arguments)
        assert result.returncode == 2, result.stdout + result.stderr
        return result.stderr
    return run


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "case.json").write_text(
        json.dumps({"op": "copy", "signature": "x[n] -> y[n]", "params": {"n": 3}}))
    return "case.json"


@pytest.mark.parametrize("source", FAULTS)
def test_an_example_passes_and_its_fault_becomes_a_test(report, compile_plugin, tmp_path, source):
    assert report(0, "fuzz", "--target", compile_plugin(source, *STRICT), "--cases", 300)["cases"]
    faulty = compile_plugin(source, "-DFAULTY", *STRICT)
    [finding] = report(1, "fuzz", "--target", faulty, "--cases", 3000, "--fail-fast")["findings"]
    assert finding["kind"] == FAULTS[source]
    report(1, "minimise", finding["case"], "--target", faulty, "--emit", "c", "-o", "test.c")
    for flags, status in [(["-DFAULTY"], 1), ([], 0)]:
        subprocess.run(["cc", f"-I{ROOT / 'core/include'}", *STRICT, *flags, "test.c",
                        ROOT / source, "-lm", "-o", "test"], cwd=tmp_path, check=True)
        assert subprocess.run([tmp_path / "test"]).returncode == status


def test_the_manual_runs_as_written(build_dir, tmp_path):
    page = (ROOT / "docs/adding-an-operator.md").read_text()
    (tmp_path / "mine.c").write_text(re.search(r"```c\n(.*?)```", page, re.S)[1])
    (tmp_path / "core").symlink_to(ROOT / "core")
    (tmp_path / "build").symlink_to(build_dir)
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)


def test_a_reference_in_cpp_meets_a_kernel_in_c(report, compile_plugin):
    define = compile_plugin(definition("for (int i = 0; i < n; i++) y[i] = 3 * x[i] - x[i] / 2;"),
                            "-fno-exceptions", language="c++")
    for factor, status in [("2.5f", 0), ("2.5001f", 1)]:
        target = compile_plugin(kernel(f"for (int i = 0; i < n; i++) y[i] = {factor} * x[i];"))
        report(status, "fuzz", "--define", define, "--target", target, "--cases", 200)


def test_a_precision_hint_names_only_words_of_arithmetic(report, compile_plugin):
    flushing = kernel("for (int i = 0; i < n; i++) y[i] = fabsf(x[i]) < FLT_MIN ? 0 : x[i];")
    plugin = compile_plugin(f"""#include <float.h>
        #include <math.h>
        {definition()}{flushing}
        const char tilediff_profile[] = "broadcast=1 align=16 overread=16";""")
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 500, "--fail-fast")["findings"]
    assert finding["message"].endswith("; a profile with flush=1 would accept it")


def test_a_case_declined_without_a_message_still_has_a_cause(tilediff, compile_plugin, stored):
    plugin = compile_plugin(definition() + kernel("return TD_UNSUPPORTED;"))
    result = tilediff("replay", stored, "--target", plugin)
    assert result.returncode == 3 and "tilediff_run returned TD_UNSUPPORTED" in result.stdout


@pytest.mark.parametrize("word", ["n=0", "eps=1e-9", "kernel=0.5"])
def test_a_word_may_have_values_that_other_operators_lack(report, compile_plugin, word):
    source = definition(signature="x[n], n in 0.., eps in 1e-12..1e-6, kernel in 0.1..1.0 -> y[n]")
    name, value = word.split("=")
    read = 'td_param(call, "n", 0)' if name == "n" else f'td_real_param(call, "{name}")'
    source += kernel(f"if ({read} != (float){value}) return TD_FAILED;" + COPY)
    report(0, "fuzz", "--target", compile_plugin(source), "--only", word, "--cases", 20)
    plugin = compile_plugin(source + f'const char tilediff_profile[] = "{word}";')
    assert list(report(0, "fuzz", "--target", plugin, "--cases", 20)["coverage"]) == ["copy"]


def test_each_operator_keeps_the_values_that_it_can_take(report, compile_plugin):
    plugin = compile_plugin(definition(signature="x[n], n in 0.. -> y[n]") + definition(name="full")
                            + kernel("if (n > 0 && n != 2) return TD_FAILED;" + COPY))
    for word, ops in ("n=0,2", {"copy", "full"}), ("n=0", {"copy"}):
        result = report(0, "fuzz", "--target", plugin, "--only", word, "--cases", 20)
        assert {op for op, seen in result["coverage"].items() if seen["cases"]} == ops


def test_a_definition_takes_the_place_of_a_built_in_operator(report, compile_plugin):
    plugin = compile_plugin(definition(name="softmax") + kernel())
    assert list(report(0, "fuzz", "--target", plugin, "--cases", 50)["coverage"]) == ["softmax"]


@pytest.mark.parametrize("body, cause", [
    ("if (n > 2) abort();" + COPY, "the reference of copy crashed"),
    ("if (n > 2) exit(0);" + COPY, "the reference of copy crashed"),
    ("y[0] = x[0];", "y[1]"),
    ("for (int i = 0; i < n; i++) y[i] = x[i + 1];", "y[2]"),
    ("for (int i = 0; i < n; i++) y[i] = td_sum(x + i - 1, 2);", "y[0]"),
    (COPY + "y[n] = x[0];", "writes outside y: to index 3 of 3"),
    (COPY + "y[-2] = x[0];", "writes outside y: to index -2 of 3"),
    ('td_input("z");', '"z"'),
    ('td_give_up("not today");', "not today"),
    ("for (volatile int spin = 1; spin;) {}", "the reference of copy hangs")])
def test_a_faulty_reference_is_blamed(refusal, compile_plugin, stored, body, cause):
    message = refusal("replay", stored, "--target", compile_plugin(definition(body) + kernel()))
    assert cause in message and "reference" in message and "op=copy n=3" in message


def test_a_campaign_stops_at_a_crashing_reference(refusal, compile_plugin, tmp_path):
    plugin = compile_plugin(definition("if (n > 2) abort();" + COPY) + kernel())
    message = refusal("fuzz", "--target", plugin, "--cases", 200, "--jobs", 2)
    assert "the reference of copy crashed" in message and "op=copy" in message
    assert not list(tmp_path.glob("tilediff-out/copy-*.json"))


def test_a_bad_signature_gets_its_column(refusal, compile_plugin):
    plugin = compile_plugin(definition(signature="x[n] -> y[n / 2]") + kernel())
    assert "column 13: division" in refusal("fuzz", "--target", plugin)


def test_a_stored_case_needs_its_own_definition(refusal, report, compile_plugin, stored):
    target = compile_plugin(kernel())
    message = refusal("replay", stored, "--target", target)
    assert "x[n] -> y[n]" in message and "--define" in message
    other = compile_plugin(definition(signature="x[n], k in 1..2 -> y[n]"))
    message = refusal("replay", stored, "--target", target, "--define", other)
    assert "x[n] -> y[n]" in message and "k in 1..2" in message
    report(0, "replay", stored, "--target", target, "--define", compile_plugin(definition()))


def test_definitions_must_exist_and_not_clash(refusal, compile_plugin):
    target, first, second = map(compile_plugin, [kernel(), definition(), definition()])
    assert "defines no operator" in refusal("fuzz", "--target", target, "--define", target)
    assert "missing.so" in refusal("fuzz", "--target", target, "--define", "missing.so")
    assert "too" in refusal("fuzz", "--target", target, "--define", first, "--define", second)


@pytest.mark.parametrize("body, kind", [
    ("for (int i = 0; i < n && i < 5; i++) y[i] = x[i];", "unwritten"),
    ("for (int i = 0; i < n; i++) y[i] = i < 5 ? x[i] : poison;", "wrong-value")])
def test_a_second_poison_tells_unwritten_bytes_from_wrong_ones(report, compile_plugin, body, kind):
    poison = re.search(r"TD_POISON_BYTE = (\w+)", (ROOT / "core/dtype.h").read_text())[1]
    plugin = compile_plugin(definition(signature="x[n]: u8 -> y[n]: u8") + kernel(body, "uint8_t"),
                            f"-Dpoison={poison}")
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 200, "--fail-fast")["findings"]
    assert finding["kind"] == kind and "n=6" in finding["words"]
