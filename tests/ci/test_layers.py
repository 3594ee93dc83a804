"""ci/layers passes the tree, and catches each kind of breach that is planted in a copy of it."""
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A file, a line for it, and a part of the complaint.
BREACHES = [
    ("fuzz/triage/diagnose/a.c", '#include "fuzz/triage/minimise/shrink.h"', "does not come before"),
    ("fuzz/generate/a.c", '#include "../trial/runner.h"', "does not come before"),
    ("core/a.c", "#include <oracle/oracle.h>", "does not come before"),
    ("core/include/tilediff/a.h", '#include "core/case.h"', "does not come before"),
    ("opt/conv3d/a.c", '#include "opt/conv2d/schedule.h"', "does not come before"),
    ("opt/simd/a.c", '#include "opt/tuning.h"', "does not come before"),
    ("opt/a.c", '#include "core/integer.h"', "opt/ depends on core/include/ alone"),
    ("oracle/a.c", '#include "ref/ref.h"', "oracle/ depends on core/ alone"),
    ("fuzz/targets/adapters/a.c", '#include "core/case.h"', "depends on core/include/ alone"),
    ("ref/a.c", '#include "nowhere.h"', "does not exist"),
    ("fuzz/unlisted/a.c", "", "missing from docs/code.md"),
    ("fuzz/trial/a.c", '    if (strcmp(name, "conv3d") == 0)', "names the operator conv3d"),
    ("oracle/b.c", "    return op == &td_ms_deform_attn;", "names the operator ms_deform_attn"),
    ("core/b.c", "    exit(1);", "uses exit"),
    ("core/c.c", '    fputs("a message", stderr);', "uses stderr"),
    ("ref/b.c", "static int calls;", "mutable global"),
    ("ref/c.c", "    static double cache[8] = {0};", "mutable global"),
    ("ref/d.c", 'const char *last = "";', "mutable global"),
    ("ref/e.c", "static struct {", "mutable global"),
    ("ref/f.c", "static void (*hook)(void);", "mutable global"),
]

HARMLESS = """/* conv2d would exit(1) here. */
#include "core/case.h"
static const char *const help = "try: tilediff fuzz conv2d >stdout";
static void (*const steps[])(void) = {0};
static int twice(int value) {
    return snprintf(text, size, "%d", process->stdout);
}
"""


def complaints(root):
    result = subprocess.run([ROOT / "ci/layers", root], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (int(bool(result.stdout)), "")
    return result.stdout.splitlines()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for part in "core", "ref", "oracle", "opt", "fuzz":
        shutil.copytree(ROOT / part, root / part)
    (root / "docs").mkdir()
    page = (ROOT / "docs/code.md").read_text(encoding="utf-8")
    (root / "docs/code.md").write_text(page + "| `fuzz/gone/` | Nothing |\n", encoding="utf-8")
    for name, text, _ in [*BREACHES, ("oracle/harmless.c", HARMLESS, "")]:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text + "\n")
    return complaints(root)


@pytest.mark.parametrize("name, _, complaint", BREACHES)
def test_a_breach_is_named_with_its_line(planted, name, _, complaint):
    [line] = [line for line in planted if line.startswith(f"{name}:")]
    assert line.startswith(f"{name}:1: ") and complaint in line


def test_nothing_else_is_named_but_the_stale_row(planted):
    names = {name for name, _, _ in BREACHES}
    assert [line for line in planted if line.partition(":")[0] not in names] == [
        "docs/code.md: fuzz/gone/ does not exist"]
