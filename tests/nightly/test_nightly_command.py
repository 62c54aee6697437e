"""`repro nightly` on a stand-in card. `reported` needs a card of 4 GiB, `smaller` one of 2."""

import os
import signal

import pytest
from msgspec.structs import replace

from repro.cli import coverage_checks
from repro.results import Result, Run
from tests.plugin.scripted import until


@pytest.fixture(autouse=True)
def two_sizes(project):
    project.edit('args = ["large"]', 'args = ["large"]\ncap = "3 GiB"')


def start(project, *arguments):
    return project.spawn("-m", "repro", "nightly", "memory", *arguments, "--", "-pscripted", "-n0")


def nightly(project, *arguments):
    process = start(project, *arguments)
    out, _ = process.communicate(timeout=120)
    print(out)
    run = project.runs()[-1]
    assert run.status == process.returncode
    return run.status, {f"{each.variant} {each.device}": each.verdict for each in run.results}, out


def test_a_new_skip_is_an_error_until_it_is_accepted(project, cards):
    cards(4096)
    assert nightly(project)[:2] == (0, {"reported gpu": "passed", "smaller gpu": "passed"})
    cards(2048)
    on_sim = {"smaller gpu": "passed", "reported sim": "passed"}
    status, verdicts, out = nightly(project)
    assert (status, verdicts) == (3, on_sim | {"reported gpu": "error"})
    assert "it newly skips on gpu" in out
    assert nightly(project, "--accept-skips")[:2] == (0, on_sim | {"reported gpu": "skipped"})
    assert nightly(project)[0] == 0


def test_a_variant_that_ran_on_neither_device(project, cards):
    cards(4096)
    project.edit('cap = "3 GiB"', 'host_memory = "1000 TiB"')
    status, verdicts, out = nightly(project, "--accept-skips")
    assert (status, verdicts["reported gpu"], verdicts["smaller gpu"]) == (3, "error", "passed")
    assert "it ran on neither gpu nor sim" in out


@pytest.mark.parametrize(
    ("sizes", "arguments", "reason"),
    [
        ([], ["--both"], "no usable GPU"),
        ([1024], [], "no test at all ran on the card"),
        ([4096], ["--tf=nightly"], "could not list the versions of tf-nightly"),
    ],
)
def test_a_night_without_the_card_is_stored_and_not_green(project, cards, sizes, arguments, reason):
    cards(*sizes)
    status, _, out = nightly(project, *arguments)
    assert (status, reason in out) == (3, True)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interruption_after_the_card_is_done(project, cards, reservations, sent, status):
    cards(2048)
    project.workload("if job.device == 'sim': (here / 'inside').touch(); until(lambda: False)")
    process = start(project)
    until((project.case / "inside").exists)
    os.killpg(process.pid, sent)
    assert process.wait(60) == status
    (run,) = project.runs()
    assert ([each.verdict for each in run.results], run.green) == (["skipped", "passed"], False)
    project.workload("")
    assert nightly(project)[0] == 0
    assert not list(reservations.glob("*/*-*"))


def test_an_unknown_case_stores_nothing(project):
    assert project.repro("nightly", "absent").status == 2
    assert not project.runs()


@pytest.mark.parametrize(
    ("newest_first", "is_new"),
    [([], False), (["error", "failed"], True), (["error", "skipped", "passed"], False)],
)
def test_earlier_errors_neither_hide_nor_make_a_new_skip(newest_first, is_new):
    test = {"case": "c", "variant": "v", "environment": "current", "outcome": "unknown"}
    skip = Result(**test, device="gpu", verdict="skipped")
    runs = [
        Run(id="r", folder=None, started=None, host="", results=(replace(skip, verdict=each),))
        for each in newest_first
    ]
    assert bool(list(coverage_checks.find_new_skips([skip], runs))) == is_new
