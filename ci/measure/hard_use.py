"""Kills campaigns, fills their disk and makes them share a folder, and checks what they leave.

Needs a build with -DTILEDIFF_TESTS=ON and both guided engines. The full disk is skipped where a
tmpfs cannot be mounted. Exits with 1 at the first check that fails.
"""
import argparse
import contextlib
import ctypes
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import zoo
from common import flag_parser, scratch_folder

FAULTS = ["conv2d_bias_index_8", "conv2d_k_tail", "conv2d_padding_without_bias"]
MODULE = '''PROFILE = "op=conv2d kernel=1 size=..4 batch=1 in_channels=1 out_channels=..2"
def conv2d(x, w):  # has room for one output channel
    return x * w.item()
'''
PR_SET_CHILD_SUBREAPER = 36
PAGE = os.sysconf("SC_PAGE_SIZE")


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"hard-use: {complaint}")


def children() -> list[int]:
    """The process ids of this process's children."""
    pids = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                pids.append(int(stat.parent.name))
    return pids


def check_files(folder: Path) -> set[Path]:
    """Requires that no file in the folder is half written, and returns the files.

    A kill may leave one temporary file for each of two jobs. Those are removed first.
    """
    temporary = set(folder.glob(".tilediff-*"))
    require(len(temporary) <= 2, f"temporary files pile up: {temporary}")
    for path in temporary:
        path.unlink()
    files = set(folder.glob("*"))
    for path in files:
        text = path.read_text(encoding="utf-8")
        if text.startswith("<!doctype"):
            require(text.endswith(("</section>\n", "</p>\n")), f"{path} is half written")
            continue
        try:
            json.loads(text)
        except ValueError:
            require(False, f"{path} is half written")
    others = {path for path in files if path.suffix not in (".json", ".summary", ".html")}
    require(not others, f"temporary files pile up: {others}")
    return files


class Runner:
    """A scratch folder, and the commands that run in it."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        mix = zoo.target_of_mix(options.build / "tests/zoo", zoo.load_faults(FAULTS))
        self.campaign = ["fuzz", "conv2d", "--target", mix, "--cases", str(options.cases)]

    def start(self, *arguments: object, **streams: int) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.options.build / "tilediff", *map(str, arguments)], cwd=self.folder, text=True,
            stdout=streams.get("stdout", subprocess.PIPE), stderr=subprocess.PIPE,
            env={**os.environ, "TMPDIR": str(self.temporary)})

    def run(self, *arguments: object, **streams: int) -> tuple[int, str, str]:
        with self.start(*arguments, **streams) as process:
            output, errors = process.communicate()
        return process.returncode, output, errors

    def check_nothing_is_left(self) -> None:
        """This process is a subreaper, so whatever outlives tilediff becomes its child."""
        deadline, ended = time.monotonic() + self.options.patience, set()
        with contextlib.suppress(ChildProcessError):
            while time.monotonic() < deadline:
                pid, _ = os.waitpid(-1, os.WNOHANG)
                ended.add(pid)
                time.sleep(0 if pid else 0.005)
        left = children()
        for pid in left:
            os.kill(pid, signal.SIGKILL)
        require(not left, f"processes were left behind: {left}")
        rows = Path("/proc/sysvipc/shm").read_text(encoding="ascii").splitlines()[1:]
        segments = [row.split()[1] for row in rows if int(row.split()[4]) in ended - {0}]
        require(not segments, f"shared memory was left behind: {segments}")
        require(not any(self.temporary.iterdir()), "a scratch folder was left behind")


def kill_at_random(runner: Runner, name: str, campaign: list[str]) -> None:
    """The moments are spread over the time that a whole campaign takes."""
    out, corpus = runner.folder / f"{name}-out", runner.folder / f"{name}-corpus"
    started = time.monotonic()
    status, _, errors = runner.run(*campaign, "--out", out)
    require(status == 1, f"{name}: exit status {status}: {errors}")
    span, chance, saved, killed = time.monotonic() - started, random.Random(name), set[Path](), 0
    for seed in range(runner.options.kills):
        with runner.start(*campaign, "--seed", seed, "--out", out, "--corpus", corpus) as process:
            time.sleep(chance.uniform(0, span))
            process.kill()
            killed += process.wait() == -signal.SIGKILL
            runner.check_nothing_is_left()
            printed = re.findall(r"tilediff replay (\S+\.json) ", process.communicate()[0])
        files = check_files(out) | check_files(corpus)
        require(files >= saved | set(map(Path, printed)), f"{name}: a saved file was lost")
        saved = files
    require(runner.run("replay", out, *campaign[2:4])[0] == 1, f"{name}: replay does not fail")
    status, text, _ = runner.run("corpus", "merge", out, corpus, "-o", out, "--json")
    unfinished = any("unfinished" in json.loads(p.read_bytes()) for p in out.glob("*.summary"))
    require(status == (3 if unfinished else 0), f"{name}: merge exits with {status}")
    require(bool(json.loads(text)["campaigns"]["missing"]) == unfinished,
            f"{name}: merge does not name the killed campaigns")
    print(f"kill, {name}: {killed} killed; {len(saved)} files, all whole", flush=True)


def kill(runner: Runner) -> None:
    (runner.folder / "module.py").write_text(MODULE, encoding="utf-8")
    campaigns = {"plug-in": runner.campaign, "jobs": [*runner.campaign, "--jobs", "2"],
                 "python": [*runner.campaign[:3], "./module.py", *runner.campaign[4:],
                            "--python", sys.executable, "--fail-fast"]}
    for engine in ("libfuzzer", "afl"):
        campaigns[engine] = [*runner.campaign, "--engine", engine]
    for name, campaign in campaigns.items():
        if name in (runner.options.only or campaigns):
            kill_at_random(runner, name, campaign)


@contextlib.contextmanager
def tmpfs(folder: Path, pages: int) -> Iterator[bool]:
    folder.mkdir(exist_ok=True)
    mounted = subprocess.run(["mount", "-t", "tmpfs", f"-osize={pages * PAGE}", "tmpfs", folder],
                             capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def expect_no_space(result: tuple[int, str, str], what: str) -> None:
    require(result[0] == 4 and "No space left on device" in result[2], f"{what}: {result}")


def fuzz_until_full(runner: Runner, out: Path, wanted: list[str]) -> None:
    """Each finding so far is in its file, or else on standard error and in the report."""
    result = runner.run(*runner.campaign, "--out", out, "--json")
    expect_no_space(result, "fuzz")
    findings = json.loads(result[1])["findings"]
    texts = [finding.get("unsaved") or Path(finding["case"]).read_text(encoding="utf-8")
             for finding in findings]
    require(texts and texts == wanted[:len(texts)], "a finding did not reach the user")
    require(all(f.get("unsaved", "") in result[2] for f in findings), "a case was not printed")
    check_files(out)


def disk(runner: Runner) -> None:
    findings = json.loads(runner.run(*runner.campaign, "--out", "found", "--json")[1])["findings"]
    wanted = [(runner.folder / f["case"]).read_text(encoding="utf-8") for f in findings]
    with open("/dev/full", "wb") as full:
        result = runner.run(*runner.campaign, "--out", "unprinted", stdout=full.fileno())
    expect_no_space(result, "output")
    require(len(list(runner.folder.glob("unprinted/*.json"))) == len(wanted),
            "a finding was not saved")
    small = runner.folder / "small"
    for pages in (1, len(wanted), len(wanted) + 3):
        with tmpfs(small, pages) as mounted:
            if not mounted:
                print("disk: skipped, as a tmpfs cannot be mounted")
                return
            fuzz_until_full(runner, small, wanted)
            saved = check_files(small)
            (small / ".filler").write_bytes(bytes(os.statvfs(small).f_bavail * PAGE))
            fuzz_until_full(runner, small / "again", wanted)
            expect_no_space(runner.run("corpus", "merge", "found", "-o", small / "all"), "merge")
            result = runner.run("replay", "found", *runner.campaign[2:4], "--junit",
                                small / "junit.xml")
            expect_no_space(result, "replay")
            require(findings[0]["words"] in result[1], "replay did not print its findings")
            require({path for path in small.rglob("[!.]*") if path.is_file()} == saved
                    and not list(small.rglob("*.tmp")), "a full disk changed the files")
    for engine in ("libfuzzer", "afl"):
        with tmpfs(runner.temporary, 16):
            expect_no_space(runner.run(*runner.campaign, "--engine", engine), engine)
            runner.check_nothing_is_left()
    print("disk: each finding was saved or printed, with exit status 4", flush=True)


def share(runner: Runner) -> None:
    """Two of the campaigns are the same one, so they write the same files at the same time."""
    seeds = (0, 0, 1)
    for turn in range(max(1, runner.options.kills // 10)):
        out = runner.folder / f"shared-{turn}"
        processes = [runner.start(*runner.campaign, "--seed", turn + seed, "--out", out, "--json")
                     for seed in seeds]
        reports = [json.loads(process.communicate()[0]) for process in processes]
        require(all(process.returncode == 1 for process in processes), "a campaign failed")
        files = check_files(out)
        for report in reports:
            require({Path(f["case"]) for f in report["findings"]} <= files, "a finding was lost")
            require(f"seed {report['seed']}<" in Path(report["report"]).read_text(encoding="utf-8"),
                    "a campaign's page was replaced by another's")
        merged = json.loads(runner.run("corpus", "merge", out, "-o", out, "--json")[1])
        require(merged["campaigns"]["runs"] == len(set(seeds)), "a summary was lost")
        runner.check_nothing_is_left()
    print("share: each campaign kept its findings, page and summary", flush=True)


def main() -> int:
    parts = {"kill": kill, "disk": disk, "share": share}
    parser = flag_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--only", nargs="+", help="the campaigns to kill",
                        choices=["plug-in", "jobs", "python", "libfuzzer", "afl"])
    parser.add_argument("--kills", type=int, default=50, help="of each campaign")
    parser.add_argument("--cases", type=int, default=500, help="the length of each campaign")
    parser.add_argument("--patience", type=float, default=30, help="seconds for processes to end")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that a tmpfs is unmounted
    for part in options.parts:
        with scratch_folder() as folder:
            parts[part](Runner(options, folder))
    return 0
