"""No output damages a file: not a case, not an input, not a log, and not a user's edits."""
import io
import json
import os
import shutil
import stat
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

FAILING = {"in_channels": 40}
WRITERS = [["replay", "--junit"], ["trace", "-o"], ["minimise", "-o"],
           ["minimise", "--emit", "c", "-o"]]
each_writer = pytest.mark.parametrize("writer", WRITERS, ids=" ".join)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(tilediff, tmp_path):
    """refused(cause, *arguments) wants status 2, and no file changed, added or removed."""
    def run(cause, *arguments):
        before = contents(tmp_path)
        result = tilediff(*arguments)
        assert result.returncode == 2 and cause in result.stderr, result.stdout + result.stderr
        assert contents(tmp_path) == before
    return run


@each_writer
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_given_case_is_not_replaced(refused, case_file, tail_fault, tmp_path, writer, link):
    case = case_file(params=FAILING, found={"kind": "wrong-value"})
    if link:
        link(tmp_path / case, tmp_path / "link")
    refused("is an input", *writer, "link" if link else case, case, "--target", tail_fault)


@each_writer
@pytest.mark.parametrize("name, slip", [("a.json", ""), ("no-suffix", ""), ("a.json", ",")])
def test_another_case_is_not_replaced(refused, case_file, tmp_path, writer, name, slip):
    """As when a flag's value is forgotten. The target is missing, so it was never started."""
    other = tmp_path / case_file(name)
    other.write_text(other.read_text() + slip)
    refused("is a case file", *writer, name, case_file(), "--target", "./slow.py")


@each_writer
@pytest.mark.parametrize("variant", ["", ":fast"])
def test_the_target_is_not_replaced(refused, case_file, tail_fault, tmp_path, writer, variant):
    shutil.copy(tail_fault, tmp_path / "mine.so")
    refused("is an input", *writer, "mine.so", case_file(), "--target", f"./mine.so{variant}")


def test_other_inputs_are_not_replaced(refused, case_file, tmp_path):
    (tmp_path / "cases/deep").mkdir(parents=True)
    for name in "known.txt", "mine.py", "cases/deep/unfinished.json":
        (tmp_path / name).write_text("# mine\n")
        refused("is an input", "replay", case_file(), "cases", "--known", "known.txt",
                "--target", "mine.py", "--junit", name)


@pytest.mark.parametrize("folder", ["out", "out/0000"])
def test_check_keeps_what_it_reads(refused, report, case_file, tmp_path, folder):
    report(0, "export", "out", case_file())
    for name in "y.npy", "y.bin", "declined.txt":
        (tmp_path / "out/0000" / name).write_text("from the device")
    for name in "0000/y.npy", "0000/y.bin", "0000/declined.txt", "0000/case.json", "export.json":
        refused("is an input", "check", folder, "--junit", f"out/{name}")
    for name in ["results.xml", "results.txt"] * 2:
        report(1, "check", folder, "--junit", f"{folder}/{name}")


@each_writer
def test_an_output_that_cannot_be_written_is_refused_first(refused, case_file, tmp_path, writer):
    (tmp_path / "locked").write_text("mine")
    (tmp_path / "locked").chmod(0o444)
    for name in "locked", "absent/file", ".", "/dev/fd/5":
        refused("cannot write", *writer, name, case_file(), "--target", "./slow.py")


@each_writer
def test_a_replaced_file_keeps_its_mode(tilediff, case_file, tail_fault, tmp_path, writer):
    output = tmp_path / "output"
    output.write_text("old")
    output.chmod(0o750)
    target = [] if writer[0] == "trace" else ["--target", tail_fault]
    assert tilediff(*writer, output, case_file(params=FAILING), *target).returncode in (0, 1)
    assert output.read_text() != "old" and stat.S_IMODE(output.stat().st_mode) == 0o750


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "ci.log"])
def test_standard_output_is_a_stream(tilediff, case_file, tail_fault, tmp_path, name, mode):
    with open(tmp_path / "ci.log", mode) as log:
        print("earlier", file=log, flush=True)
        result = tilediff("replay", case_file(params=FAILING), "--target", tail_fault,
                          "--junit", name, stdout=log)
        print("later", file=log)
    text = (tmp_path / "ci.log").read_text()
    assert result.returncode == 1 and text.startswith("earlier\n") and text.endswith("later\n")
    assert text.index("wrong-value") < text.index("<?xml") < text.index("</testsuites>")


def test_another_descriptor_is_a_stream(tilediff, case_file, tmp_path):
    (tmp_path / "ci.log").write_text("earlier\n")
    with open(tmp_path / "ci.log", "a") as log:
        result = tilediff("replay", case_file(), "--junit", f"/dev/fd/{log.fileno()}",
                          pass_fds=[log.fileno()])
    assert result.returncode == 0
    assert (tmp_path / "ci.log").read_text().startswith("earlier\n<?xml")


def test_a_named_pipe_is_a_stream(report, case_file, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["timeout", "60", "cat", tmp_path / "pipe"],
                          stdout=subprocess.PIPE) as reader:
        report(0, "replay", case_file(), "--junit", "pipe")
        assert ElementTree.parse(reader.stdout).getroot().get("tests") == "1"


def test_a_link_to_a_file_yet_to_come_stays_a_link(report, case_file, tmp_path):
    (tmp_path / "link").symlink_to("results.xml")
    report(0, "replay", case_file(), "--junit", "link")
    assert (tmp_path / "link").is_symlink() and "<?xml" in (tmp_path / "results.xml").read_text()


@pytest.mark.parametrize("flags, name", [([], "case.min.json"), (["--emit", "c"], "case.test.c"),
                                         (["-o", "small.json"], "small.json")])
def test_minimising_again_keeps_edits(refused, report, case_file, tail_fault, tmp_path, flags,
                                      name):
    command = ["minimise", case_file(params=FAILING), "--target", tail_fault, *flags]
    report(1, *command)
    report(1, *command)
    (tmp_path / name).write_text((tmp_path / name).read_text() + "\n")
    refused("with -o", *command)


def test_a_read_only_test_stays_as_it_is(report, case_file, tmp_path):
    test = tmp_path / report(0, "minimise", case_file(), "--emit", "c")["test"]
    test.chmod(0o444)
    before = test.stat()
    report(0, "minimise", case_file(), "--emit", "c")
    assert (test.stat().st_ino, test.stat().st_mode) == (before.st_ino, before.st_mode)


@pytest.fixture
def find(report, tail_fault, tmp_path):
    def run():
        [finding] = report(1, "fuzz", "--target", tail_fault, "--seed", 0, "--fail-fast",
                           "--out", "out")["findings"]
        return tmp_path / finding["case"]
    return run


def test_a_note_survives_the_next_campaign(find):
    path = find()
    noted = json.dumps({**json.loads(path.read_text()), "note": "mine"})
    path.write_text(noted)
    assert find() == path and path.read_text() == noted
    assert list(path.parent.glob("*.json")) == [path]


@pytest.mark.parametrize("edit", [('"in_channels": 33', '"in_channels": 32'), ("}", "")])
def test_a_finding_is_saved_beside_a_file_that_no_longer_holds_it(find, edit):
    path = find()
    original = path.read_text()
    path.write_text(original.replace(*edit))
    second = find()
    assert second != path and second.read_text() == original and find() == second
    assert path.read_text() == original.replace(*edit)


@pytest.mark.parametrize("command", [["fuzz", "--cases", 1], ["corpus", "merge", "case.json"]])
def test_another_programs_page_is_not_replaced(refused, case_file, tmp_path, command):
    case_file(found={"kind": "crash"})
    (tmp_path / "report.html").write_text("<title>Coverage</title>")
    refused("not tilediff's page", *command, "--out", ".")


@pytest.mark.parametrize("cases", [["--cases", 2], ["case.json", "case.json"]])
@pytest.mark.parametrize("name", ["manifest.json", "y.npy"])
def test_export_keeps_clear_of_what_is_there(refused, report, case_file, tmp_path, cases, name):
    """An output left by an earlier export would otherwise be judged as the new case's."""
    case_file()
    (tmp_path / "out/0001").mkdir(parents=True)
    (tmp_path / "out/0001" / name).write_text("mine")
    refused("out/0001 is already there", "export", "out", *cases)
    report(0, "export", "out", "--cases", 1)


def test_a_file_left_by_a_killed_write_is_not_read_as_a_case(report, case_file, tmp_path):
    (tmp_path / "cases").mkdir()
    case_file("cases/a.json")
    (tmp_path / "cases/.tilediff-1-0.tmp").write_text('{"op": "con')
    for command in ["replay"], ["corpus", "stats"], ["corpus", "merge", "--out", "joined"]:
        assert report(0, *command, "cases")["cases"] == 1


def test_int8_is_exported_as_numpy_writes_it(report, case_file, tmp_path):
    report(0, "export", "out", case_file(dtype="i8"))
    ours, numpys = tmp_path / "out/0000/x.npy", io.BytesIO()
    np.save(numpys, np.load(ours))
    assert b"'|i1'" in ours.read_bytes() and b"'|i1'" in numpys.getvalue()


@pytest.mark.parametrize("descr", [b"|i1", b"<i1"])
def test_both_spellings_of_int8_are_read(tilediff, case_file, tmp_path, descr):
    """No output is int8, so the type is named in a refusal."""
    assert tilediff("export", "out", case_file(dtype="i8")).returncode == 0
    data = (tmp_path / "out/0000/x.npy").read_bytes()
    (tmp_path / "out/0000/y.npy").write_bytes(data.replace(b"|i1", descr))
    assert "y.npy holds int8" in tilediff("check", "out").stdout
