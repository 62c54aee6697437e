"""Variants that take more than one measurement, and budgets that cannot fail."""

import pytest

# The failure shows in the third process.
INTERMITTENT = """
    with open(here / job.args[0], "a") as runs:
        runs.write("x")
    if "large" in job.args and len((here / "large").read_text()) < 3:
        outcome, diagnosis = "fits", None
"""
MYTH = """
[variants.reshaped]
role = "myth"
args = ["reshaped"]
same_peak_as = "smaller"
expect = { outcome = "fits" }
"""


@pytest.mark.parametrize(("allowed", "verdict", "took"), [(2, "failed", 2), (5, "passed", 3)])
def test_an_intermittent_failure_gets_its_attempts(project, allowed, verdict, took):
    project.edit('args = ["large"]', f'args = ["large"]\nattempts = {allowed}')
    project.workload(INTERMITTENT)
    assert f"{took} attempts" in project.run().out
    results = project.runs()[0].results
    assert [(each.verdict, each.attempts) for each in results] == [(verdict, took), ("passed", 1)]


def test_a_crash_is_not_tried_again(project):
    project.edit('args = ["large"]', 'args = ["large"]\nattempts = 5')
    project.workload("outcome = 'crashed'")
    result = project.run("--json").results["reported"]
    assert (result["verdict"], result["attempts"]) == ("error", 1)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("attempts = 2", "a remedy must work every time"),
        ("attempts = 0", "attempts: expected `int` >= 1"),
        ('same_peak_as = "smaller"', "must name another variant"),
        ('same_peak_as = "reported"', 'both must expect outcome = "fits"'),
    ],
)
def test_what_a_remedy_cannot_ask_for(project, added, message):
    project.edit('args = ["small"]', f'args = ["small"]\n{added}')
    ended = project.run()
    assert (ended.status, message in ended.err) == (2, True)


@pytest.mark.parametrize(
    ("workload", "verdict"),
    [
        ("peak_bytes = (104 if 'reshaped' in job.args else 100) * MIB", "passed"),
        ("peak_bytes = (90 if 'reshaped' in job.args else 100) * MIB", "failed"),
        ("peak_bytes = (100 if 'reshaped' in job.args else 90) * MIB", "failed"),
        ("outcome = 'fits' if 'reshaped' in job.args else 'oom'", "error"),
    ],
)
def test_a_myth_is_held_to_the_peak_of_its_control(project, workload, verdict):
    project.edit("[variants.smaller]", MYTH + "[variants.smaller]")
    project.workload(workload)
    assert project.run("--json", only=":reshaped").results["reshaped"]["verdict"] == verdict


def test_a_budget_that_cannot_fail_is_pointed_out(project):
    project.edit('"110 MiB"', '"500 MiB"')
    assert "550.00 MiB cannot fail in a pool of 512.00 MiB" in project.run().out
    assert "cannot fail" in project.repro("list", "memory").err
    project.edit('"500 MiB"', '"500 MiB", margin_percent = 1')
    project.workload("peak_bytes = 506 * MIB")
    ended = project.run()
    assert (ended.status, "cannot fail" in ended.out) == (1, False)
    assert "which is 500 MiB and 1%" in ended.out
