"""From the command line to a job, and from a measurement to an answer. No TensorFlow runs here."""

import sys
from pathlib import Path

import pytest

from repro.cli import measure_modes, script_options
from repro.measuring.classifier import apply_margin
from repro.measuring.measurement import Measurement
from repro.sizes import GIB, MIB


@pytest.fixture
def jobs(monkeypatch):
    """The jobs measured. A job's last argument is its outcome, or its peak in MiB of 100."""
    jobs = []

    def measure(job, log):
        jobs.append(job)
        last = job.variables.get("BATCH") or (job.args[-1] if job.args else "1")
        if not last.isdigit():
            return Measurement(outcome=last, reason="because", device="sim")
        outcome = "fits" if int(last) <= 100 else "oom"
        peak = min(int(last), 100) * MIB
        found = Measurement(outcome=outcome, device="sim", peak_bytes=peak, pool_bytes=100 * MIB)
        return apply_margin(found)

    monkeypatch.setattr(measure_modes, "measure_job", measure)
    monkeypatch.setattr(measure_modes, "count_cores", lambda: 1)
    return jobs


@pytest.mark.parametrize(
    ("outcome", "status"),
    [("fits", 0), ("oom", 1), ("unknown", 3), ("timeout", 3), ("crashed", 3), ("cap_exceeded", 3)],
)
def test_the_status_follows_the_outcome(repro_measure, jobs, outcome, status):
    plain, record = repro_measure("--", outcome), repro_measure("--json", "--", outcome)
    assert plain.status == record.status == status
    assert plain.out.startswith("train.py ")
    assert plain.out.splitlines()[0] in record.err
    assert (record.json["outcome"], record.json["peak_bytes"]) == (outcome, None)


def test_a_simulated_figure_says_so(repro_measure, jobs):
    text = repro_measure("--", "25").out
    assert "its peak is 25" in text and "(25%)" in text
    assert "No figure here comes from a real GPU" in text


def test_the_card_is_a_t4_unless_a_size_or_card_is_given(repro_measure, jobs):
    assert "T4" in repro_measure().err
    repro_measure("--cap", "8GiB")
    repro_measure("--card", "GeForce rtx3090")
    chosen = [(job.card and job.card.name, job.cap_bytes) for job in jobs]
    assert chosen == [("T4", None), (None, 8 * GIB), ("RTX 3090", None)]


def test_on_a_real_gpu_a_card_becomes_a_cap(repro_measure, jobs, monkeypatch):
    monkeypatch.setattr(script_options, "choose_device", lambda name: "gpu")
    repro_measure("--card", "GTX 1060")
    assert 5 * GIB < jobs[0].cap_bytes < 6078 * MIB


@pytest.mark.parametrize(
    ("card", "pool_mib"),
    [
        ("RTX 5090", 32120 - 300 - 1800),
        ("180GiB,10.0", 184320 - 300 - 1800),
        ("12GiB,3.7", 12288 - 300 - 500),
        ("2GiB,8.6", 2048 - 300 - 225),
    ],
)
def test_every_card_has_a_usual_pool(repro_measure, jobs, monkeypatch, card, pool_mib):
    monkeypatch.setattr(script_options, "choose_device", lambda name: "gpu")
    repro_measure("--card", card)
    assert jobs[0].cap_bytes == pool_mib * MIB


def test_packages_come_from_names_and_files(repro_measure, jobs, folder):
    (folder / "base.txt").write_text("pandas>=2 \\\n  --hash=sha256:00  # data\n", "utf-16")
    (folder / "requirements.txt").write_text("-r base.txt\n\ntensorflow[and-cuda]>=2\nrich\n")
    assert repro_measure("--with", "rich", "--with", "requirements.txt").status == 0
    assert jobs[0].environment.packages == ("rich", "pandas>=2")


def test_python_may_name_an_environments_folder(repro_measure, jobs, folder):
    (folder / "venv/bin").mkdir(parents=True)
    (folder / "venv/bin/python").symlink_to(sys.executable)
    repro_measure("--python", "venv")
    assert jobs[0].environment == folder / "venv/bin/python"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cap", "8"], "give a unit"),
        (["--cap", "lots"], "lots"),
        (["--card", "Voodoo"], "choose from"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--tf", "reported"], "only a case"),
        (["--python", "nowhere"], "no such interpreter"),
        (["--python", sys.executable, "--with", "rich"], "install it there"),
        (["--python", sys.executable, "--tf", "2.15"], "not allowed with"),
        (["--with", "missing.txt"], "cannot read missing.txt"),
        (["--with", "loop.txt"], "includes itself"),
        (["--with", "editable.txt"], "editable.txt, line 2"),
        (["--largest", "batch=0:8"], "from 1 or more"),
        (["--largest", "batch=9:8"], "upwards"),
        (["--device", "cpu", "--card", "T4"], "has no card"),
    ],
)
def test_bad_input_is_named_before_anything_runs(repro_measure, jobs, arguments, message):
    Path("loop.txt").write_text("-r loop.txt")
    Path("editable.txt").write_text("rich\n-e .")
    ended = repro_measure(*arguments)
    assert (ended.status, ended.out, jobs) == (2, "", [])
    assert message in ended.err


@pytest.mark.parametrize(
    ("script", "message"), [("no.py", "no such"), ("a.ipynb", "not a notebook")]
)
def test_a_script_is_required(repro_measure, jobs, script, message):
    Path("a.ipynb").touch()
    ended = repro_measure(script=script)
    assert ended.status == 2 and message in ended.err


@pytest.mark.parametrize(
    ("name", "given", "passed"),
    [
        ("batch", [], ("--batch", "100")),
        ("-b", [], ("-b", "100")),
        ("n", ["--size", "{n}"], ("--size", "100")),
        ("BATCH", [], ()),
    ],
)
def test_largest_passes_its_value(repro_measure, jobs, name, given, passed):
    ended = repro_measure("--json", f"--largest={name}=1:4096", "--", *given)
    assert (ended.status, ended.json["largest"], ended.json["peak_bytes"]) == (0, 90, 90 * MIB)
    assert ended.json["edge"] == 100
    assert "surely fits is 90. Up to 100 is too close to call, and 101 runs out" in ended.err
    assert passed in [job.args for job in jobs]
    assert len(ended.json["tested"]) == len(jobs) == 5


def test_largest_runs_in_pairs_and_says_how_long_is_left(repro_measure, jobs, monkeypatch):
    monkeypatch.setattr(measure_modes, "count_cores", lambda: 2)
    ended = repro_measure("--json", "--largest=n=1:4096")
    assert (ended.json["largest"], ended.json["edge"]) == (90, 100)
    assert 2 * sum(bool(job.gives_way) for job in jobs) == len(jobs)
    assert "n=128: oom; about 5 s left" in ended.err
    jobs.clear()
    repro_measure("--largest=n=1:4096", "--network")
    assert not any(job.gives_way for job in jobs)


def test_runs_that_are_in_each_others_way_take_turns(repro_measure, jobs, monkeypatch):
    alone, taken = (
        measure_modes.measure_job,
        Measurement(outcome="crashed", error_type="OSError", device="sim"),
    )
    monkeypatch.setattr(measure_modes, "count_cores", lambda: 2)
    monkeypatch.setattr(
        measure_modes, "measure_job", lambda job, log: taken if job.gives_way else alone(job, log)
    )
    found = repro_measure("--json", "--largest=n=1:4096").json
    assert (found["largest"], found["edge"]) == (90, 100)
    assert "crashed" not in [each["outcome"] for each in found["tested"]]


@pytest.mark.parametrize(
    ("arguments", "status", "answer"),
    [
        (["n=1:50"], 0, "The whole range fits"),
        (["n=95:300"], 3, "No n surely fits"),
        (["n=200:300"], 1, "No n fits"),
        (["n=1:50", "--", "{n}", "7"], 3, "Does the script read it?"),
        (["n=1:50", "--", "{n}", "crashed"], 3, "could not be measured"),
    ],
)
def test_largest_without_a_boundary(repro_measure, jobs, arguments, status, answer):
    ended = repro_measure("--largest", *arguments)
    assert ended.status == status and answer in ended.out


def test_macos_is_told_that_it_has_no_simulator(repro_measure, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("repro.measuring.devices.standin.LIBRARY", tmp_path / "absent")
    assert "it needs Linux on x86-64" in repro_measure().err
