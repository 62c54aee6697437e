import json
from pathlib import Path

import pytest
import scripted

from repro.measuring.cards import find_card
from repro.suite import runner
from repro.suite.case import load_case


@pytest.fixture
def new(project, monkeypatch):
    monkeypatch.setattr(runner, "measure_job", scripted.measure)
    monkeypatch.setattr("repro.cli.commands.new.measure_job", scripted.measure)
    return lambda *arguments: project.repro(
        "new", "memory/batch/train.py", "--device=sim", *arguments
    )


@pytest.mark.parametrize(
    ("workload", "size", "role", "regression"),
    [
        ("", "large", "reported", "outcome, diagnosis = 'fits', None"),
        ("", "small", "remedy", "work = {'steps': 1}"),
        ("work = {}\n", "small", "reported", "peak_bytes = 111 * MIB"),
    ],
)
def test_a_new_case_passes_until_the_script_changes(project, new, workload, size, role, regression):
    project.workload(workload)
    awkward = 'a "b" \\ \n\x7f é 🙂'
    assert new("--cap=512MiB", "--", size, awkward).status == 0
    (trial,) = load_case(project.root / "cases" / "train").trials
    assert (trial.role, trial.args, trial.directory) == (role, (size, awkward), project.root)
    run = ("run", "cases/train", "--device=sim")
    assert project.repro(*run).status == 0
    project.workload(workload + regression)
    assert project.repro(*run).status == 1


@pytest.mark.parametrize("card", ["Tesla V100-SXM2-32GB", "7,5 GiB, 8.6", "card.json"])
def test_a_new_case_keeps_its_card(project, new, card):
    record = {"name": "T4", "memory_bytes": 2**33, "capability": [9, 0], "multiprocessors": 8}
    (project.root / "card.json").write_text(json.dumps({"format": 1, "card": record}))
    assert new("--cap=1GiB", "--card", card).status == 0
    (trial,) = load_case(project.root / "cases" / "train").trials
    assert trial.card == find_card(card, project.root)


def test_a_requirements_file_becomes_the_environment(project, new):
    (project.root / "requirements.txt").write_text("tensorflow==2.4.1\nnumpy<2  # why\n")
    assert new("--cap=1GiB", "--tf=2.15.1", "--with=requirements.txt", "--timeout=60").status == 0
    (trial,) = load_case(project.root / "cases" / "train").trials
    assert (trial.tensorflow, trial.packages, trial.timeout_seconds) == ("2.15.1", ("numpy<2",), 60)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give --cap"),
        (["--cap=8"], 2, "give a unit"),
        (["--cap=1GiB", "--name=../x"], 2, "cannot be a name"),
        (["--cap=1GiB", "--name=batch", "--into=memory"], 2, "exists already"),
        (["--cap=1GiB", "--with=not a package"], 2, "not a package"),
        (["--cap=1GiB", "--tf=reported"], 2, "give a version"),
        (["--log=memory/batch/case.toml"], 2, "no failure that a cap can reproduce"),
        (["--cap=1GiB"], 3, "NameError"),
    ],
)
def test_a_refusal_leaves_nothing(project, new, arguments, status, message):
    project.workload("outcome, reason = 'crashed', 'NameError'")
    ended = new(*arguments)
    assert (ended.status, message in ended.err) == (status, True)
    assert not list(project.root.glob("cases/*"))
    assert (project.case / "case.toml").exists()


@pytest.mark.tensorflow
def test_only_values_on_the_allowlist_go_into_the_case_and_its_results(project, monkeypatch):
    stored = {"BATCH": "4", "TF_CUDNN_WORKSPACE_LIMIT_IN_MB": "64", "SEED": "1"}
    secrets = dict.fromkeys(["GITHUB_PAT", "TF_API_TOKEN", "TF_UNREAD_PASSWORD"], "hush")
    for name, value in (stored | secrets | {"MY_WIDTH": "25", "UNREAD": "1"}).items():
        monkeypatch.setenv(name, value)
    (project.root / "train.py").write_text(
        "import os, tensorflow as tf\n"
        "os.environ['GITHUB_PAT'], os.environ['TF_API_TOKEN'], os.getenv('HOME')\n"
        "tf.ones([int(os.getenv('BATCH', 1)), int(os.getenv('my_width'.upper(), 1)), 2**18])\n"
    )
    project.repro("new", "train.py", "--device=sim", "--cap=1GiB", "--variable=SEED")
    (trial,) = load_case(project.root / "cases" / "train").trials
    assert stored.items() <= trial.variables.items()
    assert not trial.variables.keys() & {"UNREAD", "HOME"}
    assert {"GITHUB_PAT", "MY_WIDTH", "TF_API_TOKEN"} <= set(trial.inherited_variables)
    assert trial.expect.budget.arithmetic == "101 MiB"
    assert project.repro("run", "cases", "--device=sim").status == 0
    assert project.runs()[0].results[0].setup.variables["TF_API_TOKEN"] is None
    files = filter(Path.is_file, project.root.rglob("*"))
    assert [file for file in files if b"hush" in file.read_bytes()] == []
    monkeypatch.delenv("MY_WIDTH")
    assert project.repro("run", "cases", "--device=sim").status == 3


def test_no_case_exists_until_it_is_measured(project, new):
    project.workload("assert not (here.parents[1] / 'cases').exists()")
    assert new("--cap=1GiB").status == 0
    assert [path.name for path in (project.root / "cases").iterdir()] == ["train"]


def test_network_is_stored_and_reaches_the_job(project, new):
    project.workload("assert job.network")
    assert new("--cap=1GiB", "--network").status == 0
    assert load_case(project.root / "cases" / "train").trials[0].network


def test_a_new_case_does_not_name_which_of_many_like_tensors_was_last(project, new):
    project.workload("""
        from repro.logs import Diagnosis
        last = (2 if (here / "ran").exists() else 1) * MIB
        (here / "ran").touch()
        pool = {"fatal": True, "limit_bytes": 512 * MIB, "chunks": {256: 900, 8 * MIB: 60}}
        outcome, diagnosis = "oom", Diagnosis(cause="capacity", requested_bytes=last, **pool)
    """)
    assert new("--cap=512MiB").status == 0
    assert project.repro("run", "cases/train", "--device=sim").status == 0
