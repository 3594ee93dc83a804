"""Every event of opt is needed: with it ignored (see hook.c), a short campaign reports a race."""
import json
import os
import re

import pytest

OPERATORS = ["conv2d", "conv3d", "deform_conv2d", "ms_deform_attn", "reflection_pad3d_grad"]
CASES = 2000
INSTRUCTION = r".+ on \w+ at [\w.]+:\d+"
RACE = re.compile(rf"race on bytes .+: {INSTRUCTION}, then {INSTRUCTION}; .+ would order them")


@pytest.fixture
def campaign(tilediff, build_dir, tmp_path):
    """campaign(op, **variables) runs the same seeded cases on the hooked plug-in."""
    hooked = build_dir / "tests/opt/events/libtilediff_opt_hooked.so"

    def run(op, **variables):
        return tilediff("fuzz", op, "--target", hooked, "--only", "executor=checked",
                        "--cases", CASES, "--seed", 1, "--fail-fast", "--json",
                        "--out", tmp_path / "findings", env={**os.environ, **variables})
    return run


def reports_a_race(result):
    assert result.returncode in (0, 1), result.stderr
    return any(finding["kind"] == "hazard" and RACE.search(finding["message"])
               for finding in json.loads(result.stdout)["findings"])


@pytest.mark.parametrize("op", OPERATORS)
def test_each_ignored_event_gives_a_race(op, campaign, tmp_path):
    listing = tmp_path / "events.txt"
    clean = campaign(op, TILEDIFF_EVENT_LIST=str(listing))
    assert clean.returncode == 0, clean.stdout + clean.stderr
    events = sorted(set(listing.read_text().splitlines()))
    assert events
    unneeded = [event for event in events
                if not reports_a_race(campaign(op, TILEDIFF_IGNORE_EVENT=event))]
    assert not unneeded, "no race without: " + "; ".join(unneeded)
