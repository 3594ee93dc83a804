"""ci/measure/run lists its experiments, and can start each of them."""
import subprocess
from pathlib import Path

CI = Path(__file__).resolve().parents[2] / "ci"


def run(program, *words):
    return subprocess.run([CI / program, *words], capture_output=True, text=True)


def test_every_experiment_gives_its_help():
    names = [line.split()[0] for line in run("measure/run").stdout.splitlines()[2:]]
    assert "zoo-times" in names and "slurm" in names
    for name in names:
        result = run("measure/run", name, "--help")
        assert result.returncode == 0 and name in result.stdout, result


def test_an_unknown_experiment_is_refused():
    result = run("measure/run", "zoo")
    assert result.returncode == 2 and 'no experiment "zoo"' in result.stderr


def test_ci_bench_runs_the_experiment_of_its_name():
    result = run("bench", "--layers", "nothing", "--sections", "types")
    assert result.returncode == 2
    assert result.stderr == 'bench: corpus/models has no layer or operator "nothing"\n'
