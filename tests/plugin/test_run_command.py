import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from repro import environments


def test_a_green_run(project):
    ended = project.run()
    assert ended.status == 0
    row = rf"smaller \(remedy\) +{environments.CURRENT} +sim +fits +100.00 MiB +512.00 MiB +passed"
    assert re.search(row, ended.out)
    assert "0 ran on a GPU, 2 simulated, 0 skipped." in ended.out
    assert "No baseline on sim for 1" in ended.out
    (run,) = project.runs()
    assert run.green
    assert (run.folder / run.results[0].log).read_text().startswith("log of ('large',)")


def test_json_is_alone_on_standard_output(project):
    result = project.run("--json", "-v").results["reported"]
    keys = ("case", "role", "environment", "verdict", "outcome", "device", "reserved_bytes")
    wanted = ["batch", "reported", "current", "passed", "oom", "sim", None]
    assert [result[key] for key in keys] == wanted


def test_a_failure_says_what_where_and_how_to_rerun(project):
    project.workload("peak_bytes = 130 * MIB")
    ended = project.run()
    assert ended.status == 1
    assert "130.00 MiB (136,314,880 bytes) is over the budget of 121.00 MiB" in ended.out
    assert (project.root / re.search(r"log: +(\S+)", ended.out)[1]).is_file()
    rerun = shlex.split(re.search(r"rerun: repro (.*)", ended.out)[1])
    again = project.repro(*rerun, "--json", "--", "-p", "scripted")
    assert (again.status, list(again.results)) == (1, ["smaller"])


@pytest.mark.parametrize(
    ("workload", "status", "verdicts"),
    [
        ("if 'large' in job.args: outcome = 'crashed'", 3, ["error", "passed"]),
        ("if 'large' in job.args: raise KeyError('a bug')", 3, ["error", "passed"]),
        ("if 'large' in job.args: raise ReproError('no Python')", 3, ["error", "passed"]),
        ("if 'large' in job.args: raise UnsupportedError('too old')", 0, ["skipped", "passed"]),
        ("raise UnsupportedError('too old')", 3, ["skipped", "skipped"]),
        ("work = {}\nif 'large' in job.args: outcome = 'timeout'", 1, ["error", "failed"]),
    ],
)
def test_the_status_comes_from_the_verdicts(project, workload, status, verdicts):
    project.workload(f"from repro.errors import *\n{workload}")
    ended = project.run("--json")
    assert (ended.status, [each["verdict"] for each in ended.results.values()]) == (
        status,
        verdicts,
    )
    assert project.runs()[0].status == status


@pytest.mark.parametrize("options", [[], ["--json", "-rA"]])
def test_a_workloads_words_are_no_commands_to_a_ci_runner(project, options):
    project.workload(
        "outcome, reason = 'crashed', 'E\\n::error::a\\n  ::stop-commands::b ##[error]c'"
    )
    ended = project.run(*options)
    assert "error::a" in ended.out + ended.err
    assert not re.search(r"(?m)^\s*::|##\[", ended.out + ended.err)


def test_nothing_ran_is_no_pass(project):
    ended = project.run("-k", "nothing_of_that_name")
    assert (ended.status, ended.err) == (3, "repro: nothing ran: no test was selected\n")


def test_cpu_gives_no_verdict(project):
    ended = project.run("--device=cpu")
    assert ended.status == 3
    assert "says nothing about GPU memory" in ended.out


def test_bad_input_is_one_message_and_stores_nothing(project):
    assert project.run("--no-such-option").status == 2
    project.edit('"512 MiB"', '"lots"')
    ended = project.run()
    assert (ended.status, ended.out, ended.err.count("\n")) == (2, "", 1)
    assert "case.toml: cap: 'lots'" in ended.err
    assert not (project.root / "results").exists()


def test_the_callers_pytest_configuration_is_ignored(project, monkeypatch):
    (project.root / "pytest.ini").write_text("[pytest]\naddopts = -k nothing\n")
    for folder in (project.root, project.case):
        (folder / "conftest.py").write_text("raise SystemExit(9)")
    (project.case / "test_other.py").write_text("def test(): assert False")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    monkeypatch.setenv("PYTEST_PLUGINS", "no_such_plugin")
    ended = project.run("--json")
    assert (ended.status, len(ended.results)) == (0, 2)


def test_junit_has_the_figures_and_tells_errors_from_failures(project):
    project.workload("peak_bytes = 130 * MIB\nif 'large' in job.args: outcome = 'crashed'")
    project.run("--junitxml=junit.xml")
    reported, smaller = ElementTree.parse("junit.xml").iter("testcase")
    assert "rerun: repro run" in reported.find("error").text
    assert "over the budget" in smaller.find("failure").text
    figures = {each.get("name"): each.get("value") for each in smaller.iter("property")}
    assert (figures["peak_bytes"], figures["device"]) == (str(130 * 2**20), "sim")


def test_shards_merge_by_copying_and_a_missing_one_is_noticed(project):
    assert project.run("--shard=1/2", "--run-id=night").status == 0
    (half,) = project.runs()
    assert (half.green, half.missing) == (False, ("shard 2/2",))
    assert project.run("--shard=2/2", "--run-id=night", "--results=elsewhere").status == 0
    shutil.copytree("elsewhere", "results", dirs_exist_ok=True)
    (whole,) = project.runs()
    assert whole.green
    assert sorted(result.variant for result in whole.results) == ["reported", "smaller"]
    assert all((whole.folder / result.log).is_file() for result in whole.results)


@pytest.mark.parametrize("option", ["--shard=0/2", "--shard=3/2", "--run-id=../up", "--wait=nan"])
def test_bad_options(project, option):
    with pytest.raises(SystemExit, match="2"):
        project.run(option)


def test_the_controller_resolves_latest_once_for_all_workers(project, monkeypatch):
    answers = iter(["9.1.0", "9.2.0"])
    monkeypatch.setattr(environments, "resolve_version", lambda version: next(answers))
    results = project.run("--tf=latest", "--json", workers=2).results.values()
    assert [(r["environment"], r["tensorflow"]) for r in results] == [("latest", "9.1.0")] * 2
    assert all("--tf 9.1.0" in result["rerun"] for result in results)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(("age_days", "status"), [(1, 0), (36, 3)])
def test_an_old_nightly_is_not_green(project, monkeypatch, workers, age_days, status):
    built = datetime.now(UTC) - timedelta(days=age_days)
    monkeypatch.setattr(environments, "resolve_version", lambda _: f"9.1.0.dev{built:%Y%m%d}")
    monkeypatch.setattr(environments.releases, "get_last_listing", lambda _: None, raising=False)
    ended = project.run("--tf=nightly", "--json", workers=workers)
    assert ended.status == status
    assert [len(result["reasons"]) for result in ended.results.values()] == [bool(status)] * 2


def test_the_longest_goes_first(project):
    project.workload("seconds = 9.0 if 'small' in job.args else 1.0")
    project.run()
    project.run(workers=1)
    orders = [[result.variant for result in run.results] for run in project.runs()]
    assert orders == [["reported", "smaller"], ["smaller", "reported"]]
