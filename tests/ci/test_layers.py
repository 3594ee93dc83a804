"""ci/layers catches each kind of breach that is planted in a small tree, and nothing else."""
import runpy
import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).resolve().parents[2] / "ci/layers"

# A file, a header, and a part of the complaint if the file may not include the header.
INCLUDES = [
    ("core/include/tilediff/a.h", "core/x.h", "core/include/ may include only"),
    ("core/a.c", "ref/x.h", "core/ may include only"),
    ("ref/a.c", "oracle/x.h", "ref/ may include only"),
    ("oracle/a.c", "ref/x.h", "oracle/ may include only"),
    ("opt/a.c", "core/x.h", "opt/ may include only"),
    ("opt/pipe/a.c", "opt/x.h", "opt/pipe/ may include only"),
    ("opt/conv3d/a.c", "opt/conv2d/x.h", "private to opt/conv2d/"),
    ("fuzz/generate/a.c", "fuzz/targets/x.h", "fuzz/generate/ may include only"),
    ("fuzz/targets/a.c", "fuzz/trial/x.h", "fuzz/targets/ may include only"),
    ("fuzz/targets/adapters/a.c", "core/x.h", "adapters/ may include only"),
    ("fuzz/trial/a.c", "fuzz/triage/x.h", "fuzz/trial/ may include only"),
    ("fuzz/triage/minimise/a.c", "fuzz/engines/x.h", "fuzz/triage/ may include only"),
    ("fuzz/engines/a.c", "cli/x.h", "fuzz/engines/ may include only"),
    ("fuzz/engines/b.c", "fuzz/triage/minimise/x.h", "private to fuzz/triage/"),
    ("cli/c.c", "fuzz/triage/x.h", "private to fuzz/triage/"),
    ("cli/a.c", "python/x.h", "cli/ may include only"),
    ("cli/emit/c_test/a.c", "cli/x.h", "c_test/ may include only"),
    ("python/a.c", "cli/x.h", "python/ may include only"),
    ("opt/conv2d/allowed.c", "opt/conv/x.h", None),
    ("fuzz/triage/allowed.c", "fuzz/triage/minimise/x.h", None),
    ("fuzz/engines/allowed.c", "fuzz/trial/x.h", None),
    ("cli/allowed.c", "fuzz/engines/x.h", None),
]

# A file, its text, and a part of the complaint.
SOURCES = [
    *((file, f'#include "{header}"', complaint) for file, header, complaint in INCLUDES),
    ("core/relative.c", '#include "../ref/x.h"', "core/ may include only"),
    ("core/angled.c", "#include <oracle/x.h>", "core/ may include only"),
    ("ref/lost.c", '#include "nowhere.h"', "does not exist"),
    ("fuzz/unlisted/a.c", "", "no place in the order"),
    ("fuzz/trial/b.c", '    if (strcmp(name, "conv2d") == 0)', "names the operator conv2d"),
    ("cli/b.c", "    return op == &td_conv2d;", "names the operator conv2d"),
    ("python/b.c", "    exit(1);", "uses exit"),
    ("core/c.c", '    fputs("a message", stderr);', "uses stderr"),
    ("ref/b.c", "static int calls;", "mutable global"),
    ("ref/c.c", "    static double cache[8] = {0};", "mutable global"),
    ("ref/d.c", 'const char *last = "";', "mutable global"),
    ("ref/e.c", "static struct {", "mutable global"),
    ("ref/f.c", "static void (*hook)(void);", "mutable global"),
]

BREACHES = [(file, complaint) for file, _, complaint in SOURCES if complaint]

HARMLESS = """/* conv2d would exit(1) here. */
#include "core/x.h"
static const char *const help = "try: tilediff fuzz conv2d >stdout";
static void (*const steps[])(void) = {0};
static int twice(int value) {
    return snprintf(text, size, "%d", process->stdout);
}
"""


def complaints(root):
    result = subprocess.run([LAYERS, root], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (int(bool(result.stdout)), "")
    return result.stdout.splitlines()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    files = {"ref/list.def": "TD_OP(conv2d)", "oracle/harmless.c": HARMLESS, "tools/a.py": "",
             ".hidden": "", **{header: "" for _, header, _ in INCLUDES},
             **{file: text for file, text, _ in SOURCES}}
    rules = runpy.run_path(str(LAYERS))
    for path in rules["MAY_EXIT_OR_PRINT"]:
        files[path + "x.c" if path.endswith("/") else path] = "    exit(1);"
    for path in rules["MAY_HOLD_GLOBALS"]:
        files[path + "x.c" if path.endswith("/") else path] = "static int calls;"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    subprocess.run(["git", "add", "--force", "."], cwd=root, check=True)
    (root / "untracked.py").touch()
    return complaints(root)


@pytest.mark.parametrize("name, complaint", BREACHES)
def test_a_breach_is_named_with_its_line(planted, name, complaint):
    [line] = [line for line in planted if line.startswith(f"{name}:")]
    assert line.startswith(f"{name}:1: ") and complaint in line


def test_nothing_else_is_named_but_the_stray_folder(planted):
    assert [line for line in planted if line.partition(":")[0] not in dict(BREACHES)] == [
        "tools: the layout has no such entry at the top level"]


def test_a_rule_that_has_nothing_to_check_is_named(tmp_path):
    (tmp_path / "core").mkdir()
    assert {"ci/layers: a rule names fuzz/trial/, which does not exist",
            "ref/: no .def file lists an operator"} <= set(complaints(tmp_path))
