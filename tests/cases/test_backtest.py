"""The back-test gives credit only for a step that is firm, in time, and of the right variant."""

import pytest
from msgspec.structs import replace

from benchmarks.backtest import history, regressions, tables
from repro.reporters.releases import Step
from repro.results import Result
from repro.results.store import RunWriter
from repro.sizes import MIB

RELEASES = ["2.3", "2.4", "2.5", "2.6"]


def result(variant, release, mib):
    return Result(
        case="everyday",
        variant=variant,
        environment=release,
        tensorflow=f"{release}.0",
        device="sim",
        outcome="fits",
        needed_bytes=mib * MIB,
        verdict="passed",
    )


def test_a_step_that_a_second_run_does_not_bear_out_is_thread_order(monkeypatch, tmp_path):
    def results(variants, release, folder):
        grown = ["adam"] if folder.name == "again" else ["adam", "lstm"]
        return [result(v, release, 100 + 50 * (v in grown and release >= "2.5")) for v in variants]

    monkeypatch.setattr(history, "_results", results)
    found = history.steps(RELEASES, tmp_path)
    names = [[step.after.name for step in steps] for steps in found]
    assert names == [["everyday:adam@2.5"], ["everyday:lstm@2.5"]]


@pytest.mark.parametrize("others", [[], ["xla_on"]])
def test_an_unfinished_run_is_named_and_then_resumed(monkeypatch, tmp_path, others):
    ends_after, asked = iter([["adam", *others], ["lstm"]]), []

    def run(command, check):
        asked.append([word for word in command if str(word).startswith("everyday:")])
        writer = RunWriter(tmp_path, run_id="2.5")
        for variant in next(ends_after):
            writer.add(result(variant, "2.5", 100))
        writer.close()

    monkeypatch.setattr(history.subprocess, "run", run)
    with pytest.raises(SystemExit, match=r"the run on 2\.5 did not finish"):
        history._results(["lstm", "adam"], "2.5", tmp_path)
    found = history._results(["lstm", "adam"], "2.5", tmp_path)
    assert [each.variant for each in found] == ["lstm", "adam"]
    assert asked == [["everyday:lstm", "everyday:adam"], ["everyday:lstm"]]


@pytest.mark.parametrize(
    ("changes", "grown_mib", "score"),
    [
        ({}, 150, "**1 of those 1**"),
        ({}, 50, "**0 of those 1**"),
        ({"bad": "2.6"}, 150, "**0 of those 1**"),
        ({"bad": "2.6", "steps_at": "2.5"}, 150, "**1 of those 1**"),
        ({"caught_by": (), "caught_later_by": ("adam",)}, 150, "**0 of those 1**"),
        ({"why_not": "It is about the host."}, 150, "**0 of those 0**"),
    ],
)
def test_the_score(changes, grown_mib, score):
    listed = regressions.Regression("r", "url", "title", "2.4", "2.5", caught_by=("adam",))
    sides = [result("own", "2.4", 10), result("own", "2.5", 20)]
    step = Step(result("adam", "2.4", 100), result("adam", "2.5", grown_mib))
    tried = tables.Tried(replace(listed, **changes), sides)
    assert score in tables.sections([tried], [step], [])["score"]


def test_every_listed_regression_has_a_program_or_a_reason():
    listed = regressions.load()
    assert len(listed) >= 12
    for each in listed:
        assert each.why_not or each.caught_by or each.missed
        assert each.why_not or (regressions.FOLDER / "workloads" / each.workload).is_file()
