"""Files and words as people type them give the same result as clean ones."""
import json
import shutil

import pytest

CLEAN = """{
  "op": "conv2d", "dtype": "bf16", "layout": "channels_last", "guard": "end",
  "params": {"in_channels": 2, "out_channels": 1, "size": [3, 2], "kernel": 1, "bias": 1},
  "data": {"fill": "normal", "seed": 7}, "tuning": {"chip": "tiny", "cores": 2},
  "inputs": {"w": [1, "-inf"]}
}
"""
TYPED = """\ufeff{
  "op": "Conv2D", "dtype": "BFloat16", "layout": " Channels-Last ", "guard": "END",
  "params": {"in_channels": 2.0, "out_channels": 1, "size": [3.0, 2], "kernel": 1e0, "bias": true},
  "data": {"fill": "Normal", "seed": 7.0}, "tuning": {"chip": "Tiny ", "cores": 2.0},
  "inputs": {"w": [1.0, "-Infinity"]}
}
""".replace("\n", "\r\n")
ODD = "mes cas d'été"


def outcome(value):
    """Without times, or a campaign's name, which is a hash of its command line."""
    if isinstance(value, dict):
        return {key: outcome(item) for key, item in value.items()
                if key not in ("seconds", "campaign", "report")}
    return [outcome(item) for item in value] if isinstance(value, list) else value


def test_a_case_file(report, tmp_path):
    (tmp_path / ODD).mkdir()
    (tmp_path / "clean.json").write_text(CLEAN)
    (tmp_path / ODD / "Écrit à la main.JSON").write_bytes(TYPED.encode())
    results = report(0, "corpus", "add", "clean.json", ODD, "--corpus", "kept")["results"]
    assert sorted(result["result"] for result in results) == ["added", "present"]


@pytest.mark.parametrize("clean, typed", [
    (["fuzz", "deform_conv2d", "--cases", "20", "--seed", "1000", "--shard", "1/2"],
     ["Fuzz", "Deform-Conv2D", "--cases", "20.0\r", "--seed=1e3", "--shard", "1.0/2\r"]),
    (["--target", "opt:scalar", "--engine", "builtin", "--timeout", "60s"],
     ["--target", "OPT:Scalar\r", "--engine", "Builtin", "--timeout", "1 MIN"]),
    (["--only", "dtype=f16,bf16", "--only", "size=3", "--assume", "math=f32"],
     ["--only", "\ufeffDType = FP16, bfloat16\r", "--only", "size=3.00",
      "--assume", "Math=Float32"]),
    (["--only", "chip=tiny,a2", "--only", "cores=2", "--only", "kernel=1"],
     ["--only", "Chip = Tiny, A2", "--only", "cores=2.0 kernel=1"]),
    (["--tolerance", "rtol:0.5,atol:1", "--max-elements", "1048576"],
     ["--tolerance", "RTOL=0.5, atol=1\r", "--max-elements", "2^20"]),
])
def test_the_flags_of_a_campaign(tilediff, clean, typed):
    start = [] if clean[0] == "fuzz" else ["fuzz", "conv2d", "--only", "fill=exact", "--cases", 20]
    results = [tilediff(*start, *arguments, "--json") for arguments in (clean, typed)]
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2
    first, second = (outcome(json.loads(result.stdout)) for result in results)
    assert first == second and first["cases"] > 0


def test_set(report, case_file, compile_plugin):
    echo = compile_plugin("""#include <tilediff/plugin.h>
        const char tilediff_profile[] = "dtype=f16";
        td_status tilediff_describe(const td_description *d) {
            strcpy(d->tuning, "mode=fast,slow tile=4 api=1.0,2.0");
            return TD_OK;
        }
        td_status tilediff_run(const td_call *call) {
            snprintf(call->message, call->message_size, "%s %s %s %d", td_hint(call, "mode"),
                     td_hint(call, "tile"), td_hint(call, "api"), call->threads);
            return TD_UNSUPPORTED;
        }""")
    result = report(3, "replay", case_file(), "--target", echo, "--set", "Mode = SLOW dtype=Half",
                    "--set", "tile=8.0", "--set", "api=2.0", "--set", "Threads=3.0")
    assert result["results"][0]["message"] == "slow 8 2.0 3"


@pytest.mark.parametrize("tuning", ["mode=Fast", "tile=16, 32", "tile", "mode=" + "x" * 32])
def test_a_target_cannot_offer_a_hint_that_would_not_replay(tilediff, tmp_path, tuning):
    (tmp_path / "mine.py").write_text(f'TUNING = "{tuning}"\ndef conv2d(x, w): pass\n')
    result = tilediff("targets", "mine.py")
    assert result.returncode == 2 and f"its hint {tuning.split()[0]} must be" in result.stderr


def test_a_known_failures_file(report, case_file, tail_fault, tmp_path):
    name = case_file(params={"in_channels": 33})
    reports = []
    for text in ["# ours\nop=conv2d k=33.. kind=crash,wrong-value # tail\n",
                 "\ufeff# ours\r\nOP = Conv2D  Kind = Crash, Wrong_Value K=33.. # tail\r\n"]:
        (tmp_path / "known.txt").write_bytes(text.encode())
        reports.append(report(0, "replay", name, "--target", tail_fault, "--known", "known.txt"))
    assert outcome(reports[0]) == outcome(reports[1])
    assert reports[0]["results"][0]["result"] == "known"


def test_every_command_takes_paths_with_spaces_and_accents(report, case_file, tail_fault, tmp_path):
    (tmp_path / ODD).mkdir()
    target = ["--target", shutil.copy(tail_fault, tmp_path / ODD / "lib ñ.so")]
    case = case_file(f"{ODD}/ü 1.json", {"in_channels": 33})
    found = report(1, "fuzz", *target, "--fail-fast", "--out", f"{ODD}/o ô", "--corpus", ODD)
    assert (tmp_path / found["findings"][0]["case"]).exists()
    for command in ["replay", "--junit", f"{ODD}/r é.xml"], ["explain"], ["minimise"], ["bench"]:
        assert report(1, *command, case, *target)["findings"][0]["kind"] == "wrong-value"
    assert report(0, "trace", case, "-o", f"{ODD}/t é")["trace"] == f"{ODD}/t é"
    assert report(0, "corpus", "merge", f"{ODD}/o ô", "--out", f"{ODD}/m é")["cases"] == 1
    report(0, "export", f"{ODD}/x é", case)
    (tmp_path / ODD / "x é/0000/declined.txt").write_bytes("\ufefftoo odd\r\n".encode())
    assert report(3, "check", f"{ODD}/x é")["results"][0]["message"].endswith(".txt: too odd")


@pytest.mark.parametrize("flag, data, place", [
    ([], b'{\n  "op": "conv2d",\n}', "line 2, column 17: JSON allows no trailing comma"),
    ([], b'{\r\n  // why\r\n}', "line 2, column 3: JSON allows no comment"),
    ([], '{\n"note": "é"}'.encode("latin-1"), "line 2, column 10: the encoding is not UTF-8"),
    ([], CLEAN.encode("utf-16"), "line 1, column 1: the encoding is UTF-16"),
    (["--known"], "\nk=1 # é".encode("latin-1"), "line 2, column 7: the encoding is not UTF-8"),
    (["--known"], "k=1 # why".encode("utf-16"), "line 1, column 1: the encoding is UTF-16"),
])
def test_a_mistake_gets_its_file_line_and_column(tilediff, case_file, tmp_path, flag, data, place):
    (tmp_path / "bad é").write_bytes(data)
    result = tilediff("replay", case_file(), *flag, "bad é")
    assert result.returncode == 2 and f"bad é: {place}" in result.stderr, result.stderr
