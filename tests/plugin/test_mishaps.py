"""Whatever happens, finished results survive, nothing is left behind, and the next run works."""

import errno
import os
import signal

import pytest
from scripted import is_gone, until

from repro.results import store

# The remedy's child hangs, under the real process supervision, for as long as `hang` exists.
HANGS = """
    import os, sys
    from repro.measuring import process
    if "small" in job.args and (here / "hang").exists():
        script = f"echo {os.getpid()} $$ > pids.tmp; mv pids.tmp pids; exec sleep 600"
        process.run_process(
            ["sh", "-c", script], variables=os.environ, directory=here, log=log, timeout_seconds=600
        )
        outcome = "crashed"
"""


@pytest.mark.parametrize(
    ("victim", "workers", "status", "verdicts"),
    [
        ("Ctrl-C", 0, 130, ["passed"]),
        ("Ctrl-C", 1, 130, ["passed"]),
        ("harness", 0, -9, ["passed"]),
        ("harness", 1, -9, ["passed"]),
        ("worker", 1, 3, ["passed", "error"]),
        ("child", 0, 3, ["passed", "error"]),
    ],
)
def test_an_interruption(project, reservations, victim, workers, status, verdicts):
    project.workload(HANGS)
    (project.case / "hang").touch()
    harness = project.start(workers=workers)
    until(lambda: (project.case / "pids").exists() and project.runs()[0].results)
    worker, child = map(int, (project.case / "pids").read_text().split())
    if victim == "Ctrl-C":
        os.killpg(harness.pid, signal.SIGINT)
    else:
        os.kill({"harness": harness.pid, "worker": worker, "child": child}[victim], signal.SIGKILL)
    assert harness.wait(60) == status
    until(lambda: is_gone(child) and is_gone(worker), 60)
    (run,) = project.runs()
    assert ([result.verdict for result in run.results], run.green) == (verdicts, False)
    (project.case / "hang").unlink()
    assert project.run("--wait=0").status == 0
    assert not list(reservations.glob("*/*-*"))


def test_a_worker_does_not_wait_for_xdist_to_end_it(project):
    project.workload("""
        import os, signal
        signal.signal(signal.SIGINT, lambda *_: (here / "waited").touch())  # As xdist would.
        (here / str(os.getpid())).with_suffix(".pid").touch()
        until(lambda: False)
    """)
    harness = project.start(workers=1)
    (worker,) = until(lambda: list(project.case.glob("*.pid")))
    harness.kill()
    until(lambda: is_gone(int(worker.stem)))
    assert not (project.case / "waited").exists()


@pytest.mark.tensorflow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
@pytest.mark.parametrize("command", ["measure", "run"])
def test_a_signal_leaves_no_scratch_folder_and_no_traceback(
    project, tmp_path, monkeypatch, command, sent, status
):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    project.workload("""
        import os, time  # No tensorflow is needed.
        open(os.environ["TMPDIR"] + "/started", "w").close()
        time.sleep(600)
    """)
    if command == "run":
        harness = project.start(workers=1)
    else:
        harness = project.spawn("-m", "repro", "measure", "--device=sim", project.case / "train.py")
    until(lambda: list(temporary.glob("*/tmp/started")), 600)
    harness.send_signal(sent)
    assert "Traceback" not in harness.communicate(timeout=120)[0]
    assert harness.returncode == status
    until(lambda: not list(temporary.glob("repro-*")), 20)


def test_a_full_disk(project, reservations, monkeypatch):
    append = store.RunWriter._append

    def fill_up(writer, line):
        append(writer, line)
        if line.result and line.result.variant == "smaller":
            os.truncate(writer._path, writer._path.stat().st_size - 100)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(store.RunWriter, "_append", fill_up)
        ended = project.run()
    assert ended.status == 3
    assert "repro: cannot store the results: [Errno 28] No space left on device" in ended.err
    assert not list(reservations.glob("*/*-*"))
    assert project.run().status == 0
    cut, whole = project.runs()
    assert ([each.variant for each in cut.results], cut.green) == (["reported"], False)
    assert (len(cut.damage), whole.green) == (1, True)


def test_a_full_disk_under_a_measurement_ends_that_variant_alone(project):
    project.workload("if 'large' in job.args: open('/dev/full', 'wb', 0).write(b'log')")
    reported, smaller = project.run("--json").results.values()
    assert (reported["verdict"], smaller["verdict"]) == ("error", "passed")
    assert "No space left on device" in reported["reason"]


def test_two_runs_at_once_share_the_host_and_keep_their_results_apart(project, reservations):
    project.workload("""
        (here / "inside").mkdir()  # Fails if the other run is inside too.
        until(lambda: (here / "go").exists())
        (here / "inside").rmdir()
    """)
    project.edit('"64 MiB"', '"600 MiB"')
    (project.root / "small_host.py").write_text(
        "from repro import host\nhost.read_memory = lambda: (2**30, 2**30)\n"
    )
    runs = [project.start("-p", "small_host") for _ in range(2)]
    until(lambda: len(list(reservations.glob("*/*.json"))) == 2)
    (project.case / "go").touch()
    assert [run.wait(60) for run in runs] == [0, 0]
    assert [(run.green, len(run.results)) for run in project.runs()] == [(True, 2)] * 2
