import pytest


def refused(result, cause):
    assert result.returncode == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1 and cause in result.stderr, result.stderr


@pytest.mark.parametrize("arguments, cause", [
    (["fuz"], 'did you mean "fuzz"'),
    (["--verison"], 'did you mean "--version"'),
    (["--json", "ops"], "flags follow their command"),
    (["fuzz", "--target", "onedn"], 'did you mean "onednn"'),
    (["targets", "trch"], 'did you mean "torch"'),
    (["fuzz", "--only", "chpi=tiny"], 'did you mean "chip"'),
    (["fuzz", "--only", "padding_end=1"], 'did you mean "pad_end"'),
    (["fuzz", "--only", "dtype=f16, size=3"], "no comma between words"),
    (["fuzz", "--only", "dtype=f16,"], "end in a comma"),
    (["corpus", "marge"], 'did you mean "merge"'),
    (["fuzz", "--tiem", "1s"], "did you mean --time"),
    (["fuzz", "--tim", "1s"], "--tim"),
    (["fuzz", "--time"], "needs a value"),
    (["fuzz", "--time", "soon"], "soon"),
    (["fuzz", "--cases", "-1"], "--cases"),
    (["fuzz", "--shard", "4/4"], "--shard"),
    (["fuzz", "--json=1"], "takes no value"),
    (["fuzz", "conv4d"], "conv4d"),
    (["fuzz", "--only", "dtpye=f32"], "dtype"),
    (["fuzz", "--assume", "math=fast"], "math"),
    (["fuzz", "--tolerance", "loose"], "loose"),
    (["fuzz", "--engine", "steam"], "steam"),
    (["fuzz", "--target", "./libnone.so"], "libnone.so"),
    (["replay"], "case file"),
    (["replay", "none.json"], "none.json"),
    (["replay", "--cases", "1"], "replay takes no --cases"),
    (["minimise"], "one case file"),
])
def test_bad_usage(tilediff, arguments, cause):
    refused(tilediff(*arguments), cause)


@pytest.mark.parametrize("params, cause", [
    ({"kernel": 2}, "out"),
    ({"groups": 2}, "multiple of groups"),
    ({"size": [1, 2, 3]}, "size"),
])
def test_an_impossible_case_stops_the_run_before_it_starts(tilediff, case_file, params, cause):
    result = tilediff("replay", case_file("a.json"), case_file("b.json", params))
    refused(result, cause)
    assert "b.json" in result.stderr


def test_a_word_that_suits_only_some_files_stops_the_run_before_it_starts(tilediff, case_file):
    names = case_file("a.json", {"size": 3}), case_file("b.json")
    refused(tilediff("bench", *names, "--set", "kernel=3"), "b.json")


def test_a_case_from_a_pipe(report, case_file, tmp_path):
    text = (tmp_path / case_file()).read_text()
    assert report(0, "replay", "/dev/stdin", "--set", "size=2", input=text)["cases"] == 1
