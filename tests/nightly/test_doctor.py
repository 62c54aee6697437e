import json
import shutil
import subprocess
import sys

import pytest

from repro.cli import system_checks
from repro.environments import cache, releases


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


@pytest.fixture
def warm():
    with cache.acquire_entry("built", "an environment", lambda folder: None):
        pass


def doctor(*arguments):
    command = [sys.executable, "-m", "repro", "doctor", "memory", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def states(findings):
    return {(each["subject"], each["state"]) for each in findings}


def test_what_a_small_card_can_run(project, cards, warm):
    cards(2048)
    project.edit('args = ["large"]', 'args = ["large"]\ncap = "3 GiB"')
    ended = doctor("--device=gpu")
    assert ended.returncode == 0
    for said in (
        "Test card, 2.00 GiB, compute capability 8.0",
        "On gpu, 1 of 2 tests can run.\n  Not batch:reported@current: it needs 3.75 GiB",
        "On sim, 2 of 2 tests can run.",
        "none on gpu Test card",
        "only cached environments can run",
    ):
        assert said in ended.stdout
    assert "secret" not in ended.stdout + ended.stderr


@pytest.mark.parametrize(("device", "state"), [("auto", "note"), ("gpu", "problem")])
def test_no_card_is_a_problem_only_if_one_is_wanted(project, cards, warm, device, state):
    cards()
    ended = doctor("--json", f"--device={device}")
    found = json.loads(ended.stdout)
    assert (ended.returncode, found["ready"]) == ((0, True) if state == "note" else (3, False))
    assert ("gpu", state) in states(found["findings"])


def test_every_problem_is_named_at_once(project, monkeypatch):
    (project.root / "results").touch()
    (project.root / "memory" / "baselines").mkdir()
    (project.root / "memory" / "baselines" / "sim.json").write_text("{")
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "plenty")
    ended = project.repro("doctor", "memory", "--json")
    problems = {(subject, "problem") for subject in ("results", "baselines", "cache", "index")}
    assert ended.status == 3
    assert problems <= states(json.loads(ended.out)["findings"])


def test_a_full_disk_and_an_index_without_dates(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    listing = [releases.Release("2.9.0", None, ("3.9",))]
    monkeypatch.setattr(releases, "fetch_releases", lambda _: listing)
    found = {
        (each.subject, each.state): each for each in system_checks.run_checks([], tmp_path, "auto")
    }
    assert "repro cache prune" in found["cache", "problem"].fix
    assert "2.9.0" in found["index", "ok"].detail
    assert "no upload dates" in found["index", "note"].detail


def test_a_container_without_its_card_is_told_how_to_keep_one(project, cards, warm):
    cards()
    assert "nvidia.com/gpu=all" in doctor("--device=gpu").stdout


def test_variables_that_steer_tensorflow_are_named_and_no_others(project, cards, warm, monkeypatch):
    cards()
    for name in ("TF_GPU_ALLOCATOR", "XLA_FLAGS", "TF_VAR_region"):
        monkeypatch.setenv(name, "1")
    findings = json.loads(doctor("--json").stdout)["findings"]
    (detail,) = (each["detail"] for each in findings if each["subject"] == "variables")
    assert "TF_GPU_ALLOCATOR, XLA_FLAGS" in detail
    assert "TF_VAR" not in detail
