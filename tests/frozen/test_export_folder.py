"""A folder that the first release exported is still judged, and is still what `export` writes."""
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).parent / "export"
Y = np.array([[[[7, 14, 21]]]], np.float32)  # of case 0000


def test_export_writes_every_file_and_key(report, assert_kept, tmp_path):
    for number in "0000", "0001":
        shutil.copy(STORED / number / "case.json", tmp_path / f"{number}.json")
    report(0, "export", "out", "0000.json", "0001.json", "--assume", "flush=1")
    for stored in STORED.rglob("*.json"):
        written = tmp_path / "out" / stored.relative_to(STORED)
        assert_kept(json.loads(stored.read_text()), json.loads(written.read_text()))
    for folder in tmp_path.glob("out/0*"):
        for entry in json.loads((folder / "manifest.json").read_text())["inputs"].values():
            assert all((folder / entry[form]).exists() for form in ("npy", "bin") if form in entry)


@pytest.mark.parametrize("form", ["npy", "bin"])
@pytest.mark.parametrize("error, result", [(0, "passed"), (1, "failed")])
def test_check_judges_what_comes_back(report, tmp_path, form, error, result):
    folder = shutil.copytree(STORED, tmp_path / "out")
    path = folder / f"0000/y.{form}"
    if form == "npy":
        np.save(path, Y + error)
    else:
        (Y + error).tofile(path)
    (folder / "0001/declined.txt").write_text("no such operator\n")
    results = report(error, "check", "out")["results"]
    assert [entry["result"] for entry in results] == [result, "declined"]
