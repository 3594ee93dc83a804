"""A worker that dies of SIGKILL, which no instruction raises."""
import pytest

PLUGIN = """
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>
#define tilediff_run correct_run
#include "%s/../../docs/examples/tail_fault.c"
#undef tilediff_run

td_status tilediff_run(const td_call *call) {
    %s
    return correct_run(call);
}
"""


@pytest.fixture
def replay(tilediff, compile_plugin, case_file, request):
    return lambda code: tilediff("replay", case_file(), "--target",
                                 compile_plugin(PLUGIN % (request.path.parent, code)))


def test_one_kill_is_a_warning(replay):
    result = replay('if (open("once", O_CREAT | O_EXCL, 0600) >= 0) raise(SIGKILL);')
    assert result.returncode == 0
    assert "killed a worker (SIGKILL)" in result.stderr


def test_a_kill_in_every_call_is_a_crash(replay):
    result = replay("raise(SIGKILL);")
    assert result.returncode == 1
    assert "crash: killed by SIGKILL" in result.stdout


def test_closing_the_workers_connection_once_is_a_finding(replay):
    result = replay('if (open("once", O_CREAT | O_EXCL, 0600) >= 0) { close(5); pause(); }')
    assert result.returncode == 1
    assert "damaged its worker's link" in result.stdout
