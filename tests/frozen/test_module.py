"""A Python module of the first release gets the same calls and verdicts."""
import json
from pathlib import Path

import pytest

MODULE = Path(__file__).parent / "module.py"


def test_a_campaign_stays_within_its_profile_and_signatures(report):
    result = report(0, "fuzz", "conv2d", "reflection_pad3d_grad", "--target", MODULE,
                    "--cases", 200)
    assert (result["cases"], result["declined"], len(result["coverage"])) == (200, 0, 2)


def test_a_named_optional_tensor_is_varied_and_a_hint_can_be_pinned(report):
    result = report(0, "fuzz", "conv2d", "--target", MODULE, "--cases", 10,
                    "--only", "accumulate=1", "--only", "bias=1", "--only", "tile=32")
    assert result["cases"] == 10


def test_what_it_is_handed(report, case_file, assert_kept):
    name = case_file(op="deform_conv2d", params={"size": [2, 3], "mask": 1, "emit_samples": 1},
                     dtype="f16", layout="strided", tuning={"tile": 16, "threads": 2},
                     views={"x": {"strides": [24, 12, 1, 4], "offset": 5}})
    [result] = report(3, "replay", name, "--target", f"{MODULE}:Mine")["results"]
    assert_kept({
        "x": ["float16", [1, 1, 2, 3], [48, 24, 2, 8]],
        "w": ["float16", [1, 1, 1, 1], [2, 2, 2, 2]],
        "offset": ["float16", [1, 2, 2, 3], [24, 12, 6, 2]],
        "mask": ["float16", [1, 1, 2, 3], [12, 12, 6, 2]],
        "bias": "None", "batch": "1", "in_channels": "1", "out_channels": "1", "groups": "1",
        "size": "(2, 3)", "kernel": "(1, 1)", "stride": "(1, 1)", "dilation": "(1, 1)",
        "pad_begin": "(0, 0)", "pad_end": "(0, 0)", "offset_groups": "1", "mask_sigmoid": "0",
        "emit_samples": "1", "dtype": "'f16'", "layout": "'strided'", "threads": "2",
        "hints": "{'tile': '16', 'threads': '2'}", "variant": "'Mine'",
    }, json.loads(result["message"]))


@pytest.mark.parametrize("answer, cause", [("raise", "what it raised"), ("wide", "float64")])
def test_its_errors(report, case_file, tmp_path, answer, cause):
    name = case_file(op="conv3d", tuning={"answer": answer})
    [finding] = report(1, "replay", name, "--target", MODULE)["findings"]
    assert finding["kind"] == "error" and cause in finding["message"]
    assert "what it printed" in finding["printed"]


def test_its_version(report):
    assert report(0, "targets", MODULE)["targets"][0]["version"] == "frozen 1"


def test_torch_tensors(report):
    assert report(0, "fuzz", "--target", f"{MODULE}:torch", "--cases", 10)["cases"] == 10
