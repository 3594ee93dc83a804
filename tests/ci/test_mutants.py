"""ci/measure/run mutants, on three mutants, and the drawing of tokens."""
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "ci/measure"))
import mutation  # noqa: E402

SOURCE = """#include <a/b.h>
/* 1 + 2
 * 3 */
int *p = f("4 < 5", '6', q->r) * 0xfU;
"""


def test_only_code_is_mutated():
    mutants = list(mutation.mutants_of("a.c", SOURCE, 1))
    assert [(mutant.line, mutant.old) for mutant in mutants] == [(4, "*"), (4, "0xfU")]
    assert mutants[1].apply(SOURCE) in (SOURCE.replace("0xfU", "0x10U"),
                                        SOURCE.replace("0xfU", "0xeU"))


def test_keys_outlast_edits_and_tell_equal_lines_apart():
    def keys(source):
        return [mutant.key for mutant in mutation.mutants_of("a.c", source, 1)]
    assert keys("\n\n" + SOURCE) == keys(SOURCE)
    assert len(set(keys("i++;\ni++;\n"))) == 2


def test_three_mutants(measure, build_dir, tmp_path):
    """The file is one that seldom changes, since an edit changes which mutants are drawn."""
    labels = tmp_path / "labels.json"

    def run(label=None):
        labels.write_text(json.dumps(label or {}))
        return measure("mutants", build_dir, "--work", tmp_path, "--labels", labels, "--count", 3,
                       "--files", "pipe/chips.c", "--seed", 1, "--cases", 300, "--jobs", 2)

    first = run()
    assert "| All | 3 |" in first.stdout, first.stderr
    results = json.loads((tmp_path / "results-1.json").read_text())
    survivors = [key for key, result in results.items() if "survived" in result]
    assert 0 < len(survivors) < 3, "the seed should give a survivor and a catch"
    assert first.returncode == 1 and f"- Not labelled: {survivors[0]}" in first.stdout

    resumed = run({key: ["speed", ""] for key in survivors})
    assert resumed.returncode == 0 and "100.0%" in resumed.stdout
    assert "pipe/chips.c" not in resumed.stderr
