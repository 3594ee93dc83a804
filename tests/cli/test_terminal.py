"""What a campaign shows on a terminal, and in a log."""
import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import termios

import pytest

COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Calls wait for the file "go". Each then fails, slowly enough for minimising to be seen.
SLOW_FAILURE = r"""
#include <tilediff/plugin.h>
#include <unistd.h>
const char tilediff_profile[] = "op=conv2d";
td_status tilediff_run(const td_call *call) {
    while (access("go", F_OK) != 0) {
        usleep(1000);
    }
    usleep(20000);
    return td_reply(call, TD_FAILED, "always");
}
"""


class Terminal:
    def __init__(self, process, master):
        self.process, self.master, self.seen = process, master, b""

    def read(self, until=None):
        """All the output so far, once it matches or the program has ended."""
        with contextlib.suppress(OSError):  # Linux gives EIO at the end
            while not (until and re.search(until.encode(), self.seen, re.DOTALL)):
                self.seen += os.read(self.master, 4096)
        return self.seen.decode(errors="replace")


@pytest.fixture
def terminal(build_dir, tmp_path):
    """terminal(*arguments, columns=80, **variables) starts a campaign on a pseudo-terminal."""
    with contextlib.ExitStack() as stack:
        def start(*arguments, columns=80, **variables):
            master, slave = pty.openpty()
            stack.callback(os.close, master)
            termios.tcsetwinsize(slave, (24, columns))
            process = stack.enter_context(subprocess.Popen(
                [build_dir / "tilediff", "fuzz", *map(str, arguments)], cwd=tmp_path, stdout=slave,
                stderr=slave, env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}))
            stack.callback(process.kill)
            os.close(slave)
            return Terminal(process, master)
        yield start


@pytest.mark.parametrize("variables, coloured", [
    ({}, ["wrong-value", "1 finding"]), ({"NO_COLOR": "1"}, []), ({"TERM": "dumb"}, [])])
def test_only_kinds_and_the_verdict_have_colour(terminal, tail_fault, variables, coloured):
    text = terminal("--target", tail_fault, "--fail-fast", **variables).read()
    assert "1 finding" in text and COLOUR.split(text)[1::2] == coloured


def test_a_log_has_no_escape_sequences(tilediff, tail_fault):
    result = tilediff("fuzz", "--target", tail_fault, "--time", "0.5s",
                      env={**os.environ, "TERM": "xterm"})
    assert "report: " in result.stdout and "\x1b" not in result.stdout + result.stderr


def test_the_live_line_is_redrawn_within_the_width(terminal):
    screen = terminal("conv2d", "--time", "1h", columns=20)
    lines = re.findall(r"\r(.*?)\x1b\[K", screen.read(until=r"(\x1b\[K.*){3}"))
    assert len(lines) >= 3 and all(0 < len(line) < 20 for line in lines)
    assert b"\n" not in screen.seen


def test_ctrl_c_while_minimising_keeps_the_finding(terminal, compile_plugin, tmp_path):
    screen = terminal("--target", compile_plugin(SLOW_FAILURE), "--time", "1h", "--timeout", "1h")
    assert "0 cases" in screen.read(until=r"(\x1b\[K.*){2}")  # alive although the call waits
    (tmp_path / "go").touch()
    assert "minimising" in screen.read(until="minimising|reproduce")
    screen.process.send_signal(signal.SIGINT)
    assert "1 finding; interrupted\r\n" in COLOUR.sub("", screen.read())
    assert screen.process.wait() == 1
    [saved] = (tmp_path / "tilediff-out").glob("*.json")
    assert json.loads(saved.read_text())["found"]["kind"] == "error"
    assert "interrupted" in (tmp_path / "tilediff-out/report.html").read_text()
