"""The diagnosis of each tail, border, bias and group fault names its axis or term."""
import json
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "ci/measure"))
import zoo  # noqa: E402

FAULTS = [fault for fault in zoo.load_faults() if fault.axis or fault.term]

# The words that a diagnosis uses for each `axis` and `term` of faults.json.
WORDS = {"width": r"columns|(left|right) border", "height": r"rows|(top|bottom) border",
         "group": r"\bgroups?\b", "heads": r"\bheads?\b", "k": r"of \d+ terms",
         "points": r"\bpoints?\b", "head_dim": r"channels of each head",
         "out_channels": r"output channel", "in_channels": r"input channel",
         "channels": r"of \d+ channels", "bias": r"the bias", "mask": r"the mask"}

# Faults whose wrong values do not show their cause: only the parameters that matter name it.
NAMED_BY_NEIGHBOURS = {"conv2d_block_diagonal": "at groups=1", "deform_stale_bias": "with bias"}

# Faults whose axis is not named: one leaves no output, and in the other, the samples that go wrong
# lie far from the image.
UNNAMED = {"deform_last_row_overread": "in layout", "attn_coordinate_wraps": "with fill=exact"}

# Faults along one spatial axis must not be blamed on the other.
OTHER = {"width": "height", "height": "width"}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_axis_or_term_is_named(build_dir, tmp_path, fault, seed):
    report, _ = zoo.run_tilediff(build_dir, [
        "fuzz", fault.op, "--target", fault.target(build_dir / "tests/zoo"), "--fail-fast",
        "--seed", seed, "--cases", 20000, "--out", tmp_path])
    [finding] = report["findings"]
    expected = {**NAMED_BY_NEIGHBOURS, **UNNAMED}.get(fault.name)
    if expected:
        assert expected in finding["matters"], finding
    else:
        for name in filter(None, [fault.axis, fault.term]):
            assert re.search(WORDS[name], finding["pattern"]), finding
    if fault.axis in OTHER:
        assert not re.search(WORDS[OTHER[fault.axis]], finding["pattern"]), finding


@pytest.mark.parametrize("name, pattern", [
    ("matmul_k_tail", "got = want without the last of k"),
    ("matmul_split_k_bias", "got = want with bias doubled"),
    ("matmul_few_rows_bias", "got = want without bias\nonly where n is past 64 (the last of 65)"),
    ("softmax_padding_in_sum", "got = want with n padded with zeros to 16"),
    ("softmax_padding_in_max", "got = nan\nno position singled out"),
    ("layer_norm_default_eps", "got = want with eps=1e-05"),
    ("layer_norm_leftover_rows", "only where rows is past 4 (the last of 5)"),
    ("rms_norm_partial_sums", "got = want without the last of n"),
    ("attention_causal_off_by_one", "got = want with causal=0"),
])
def test_a_signature_is_diagnosed_in_its_own_names(build_dir, tmp_path, name, pattern):
    [fault] = zoo.load_faults([name])
    report, _ = zoo.run_tilediff(build_dir, [
        "fuzz", fault.op, "--target", fault.target(build_dir / "tests/zoo"), "--fail-fast",
        "--seed", 1, "--cases", 20000, "--out", tmp_path])
    assert report["findings"][0]["pattern"].startswith(pattern), report["findings"]


def test_a_layer_with_inexact_data_is_diagnosed_as_it_is(build_dir, tmp_path):
    params = {"in_channels": 32, "out_channels": 12, "groups": 2, "size": 6, "kernel": 3, "bias": 1}
    case = tmp_path / "layer.json"
    case.write_text(json.dumps({"op": "conv2d", "params": params, "data": {"fill": "normal"}}))
    report, _ = zoo.run_tilediff(build_dir, [
        "replay", case, "--target", build_dir / "tests/zoo/libzoo.so:conv2d_group_bias"])
    [finding] = report["findings"]
    assert finding["pattern"].splitlines() == [
        "got = want with the bias of the first group", "only in the last of 2 groups"]
    assert (finding["matters"], finding["seen_on"]) == ("passes at groups=1, or without bias", "")
