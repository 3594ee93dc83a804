"""ci/measure/run scaling, on a stand-in for tilediff whose cost is planted."""
import subprocess

import pytest

# Spends CPU time by its own clock, so that neither the machine nor its load matters.
STAND_IN = """
#include <stdlib.h>
#include <string.h>
#include <time.h>
int main(int argc, char **argv) {
    long n = 0;
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i - 1], "--cases") == 0) n = atol(argv[i]);
    memset(malloc(n * BYTES + 1), 1, n * BYTES);
    while (clock() < MICROSECONDS) {}
    return STATUS;
}
"""


@pytest.mark.parametrize("microseconds, size, status, complaint", [
    ("30*n", 0, 0, None), ("n*n/100", 0, 0, "| time |"), ("30*n", 1000, 0, "| memory |"),
    ("0", 0, 1, "exited with 1")])
def test_planted_growth_is_caught(measure, tmp_path, microseconds, size, status, complaint):
    subprocess.run(["cc", "-O0", "-fno-builtin", "-x", "c", "-", "-o", tmp_path / "tilediff",
                    f"-DMICROSECONDS={microseconds}", f"-DBYTES={size}", f"-DSTATUS={status}"],
                   input=STAND_IN, text=True, check=True)
    result = measure("scaling", tmp_path, "--commands", "fuzz", "--repeats", 1)
    assert result.returncode == (1 if complaint else 0), result.stdout + result.stderr
    assert (complaint or "|  |") in result.stdout + result.stderr


def test_reports_do_not_grow_with_the_files(measure, build_dir):
    result = measure("scaling", build_dir, "--count", 1500, "--commands", "replay-findings")
    assert result.returncode == 0, result.stdout + result.stderr
