"""Times the harness itself: campaigns, and a replay of the layers."""
import contextlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from speed.layers import Layer, report_of


@dataclass(frozen=True)
class Harness:
    """Rates are cases a second."""
    one_core_rate: float
    one_job_rate: float
    two_job_rate: float
    layers: int
    replay_seconds: float
    replay_bytes: int


def campaign_rate(tilediff: Path, cases: int, cores: int, jobs: int) -> float:
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    with tempfile.TemporaryDirectory() as out:
        report = report_of(subprocess.run(
            ["taskset", "--cpu-list", allowed, str(tilediff), "fuzz", "--json", "--out", out,
             f"--cases={cases}", f"--jobs={jobs}"], stdout=subprocess.PIPE, text=True, check=False))
    return float(report["cases"] / report["seconds"])


def peak_memories(parent: int) -> dict[int, int]:
    """The high-water marks of a process and its children, by process id."""
    peaks = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # it has just ended
            fields = dict(re.findall(r"^(Pid|PPid|VmHWM):\s+(\d+)",
                                     path.read_text(errors="replace"), re.MULTILINE))
            if "VmHWM" in fields and str(parent) in (fields["Pid"], fields["PPid"]):
                peaks[int(fields["Pid"])] = 1024 * int(fields["VmHWM"])
    return peaks


def replay(tilediff: Path, layers: list[Layer]) -> tuple[float, int]:
    """Seconds, and the sum of the processes' peaks, in which shared pages count twice."""
    command = [str(tilediff), "replay", *(str(layer.path) for layer in layers)]
    peaks: dict[int, int] = {}
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peaks.update(peak_memories(process.pid))
            time.sleep(0.05)
    if process.returncode != 0:
        raise RuntimeError(f"exit status {process.returncode} from {' '.join(command)}")
    return time.monotonic() - began, sum(peaks.values())


def measure_harness(tilediff: Path, layers: list[Layer], cases: int) -> Harness:
    return Harness(campaign_rate(tilediff, cases, cores=1, jobs=1),
                   campaign_rate(tilediff, cases, cores=2, jobs=1),
                   campaign_rate(tilediff, cases, cores=2, jobs=2),
                   len(layers), *replay(tilediff, layers))
