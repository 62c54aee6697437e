"""The main job, on the simulator, and what must hold of every bundled case."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from repro.measuring.devices.gpu import CONTEXT_BYTES
from repro.sizes import MIB
from repro.suite import selection
from repro.suite.case import Case, Trial

CASES = selection.select_cases([])
# cuDNN sizes a mandatory workspace in these tests, so arithmetic gives no bound for a real card.
BOUNDED_ONLY_ON_SIM = {
    "everyday:convolution@current",
    "everyday:lstm@current",
    "keras_predict_loop:on_batch@current",
    "keras_predict_outputs:on_batch@current",
    "keras_train_on_batch:fit@current",
    "keras_train_on_batch:fit@reported",
}


def expand_since_tables(case: Case) -> list[Trial]:
    """Return each trial of `case`, and a copy of it for each of its `since` tables."""
    later = [
        trial.apply_overrides(str(table.first)) for trial in case.trials for table in trial.since
    ]
    return [*case.trials, *later]


def find_unbounded_tests(case: Case, device: str) -> set[str]:
    """Return the remedies and guards that have no `peak` or `required` budget on `device`."""
    return {
        trial.name
        for trial in expand_since_tables(case)
        if trial.role in ("remedy", "guard")
        and not (trial.expectation(device).budget or trial.expectation(device).required)
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_is_whole_and_runs_on_an_8_gb_card_and_a_16_gb_host(case):
    fitting = [
        trial
        for trial in selection.list_trials(case, "current")
        if trial.cap_bytes + CONTEXT_BYTES <= 7800 * MIB
    ]
    roles = {trial.role for trial in fitting}
    assert roles >= {"reported", "remedy"} or roles == {"guard"}
    assert all(trial.host_memory_bytes <= 14 * 10**9 for trial in case.trials)
    assert all(trial.cost for trial in case.trials if trial.role == "remedy")
    assert f"cases/{case.name}" in (Path(__file__).parents[2] / "README.md").read_text()
    assert (case.folder / "README.md").is_file()


@pytest.mark.tensorflow
def test_the_tensor2tensor_report_is_reproduced_and_remedied(tmp_path):
    chosen = ["t2t_imdb_eval:reported", "t2t_imdb_eval:truncate"]
    command = [sys.executable, "-m", "repro", "run", *chosen, "--device=sim", "--json"]
    ended = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE)
    results = {(r["variant"], r["environment"]): r for r in json.loads(ended.stdout)["results"]}
    assert (ended.returncode, [r["verdict"] for r in results.values()]) == (0, ["passed"] * 4)
    found = results["reported", "reported"]["diagnosis"]
    assert (found["shape"], found["requested_bytes"]) == ([221888, 3467], 3_077_142_784)
    assert found["in_use_bytes"] == pytest.approx(6_348_168_448, rel=0.02)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_remedy_and_guard_has_a_peak_or_required_budget(case):
    assert find_unbounded_tests(case, "sim") == set()
    assert find_unbounded_tests(case, "gpu") == BOUNDED_ONLY_ON_SIM & {t.name for t in case.trials}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_budget_can_fail(case):
    budgets = [
        (trial, budget)
        for trial in expand_since_tables(case)
        for expect in (trial.expect, trial.expect_on_sim)
        for budget in (expect.budget, expect.required, expect.need)
        if budget
    ]
    assert budgets
    assert [trial.name for trial, budget in budgets if budget.bytes >= trial.cap_bytes] == []


@pytest.mark.tensorflow
def test_an_installed_case_has_the_source_lines_of_its_holders(tmp_path):
    package = shutil.copytree(selection.PACKAGE, tmp_path / "site-packages" / "repro")
    shutil.copytree(selection.BUNDLED, package / "cases")
    test = "virtual_limit_odd_mib:round_down@current"
    command = [sys.executable, "-m", "repro", "run", test, "--device=sim", "--json"]
    variables = os.environ | {"PYTHONPATH": str(package.parent)}
    ended = subprocess.run(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE)
    (result,) = json.loads(ended.stdout)["results"]
    (trial,) = selection.select_cases([test])[0].trials
    assert result["holders"][0]["source"].startswith(f"{trial.workload.name}:")
