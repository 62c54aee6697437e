import os
import signal
import sys

import pytest

from repro.measuring import process
from tests.plugin.scripted import is_gone, until


@pytest.fixture
def run(tmp_path):
    def run(code, timeout_seconds=60):
        log = tmp_path / "log"
        ended = process.run_process(
            [sys.executable, "-uc", code],
            variables=os.environ,
            directory=tmp_path,
            log=log,
            timeout_seconds=timeout_seconds,
        )
        return ended, log.read_text()

    return run


def test_both_streams_and_the_status_are_kept(run):
    ended, log = run("import sys; print('out'); sys.exit('err')")
    assert (ended.status, ended.timed_out, log) == (1, False, "out\nerr\n")


def test_a_script_that_asks_for_input_does_not_wait(run):
    assert "EOFError" in run("input()")[1]


@pytest.mark.parametrize("first", ["pass", "os.close(1); os.close(2)"])
def test_a_hang_is_ended(run, first):
    ended, _ = run(f"import os, time; {first}; time.sleep(600)", timeout_seconds=0.5)
    assert (ended.status, ended.timed_out) == (-signal.SIGKILL, True)


def test_a_long_log_keeps_its_start_and_its_end(run, monkeypatch):
    monkeypatch.setattr(process, "KEPT_BYTES", 2**20)
    ended, log = run("print('first'); print('x' * 20_000_000); print('last')")
    assert (ended.status, ended.flooded) == (0, False)
    assert log.startswith("first\n") and log.endswith("last\n")
    assert "bytes of output left out" in log
    assert len(log) < 4 * 2**20


def test_a_flood_is_stopped(run, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2**20)
    ended, _ = run("while True: print('retrying' * 100)")
    assert (ended.flooded, ended.timed_out) == (True, False)


@pytest.mark.parametrize("own_session", [False, True])
def test_no_descendant_outlives_the_run(run, own_session):
    spawn = f"subprocess.Popen(['sleep', '600'], start_new_session={own_session})"
    ended, log = run(f"import subprocess; print({spawn}.pid)")
    assert (ended.status, ended.timed_out) == (0, False)
    until(lambda: is_gone(int(log)))
