"""The workflows' own shell steps, run through the real noxfile on a stand-in card."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from tests.plugin.scripted import until

ROOT = Path(__file__).parents[2]
WORKFLOWS = {
    path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yml")
}
NOX = f'#!/bin/sh\nexec "{sys.executable}" -m nox --no-venv --no-install "$@"\n'
REPRO = f"""#!{sys.executable}
import pathlib, sys, scripted
from repro import cli, environments
from repro.suite import runner, selection
from repro.cli import pytest_run
selection.BUNDLED = pathlib.Path("memory").resolve()
runner.measure_job, pytest_run._count_workers = scripted.measure, lambda trials: 0
environments.resolve_version = lambda name: "2.22.1" if name == "current" else "2.99.0"
sys.exit(cli.main())
"""


def command(workflow, text, folder):
    (script := folder / "step").write_text(text)
    shell = WORKFLOWS[workflow]["defaults"]["run"]["shell"]
    return [word.format(script) for word in shell.split()]


@pytest.fixture
def runner(project, tmp_path, monkeypatch):
    """Runs a job's steps as Actions would. `values` stand for its ${{ }} expressions."""
    (tools := tmp_path / "bin").mkdir()
    for name, text in (("nox", NOX), ("repro", REPRO), ("pipx", "#!/bin/sh\n")):
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    for name in ("noxfile.py", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, project.root)
    for folder in (Path(sys.executable).parent, tools):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("REPRO_RESULTS_DIR", str(tmp_path / "the history"))
    files = {name: tmp_path / name for name in ("GITHUB_ENV", "GITHUB_STEP_SUMMARY")}

    def run(workflow, job=None, **values):
        for file in files.values():
            file.write_text("")
        jobs, failed = WORKFLOWS[workflow]["jobs"], {}
        (job,) = [jobs[job]] if job else jobs.values()
        for step in (step for step in job["steps"] if "run" in step):
            if step.get("if") == "failure()" or (failed and "if" not in step):
                continue
            given = {
                name: values.get(name, "") for name in job.get("env", {}) | step.get("env", {})
            }
            given |= (line.split("=", 1) for line in files["GITHUB_ENV"].read_text().splitlines())
            shell = command(workflow, step["run"], tmp_path)
            if status := subprocess.run(shell, env=os.environ | files | given).returncode:
                failed[step["name"]] = status
        return failed, files["GITHUB_STEP_SUMMARY"].read_text()

    return run


def test_a_green_night_then_growth_on_a_new_release(project, cards, runner):
    cards(2048)
    project.edit('args = ["large"]', 'args = ["large"]\ncap = "3 GiB"')
    project.workload("""
        print(job.device, *job.args, file=open(here / "ran", "a"), flush=True)
        peak_bytes = (130 if tensorflow == "2.99.0" else 100) * MIB
    """)
    failed, summary = runner("nightly", RUN_ID="pinned-1", BOTH="--both")
    assert (failed, summary[:17]) == ({}, "## Green (pinned)")
    assert "sim beside gpu" in summary
    ran = (project.case / "ran").read_text().splitlines()
    assert ran == ["gpu small", "sim large", "sim small"]

    failed, summary = runner("nightly", RUN_ID="latest-1", TF="latest")
    assert list(failed.values()) == [1, 1]
    assert "repro bisect batch:smaller --from 2.22.1 --to 2.99.0 --device gpu --by peak" in summary
    uploaded = project.root / "results"
    assert {"report.html", "gpu.xml", "sim.xml"} <= {path.name for path in uploaded.iterdir()}
    assert list(uploaded.glob("runs/latest-1/logs/*/*.log"))


@pytest.mark.slow
def test_a_lost_card_still_gives_a_report(cards, runner):
    cards()
    failed, summary = runner("nightly", RUN_ID="pinned-1")
    assert list(failed.values()) == [3, 3]
    assert summary.startswith("## No answer")
    assert "no usable GPU" in summary


def test_the_hosted_job_runs_every_case_on_sim_and_lets_none_skip(project, cards, runner):
    cards(2048)
    project.workload('print(job.device, *job.args, file=open(here / "ran", "a"), flush=True)')
    failed, summary = runner("simulated", "cases")
    assert (failed, summary[:8]) == ({}, "## Green")
    assert sorted((project.case / "ran").read_text().splitlines()) == ["sim large", "sim small"]

    project.edit('args = ["large"]', 'args = ["large"]\nhost_memory = "100 TiB"')
    assert runner("simulated", "cases")[0] == {"Check that none was skipped": 1}


def test_the_hosted_job_runs_the_slow_tests_and_fails_with_them(project, runner):
    (tests := project.root / "tests").mkdir()
    (tests / "test_one.py").write_text("import pytest\n@pytest.mark.slow\ndef test_it(): assert 1")
    assert runner("simulated", "slow")[0] == {}
    (tests / "test_two.py").write_text("import pytest\n@pytest.mark.slow\ndef test_it(): assert 0")
    assert runner("simulated", "slow")[0] == {"Run the slow tests": 1}


@pytest.mark.parametrize("workflow", ["nightly", "bisect"])
def test_a_step_that_is_stopped_leaves_nothing_running(project, cards, runner, tmp_path, workflow):
    cards(2048)
    project.workload("""
        import os
        (here / "pid").write_text(str(os.getpid()))
        until(lambda: False)
    """)
    with subprocess.Popen(command(workflow, "nox -s repro-gpu | cat", tmp_path)) as step:
        file = project.case / "pid"
        harness = psutil.Process(int(until(lambda: file.exists() and file.read_text())))
        step.send_signal(signal.SIGINT)
        harness.wait(60)
    assert step.returncode
    assert [run.finished for run in project.runs()] == [False]


def test_inputs_reach_bisect_as_they_were_typed(project, runner, tmp_path):
    records = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
    (tmp_path / "bin" / "repro").write_text(f"#!{sys.executable}\n{records}\n")
    target = "my cases/it's $HOME *:v"
    inputs = {"FROM": "2.4", "TO": "nightly", "DEVICE": "sim", "BY": "peak", "THRESHOLD": "1 MiB"}
    assert runner("bisect", TARGET=target, **inputs) == ({"Bisect": 3}, "")
    assert json.loads((project.root / "results" / "bisect.txt").read_text()) == [
        *("bisect", target, *(f"--{name.lower()}={value}" for name, value in inputs.items())),
        *("--results", str(tmp_path / "the history")),
    ]


@pytest.mark.parametrize("name", WORKFLOWS)
def test_what_keeps_the_runner_safe(name):
    workflow = WORKFLOWS[name]
    triggers = workflow[True]  # YAML reads `on` so.
    assert workflow["permissions"] == {}
    for job in workflow["jobs"].values():
        assert (job["permissions"], "timeout-minutes" in job) == ({"contents": "read"}, True)
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        if "self-hosted" in job["runs-on"]:
            assert triggers.keys() <= {"schedule", "workflow_dispatch"}
            assert "default_branch" in job["if"]
            assert job["if"].startswith("vars.REPRO_GPU_RUNNER == 'true' && ")
