"""A run, a baseline and two cases, as earlier releases wrote them on `sim`. Paths are generic."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from repro.cli import main
from repro.results import load_runs


@pytest.fixture(autouse=True, params=["release-0.1.1", "release-0.5.0"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "old"))


def holds(opened, written):
    if isinstance(written, dict):
        return all(holds(opened[key], value) for key, value in written.items())
    return opened == written


def test_the_run_opens_whole_and_is_reported_and_accepted():
    (run,) = load_runs(Path("results"))
    (part,) = run.folder.glob("*.jsonl")
    written = [json.loads(line)["result"] for line in part.read_text().splitlines()[1:-1]]
    opened = json.loads(msgspec.json.encode(run.results))
    assert (run.green, len(written)) == (True, 2)
    assert all(holds(*pair) for pair in zip(opened, written, strict=True))
    assert main(["report", "--out=report.md"]) == 0
    assert Path("report.md").read_text().startswith("## Green")
    baselines = Path("cases/baselines/sim.json")
    before = json.loads(baselines.read_text())
    assert main(["accept", "cases"]) == 0
    assert holds(json.loads(baselines.read_text()), before)


def test_a_red_test_gets_its_address_from_its_rerun_command():
    (part,) = Path("results/runs/night").glob("*.jsonl")
    part.write_text(part.read_text().replace('"verdict":"passed"', '"verdict":"failed"'))
    (run,) = load_runs(Path("results"))
    assert [result.address for result in run.results] == ["cases/large", "cases/small"]


@pytest.mark.tensorflow
def test_the_cases_pass_against_their_baseline():
    assert main(["run", "cases", "--device=sim", "--", "-n0"]) == 0
    old, new = ({each.name: each for each in run.results} for run in load_runs(Path("results")))
    assert new["small:fits@current"].comparison == "same"
    for name, result in old.items():
        for key in ("workload_hash", "expectation", "baseline"):
            assert getattr(new[name], key) == getattr(result, key)
