import json
import shutil

import pytest

from repro.suite import selection


@pytest.fixture
def accepted(project):
    assert project.run().status == 0
    assert not (project.root / "memory" / "baselines").exists()
    assert project.repro("accept", "memory").status == 0
    return project.root / "memory" / "baselines" / "sim.json"


def test_growth_inside_the_budget_is_red_until_accepted(project, accepted):
    before = accepted.read_bytes()
    project.workload("peak_bytes = 110 * MIB")
    status, result = project.run_remedy()
    assert (status, result["comparison"], result["first_peak_bytes"]) == (1, "grew", 110 * 2**20)
    assert "grew by 10.0%, from 100.00 MiB" in result["reasons"][0]
    assert accepted.read_bytes() == before
    assert "110.00 MiB within 5% (was 100.00 MiB)" in project.repro("accept", "memory").out
    assert project.run_remedy()[0] == 0


def test_growth_that_a_rerun_alone_does_not_confirm(project, accepted):
    project.workload("""
        import json, os, pathlib
        (claim,) = pathlib.Path(os.environ["REPRO_RESERVATIONS_DIR"]).glob("*/*.json")
        peak_bytes = (101 if json.loads(claim.read_text())["alone"] else 110) * MIB
    """)
    status, result = project.run_remedy()
    assert (status, result["comparison"]) == (0, "unconfirmed")
    assert (result["first_peak_bytes"], result["peak_bytes"]) == (110 * 2**20, 101 * 2**20)


def test_an_improvement_is_shown(project, accepted):
    project.workload("peak_bytes = 80 * MIB")
    ended = project.run()
    assert ended.status == 0
    assert "passed, improved 20.0%" in ended.out


def test_a_broken_budget_cannot_be_accepted(project, accepted):
    before = accepted.read_bytes()
    project.workload("peak_bytes = 200 * MIB")
    project.run()
    assert project.repro("accept", "memory").status == 3
    assert accepted.read_bytes() == before


def test_the_tolerance_follows_the_spread_of_repeated_runs(project):
    project.workload("peak_bytes = int((here / 'peak').read_text()) * MIB")
    for peak in ("97", "101", "100"):
        (project.case / "peak").write_text(peak)
        project.run()
    assert "100.00 MiB within 8% (new)" in project.repro("accept", "memory").out


def test_the_stored_baseline_counts_where_its_runs_are_gone(project):
    project.workload("peak_bytes = int((here / 'peak').read_text()) * MIB")
    for peak in ("104", "96"):
        (project.case / "peak").write_text(peak)
        project.run()
        said = project.repro("accept", "memory").out
        shutil.rmtree(project.root / "results")
    assert "96.00 MiB within 10% (was 104.00 MiB)" in said


def test_a_wide_tolerance_that_was_stored_is_bounded(project, accepted):
    accepted.write_text(accepted.read_text().replace('percent": 5', 'percent": 200'))
    project.workload("peak_bytes = 111 * MIB")
    status, result = project.run_remedy()
    assert (status, result["baseline"]["tolerance_percent"]) == (1, 200)
    assert "the tolerance is 10%" in result["reasons"][0]


@pytest.mark.parametrize("name", ["sim.json", "SIM.json"])
def test_a_device_may_be_spelled_in_capitals(project, accepted, name):
    file = accepted.rename(accepted.with_name(name))
    file.write_text(file.read_text().replace('"sim"', '"SIM"'))
    project.workload("peak_bytes = 110 * MIB")
    assert project.run_remedy()[1]["comparison"] == "grew"
    assert project.repro("accept", "memory").status == 0
    assert (list(file.parent.iterdir()), project.run_remedy()[0]) == ([file], 0)


def test_newer_releases_are_held_to_the_baseline_of_current(project, accepted):
    project.workload("peak_bytes = 110 * MIB")
    assert project.run_remedy("--tf=9.0.0")[1]["comparison"] == "grew"
    assert project.run_remedy("--tf=2.4.1")[1]["comparison"] == "no_baseline"


def test_a_simulated_figure_is_never_a_baseline_for_a_card(project, accepted):
    project.workload("device = 'gpu'\npeak_bytes = 110 * MIB")
    assert project.run_remedy()[1]["comparison"] == "no_baseline"
    shutil.copy(accepted, accepted.with_name("gpu-test-card.json"))
    ended = project.run()
    assert ended.status == 2
    assert "holds figures from sim" in ended.err


def test_a_damaged_baseline_stops_the_run(project, accepted):
    accepted.write_bytes(accepted.read_bytes()[:40])
    ended = project.run()
    assert ended.status == 2
    assert "sim.json" in ended.err


def test_an_installation_is_read_and_never_written(project, accepted, monkeypatch):
    package = project.root / "site-packages" / "repro"
    shutil.copytree(project.case, package / "cases" / "batch")
    shutil.copytree(accepted.parent, package / "baselines")
    for name, value in {
        "PACKAGE": package,
        "BUNDLED": package / "cases",
        "INSTALLED": True,
    }.items():
        monkeypatch.setattr(selection, name, value)
    (package / "cases" / "batch" / "train.py").write_text("peak_bytes = 110 * MIB")
    before = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
    run = ("run", "batch:smaller", "--device=sim", "--", "-p", "scripted")
    assert project.repro(*run).status == 1
    assert project.repro("accept").status == 0
    assert project.repro(*run).status == 0
    assert {path: path.stat().st_mtime_ns for path in package.rglob("*")} == before


TRACED = "needed_bytes = required_bytes = 90 * MIB\noutside_pool_bytes = 0\n"
SEQUENCE = """
counter = here / "count"
counter.write_text(counter.read_text() + "." if counter.exists() else "")
exec({!r}[len(counter.read_text())])
"""
GROWS, STEADY = "needed_bytes = 99 * MIB", "pass"
CRASHES, RUNS_OUT = "outcome, reason = 'crashed', 'SIGSEGV'", "outcome = 'oom'"


@pytest.fixture
def traced(project):
    project.workload(TRACED)
    assert project.run().status == project.repro("accept", "memory").status == 0
    return project.root / "memory" / "baselines" / "sim.json"


@pytest.mark.parametrize(
    ("change", "comparison"),
    [
        ("required_bytes = 99 * MIB", "grew"),
        ("leak_bytes_per_step = 4096", "grew"),
        ("outside_pool_bytes = 512 * MIB", "grew"),
        ("outside_pool_bytes = 2 * MIB", "same"),
        ("outside_pool_bytes = None", "same"),
        ("peak_bytes = 118 * MIB", "same"),
    ],
)
def test_every_guarded_figure_is_judged_over_a_steady_need(project, traced, change, comparison):
    project.workload(TRACED + change)
    status, result = project.run_remedy()
    assert (status, result["comparison"]) == (int(comparison == "grew"), comparison)
    assert project.repro("report").status == project.repro("accept", "memory").status == 0
    assert project.run_remedy()[0] == 0


@pytest.mark.parametrize(("required_mib", "comparison"), [(104, "same"), (106, "grew")])
def test_the_peak_of_an_old_baseline_bounds_the_required_bytes(
    project, traced, required_mib, comparison
):
    stored = json.loads(traced.read_text())
    for key in ("required_bytes", "leak_bytes_per_step", "outside_pool_bytes"):
        del stored["baselines"]["batch:smaller@current"][key]
    traced.write_text(json.dumps(stored))
    project.workload(f"{TRACED}required_bytes = {required_mib} * MIB\nleak_bytes_per_step = 1")
    assert project.run_remedy()[1]["comparison"] == comparison


@pytest.mark.parametrize(
    ("runs", "verdict", "comparison"),
    [
        ([GROWS, GROWS, STEADY, GROWS], "failed", "grew"),
        ([GROWS, STEADY, GROWS, STEADY, GROWS], "failed", "grew"),
        ([GROWS, STEADY, GROWS, STEADY, STEADY], "passed", "unconfirmed"),
        ([GROWS, CRASHES], "failed", "grew"),
        ([GROWS, "raise OSError('no space')"], "failed", "grew"),
        ([GROWS, STEADY, RUNS_OUT], "failed", None),
        ([GROWS, STEADY, STEADY, CRASHES], "error", None),
    ],
)
def test_growth_is_decided_on_every_sample(project, traced, runs, verdict, comparison):
    project.workload(TRACED + SEQUENCE.format(runs))
    result = project.run_remedy()[1]
    assert (result["verdict"], result["comparison"]) == (verdict, comparison)
    grew = [sample["needed_bytes"] == 99 * 2**20 for sample in result["samples"]]
    assert grew == [run == GROWS for run in runs]


def test_a_case_of_the_same_name_does_not_get_these_figures(project):
    project.run()
    other = shutil.copytree(project.case, project.root / "other" / "batch")
    assert project.repro("accept", "other").status == 2
    (other / "train.py").write_text("another_program = True")
    shutil.rmtree(project.case)  # As for a run from another machine.
    assert project.repro("accept", "other").status == 2
    assert not (other.parent / "baselines").exists()


def test_a_damaged_run_is_not_accepted(project):
    project.run()
    (part,) = project.root.glob("results/runs/*/*.jsonl")
    part.write_text(part.read_text().replace('"variant":"reported"', '"variant":'))
    assert project.repro("accept", "memory").status == 2
    assert not (project.root / "memory" / "baselines").exists()


def test_a_linked_baseline_is_updated_in_its_target(project, accepted):
    target = accepted.rename(project.root / "shared.json")
    target.chmod(0o660)
    accepted.symlink_to(target)
    project.workload("peak_bytes = 110 * MIB")
    project.run()
    assert project.repro("accept", "memory").status == 0
    (baseline,) = json.loads(target.read_text())["baselines"].values()
    assert (accepted.is_symlink(), baseline["peak_bytes"]) == (True, 110 * 2**20)
    assert target.stat().st_mode & 0o777 == 0o660
