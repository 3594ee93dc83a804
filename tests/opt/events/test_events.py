"""Every event of opt is needed: with it ignored (see hook.c), a short campaign gives a report."""
import json
import os
import re

import pytest

OPERATORS = ["conv2d", "conv3d", "deform_conv2d", "ms_deform_attn", "reflection_pad3d_grad",
             "matmul", "softmax", "layer_norm", "rms_norm", "attention"]
# One program serves every chip, so an event is needed if any of them needs it. `tiny` comes first
# and gets the most cases, since small shapes have many tiles there.
CASES = {"tiny": 1500, "host": 500, "a2": 250, "950": 250}
RACE = re.compile(r"race on bytes .+: .+ at [\w.]+:\d+.*, then .+ at [\w.]+:\d+")
BETWEEN_CORES = ("matrix->vector", "vector->matrix", "barrier across cores")


@pytest.fixture
def campaign(tilediff, build_dir, tmp_path):
    """campaign(op, chip, **variables) runs the same seeded cases on the hooked plug-in."""
    hooked = build_dir / "tests/opt/events/libtilediff_opt_hooked.so"

    def run(op, chip, **variables):
        return tilediff("fuzz", op, "--target", hooked, "--only", "executor=checked",
                        "--only", f"chip={chip}", "--cases", CASES[chip], "--seed", 1,
                        "--fail-fast", "--json", "--out", tmp_path / "findings",
                        env={**os.environ, **variables})
    return run


def shows_the_need(event, message):
    """A core that no longer waits for another may read a workspace before it is written."""
    return RACE.search(message) or (event.endswith(BETWEEN_CORES)
                                    and "undefined bytes escape" in message)


def is_needed(event, result):
    assert result.returncode in (0, 1), result.stderr
    return any(finding["kind"] == "hazard" and shows_the_need(event, finding["message"])
               for finding in json.loads(result.stdout)["findings"])


@pytest.mark.parametrize("op", OPERATORS)
def test_each_ignored_event_gives_a_report(op, campaign, tmp_path):
    chips_of = {}
    for chip in CASES:
        listing = tmp_path / f"{chip}.txt"
        clean = campaign(op, chip, TILEDIFF_EVENT_LIST=str(listing))
        assert clean.returncode == 0, clean.stdout + clean.stderr
        events = set(listing.read_text().splitlines())
        assert events
        for event in events:
            chips_of.setdefault(event, []).append(chip)
    unneeded = [event for event, chips in sorted(chips_of.items())
                if not any(is_needed(event, campaign(op, chip, TILEDIFF_IGNORE_EVENT=event))
                           for chip in chips)]
    assert not unneeded, "no report without: " + "; ".join(unneeded)
