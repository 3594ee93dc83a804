"""Failures that need a rare value, a view or a large shape end as the smallest case, and say so."""
import json

import pytest

ONE_CONV = "op=conv2d in_channels=1 out_channels=1 size=1x1 kernel=1x1"


@pytest.fixture(scope="module")
def plugin(compile_plugin):
    return compile_plugin("tests/fuzz/triage/rare.c", "-O2")


@pytest.fixture
def triage(report, plugin, tmp_path):
    def run(fault, op, params, command="minimise", **fields):
        params = {"kernel": 1, **params} if op == "conv2d" else params
        (tmp_path / "case.json").write_text(json.dumps({"op": op, "params": params, **fields}))
        [finding] = report(1, command, "case.json", "--target", f"{plugin}:{fault}")["findings"]
        return finding
    return run


def with_values(count, values):
    return [values.get(i, 1 + i % 2) for i in range(count)]


@pytest.mark.parametrize("tensor, count, index", [
    ("x", 3 * 12 * 15 * 17, 4711), ("x", 3 * 12 * 15 * 17, 1), ("w", 15 * 4, 29)])
def test_a_listed_value_ends_as_one_element(triage, tensor, count, index):
    params = {"batch": 3, "in_channels": 12, "out_channels": 15, "groups": 3, "size": [15, 17]}
    finding = triage("marked", "conv2d", params,
                     inputs={tensor: with_values(count, {index: 77.25})})
    assert finding["words"] == ONE_CONV and f"{tensor} = [77.25]" in finding["inputs"]


@pytest.mark.parametrize("fault, op, params, seed", [
    ("tiny_x", "conv2d", {"in_channels": 1, "out_channels": 1, "size": [1, 18677]}, 1),
    ("tiny_x", "conv2d", {"batch": 5, "in_channels": 7, "out_channels": 2, "size": 90}, 1),
    ("tiny_w", "conv2d", {"in_channels": 500, "out_channels": 600, "size": 1}, 1),
    ("tiny_x", "scale", {"rows": 500, "n": 600}, 1)])
def test_a_generated_value_ends_as_one_element(triage, fault, op, params, seed):
    finding = triage(fault, op, params, data={"fill": "normal", "seed": seed})
    assert finding["elements"] == 3 and "border" not in finding["pattern"], finding
    values = dict(part.split(" = ") for part in finding["inputs"].split("; "))
    assert abs(json.loads(values[fault[-1]])[0]) < 1e-5


def test_values_far_apart_are_brought_together(triage):
    finding = triage("pair", "scale", {"rows": 1, "n": 9000},
                     inputs={"x": with_values(9000, {2000: 3, 7000: 5})})
    assert finding["words"] == "op=scale rows=1 n=2" and "x = [3, 5]" in finding["inputs"]


def test_the_place_of_a_rare_value_is_not_called_a_pattern(triage):
    finding = triage("tiny_x", "conv2d", {"in_channels": 1, "out_channels": 1, "size": [1, 18677]},
                     "explain", data={"fill": "normal", "seed": 1})
    assert "only in" not in finding["pattern"], finding


@pytest.mark.parametrize("channels, size, terms", [(1300, [1, 700], 2), (2177, [11, 35], 1)])
def test_a_grid_of_tiles_ends_on_both_boundaries(triage, channels, size, terms):
    params = {"in_channels": terms, "out_channels": channels, "size": size}
    finding = triage("grid", "conv2d", params)
    assert finding["words"] == "op=conv2d in_channels=1 out_channels=1025 size=1x129 kernel=1x1"
    assert [line.split(";")[0] for line in finding["matters"].splitlines()] == [
        "passes at out_channels=1024", "passes at size.w=128"]


def test_only_the_view_that_matters_is_shown(triage, tilediff, plugin):
    params = {"in_channels": 2, "out_channels": 5, "size": 2, "bias": 1}
    views = {"bias": {"strides": [3], "offset": 4}, "x": {"strides": [16, 8, 4, 2], "offset": 0}}
    finding = triage("dense_bias", "conv2d", params, layout="strided", views=views)
    assert finding["views"] == "bias[3] has stride 2"  # with 2, it would read a gap
    assert "with bias contiguous" in finding["matters"] and "bias = [" in finding["inputs"]
    text = tilediff("replay", finding["case"], "--target", f"{plugin}:dense_bias").stdout
    assert f"  views     {finding['views']}\n  inputs    {finding['inputs']}\n" in text


@pytest.mark.parametrize("op, params, strides", [
    ("scale", {"rows": 37, "n": 9}, [40001, 2]),
    ("scale", {"rows": 5, "n": 300}, [1, 5003]),
    ("conv2d", {"batch": 2, "in_channels": 7, "out_channels": 3, "size": 4}, [16, 300007, 4, 1])])
def test_a_far_view_ends_as_two_elements_and_the_least_stride(triage, op, params, strides):
    finding = triage("offset_20", op, params, layout="strided",
                     views={"x": {"strides": strides, "offset": 3}})
    assert finding["elements"] == 5 and str(2**20) in finding["views"], finding
    assert finding["matters"].startswith(f"passes with a stride of {2**20 - 1} in x; fails at")


def test_the_report_says_which_power_of_two_an_offset_passes(triage):
    finding = triage("offset_32", "scale", {"rows": 37, "n": 9}, layout="strided",
                     views={"x": {"strides": [130000001, 2], "offset": 3}})
    assert finding["views"] == (f"x[2, 1] has strides {2**32}, 1; "
                                "its last offset passes 2^32 elements (2^34 bytes)")
    assert finding["seen_on"] == ""


def test_one_other_value_supports_no_claim(report, case_file, tail_fault):
    [finding] = report(1, "explain", case_file(params={"in_channels": 33}), "--target", tail_fault,
                       "--assume", "batch=1,2")["findings"]
    assert "out_channels" in finding["unaffected"] and "batch" not in finding["unaffected"]
