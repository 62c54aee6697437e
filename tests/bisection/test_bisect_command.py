"""The command, on a made-up history of releases whose measurements each test dictates."""

import contextlib
import json
import shlex
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from repro.cli import main
from repro.environments import releases
from repro.errors import ReproError
from repro.measuring.measurement import Measurement, Setup
from repro.results import load_runs
from repro.search.bisection import prefetch
from repro.sizes import MIB
from repro.traces.records import Holder

FINALS = [f"2.{minor}.{patch}" for minor in range(4, 8) for patch in range(3)]
PUBLISHED = {"tensorflow": FINALS, "tf-nightly": []}


@pytest.fixture
def world(tmp_path, pretend, capsys):
    world = SimpleNamespace(peak=None, ran=[], built=[], published=dict(PUBLISHED), status=None)
    world.holders = lambda version: ()

    def measure(job, log):
        version = job.environment.tensorflow
        world.ran.append(version)
        peak = world.peak(version)
        log.write_text(f"log of {version}")
        held = world.holders(version)
        return Measurement(
            outcome="fits" if isinstance(peak, int) else peak,
            device=job.device,
            tensorflow=version,
            peak_bytes=peak * MIB if isinstance(peak, int) else None,
            needed_bytes=sum(each.bytes for each in held) or None,
            holders=held,
            setup=Setup(python=job.environment.python, packages={"keras": version[:3]}),
        )

    def provide(recipe, **_):
        world.built.append(recipe.tensorflow)
        return contextlib.nullcontext(SimpleNamespace(site_packages=tmp_path))

    def published(name, max_age=0):
        return [releases.Release(version, None, ("3.7",)) for version in world.published[name]]

    def bisect(*more, target="train.py"):
        span = ["--from", "2.4", "--to", "2.7", "--device", "cpu", "--by", "peak", "--json"]
        world.ran.clear()
        world.status = main(["bisect", target, *span, *more])
        out, world.said = capsys.readouterr()
        return out and json.loads(out)

    pretend(measure, provide, published)
    Path("train.py").write_text("import os, model; open('data.bin'); os.getenv('BATCH')")
    Path("model.py").write_text("width = 1")
    Path("data.bin").write_text("0")
    world.bisect, world.peak = bisect, lambda version: 500 if version >= "2.6" else 10
    return world


def pairs(changes):
    return [(change["before"], change["after"]) for change in changes]


def test_a_regression_is_named_confirmed_and_stored(world):
    found = world.bisect()
    assert (world.status, pairs(found["changes"])) == (0, [("2.5.2", "2.6.0")])
    assert found["changes"][0]["also_changed"] == ["keras 2.5 -> 2.6"]
    assert world.ran[:2] == ["2.4.0", "2.7.2"]
    assert world.ran[-2:] == ["2.5.2", "2.6.0"]
    assert world.built == world.ran[:-2]
    assert "Regression in 2.6.0: peak went from 10.00 MiB on 2.5.2 to 500.00 MiB" in world.said
    (run,) = load_runs(Path("results"))
    assert (run.kind, run.changes[0].after) == ("bisect", "2.6.0")
    assert [each.tensorflow for each in run.results] == [m["tensorflow"] for m in found["tested"]]
    assert (run.folder / run.results[0].log).read_text() == "log of 2.4.0"


def test_the_need_shows_growth_beneath_a_level_peak_and_who_grew(world):
    weights = Holder(bytes=10 * MIB, kind="weights", op="variable", layer="dense/kernel")
    array = Holder(bytes=90 * MIB, kind="input", op="copy from host", source="train.py:9")
    world.peak = lambda version: 500
    world.holders = lambda version: (array, weights) if version >= "2.6" else (weights,)
    assert world.bisect()["changes"] == []
    (change,) = world.bisect("--by", "need")["changes"]
    assert (change["after"], [each["op"] for each in change["holders"]]) == ("2.6.0", [array.op])
    assert "+90.00 MiB  input        copy from host (train.py:9)" in world.said


def test_the_issues_command_gives_the_same_bisection(world, capsys):
    issue = world.bisect("--cap", "1GiB", "--", "--name", "a b; c")["issue"]
    assert "say nothing about GPU memory" in issue
    assert "<th>Peak</th>" in MarkdownIt().enable("table").render(issue)
    world.ran.clear()
    assert main(shlex.split(issue.splitlines()[-1])[1:]) == 0
    assert "Regression in 2.6.0" in capsys.readouterr().out
    assert world.ran == []


def test_a_change_that_was_undone_needs_a_scan(world):
    world.peak = lambda version: "oom" if "2.5.1" <= version < "2.7" else 10
    assert world.bisect("--by", "outcome")["changes"] == []
    assert (world.status, len(world.ran)) == (0, 2)
    assert "No change in outcome" in world.said
    changes = world.bisect("--by", "outcome", "--scan")["changes"]
    assert pairs(changes) == [("2.5.0", "2.5.1"), ("2.6.2", "2.7.0")]
    assert [change["direction"] for change in changes] == ["regression", "fix"]


@pytest.mark.parametrize(("threshold", "count"), [(None, 0), ("5%", 1), ("7MiB", 1), ("8MiB", 0)])
def test_the_threshold_decides_what_is_a_change(world, threshold, count):
    world.peak = lambda version: 108 if version >= "2.6" else 100
    assert len(world.bisect(*(["--threshold", threshold] if threshold else []))["changes"]) == count


def test_a_drift_names_no_culprit_and_is_not_called_flat(world):
    world.peak = lambda version: 100 + 3 * FINALS.index(version)
    assert world.bisect()["changes"] == []
    assert "A drift in peak" in world.said


def test_versions_without_an_answer_widen_the_interval_and_are_tried_again(world):
    def peak(version):
        if version == "2.6.0":
            raise ReproError("could not install")
        return "crashed" if version in ("2.4.0", "2.5.2") else 500 if version >= "2.6" else 10

    world.peak = peak
    (change,) = world.bisect()["changes"]
    assert pairs([change]) == [("2.5.1", "2.6.1")]
    assert change["undecided"] == ["2.5.2", "2.6.0"]
    assert "covers 2.4.1 to 2.7.2 only" in world.said
    world.bisect()
    assert sorted(world.ran) == ["2.4.0", "2.5.2", "2.6.0"]


def test_a_difference_that_does_not_repeat_is_flaky_and_no_change(world):
    world.peak = lambda version: 500 if version >= "2.6" and world.ran.count(version) == 1 else 10
    found = world.bisect()
    assert (world.status, found["changes"], pairs(found["flaky"])) == (3, [], [("2.5.2", "2.6.0")])


@pytest.mark.parametrize(("outcome", "why"), [("crashed", "fewer than two"), ("oom", "--cap")])
def test_without_peaks_there_is_no_answer(world, outcome, why):
    world.peak = lambda _: outcome
    assert why in world.bisect()["conclusion"][0]
    assert world.status == 3


def test_nightlies_and_candidates_narrow_a_change(world):
    world.published["tensorflow"] = [*FINALS[:6], "2.6.0rc0", *FINALS[6:]]
    world.published["tf-nightly"] = [f"2.6.0.dev202106{day}" for day in range(10, 30)]
    world.peak = lambda v: 10 if v < "2.6" or ("dev" in v and v < "2.6.0.dev20210617") else 500
    (change,) = world.bisect()["changes"]
    assert pairs([change, change["narrowed"]]) == [
        ("2.5.2", "2.6.0"),
        ("2.6.0.dev20210616", "2.6.0.dev20210617"),
    ]
    assert world.bisect("--releases-only")["changes"][0]["narrowed"] is None


def test_each_step_says_what_is_left_on_standard_error(world):
    world.bisect()
    steps = [line for line in world.said.splitlines() if line.startswith("Trying")]
    # Twelve releases: two ends, at most four halvings, and two repeats.
    assert steps[0] == "Trying 2.4.0 (about 8 runs to go)"
    assert steps[1].startswith("Trying 2.7.2 (about 7 runs to go, about ")
    assert steps[-1].startswith("Trying 2.6.0 again (1 run to go, about ")


@pytest.mark.parametrize("limit", ["1GiB", "1"])
def test_guesses_need_room_and_a_failed_one_changes_no_answer(world, monkeypatch, limit):
    expected, ran = world.bisect()["conclusion"], list(world.ran)
    guessed = []

    def fail(_, version, unwanted):
        guessed.append(version)
        raise ReproError("could not install")

    monkeypatch.setenv("REPRO_CACHE_LIMIT", limit)
    monkeypatch.setattr(prefetch.Pace, "runs_outlast_builds", lambda _: True)
    monkeypatch.setattr(prefetch.Builder, "_guess", fail)
    assert (world.bisect("--fresh")["conclusion"], world.ran) == (expected, ran)
    # The first halving is at 2.5.2, and the second one is either of these.
    assert guessed[:2] == (["2.4.2", "2.6.2"] if limit == "1GiB" else [])


def test_a_wrong_guess_is_given_up_and_the_right_one_goes_on(monkeypatch):
    events, both = {}, threading.Event()

    def provide(version, unwanted, **_):
        events.setdefault(version, unwanted)
        if len(events) == 2:
            both.set()
        return contextlib.nullcontext()

    monkeypatch.setattr(prefetch, "provide_environment", provide)
    monkeypatch.setattr(prefetch.cache, "has_room", lambda _: True)
    builder = prefetch.Builder(
        lambda v: SimpleNamespace(environment=v, device="cpu"), prefetch.Pace()
    )
    with contextlib.closing(builder):
        builder.guess(["wrong", "right"])
        assert both.wait(120)
        builder.start(["right"])
        assert (events["wrong"].is_set(), events["right"].is_set()) == (True, False)
    assert events["right"].is_set()


def test_an_interrupted_bisection_resumes(world):
    steady = world.peak

    def interrupted(version):
        if len(world.ran) == 4:
            raise KeyboardInterrupt
        return steady(version)

    world.peak = interrupted
    world.bisect()
    assert world.status == 130
    done, world.peak = world.ran[:3], steady
    assert pairs(world.bisect()["changes"]) == [("2.5.2", "2.6.0")]
    assert not set(done) & set(world.ran[:-2])


@pytest.mark.parametrize(
    "change",
    ["train.py", "model.py", "data.bin", "BATCH", "TF_X", "--fresh", "--cap=2GiB", "--with=six"],
)
def test_measurements_are_reused_only_while_the_workload_is_unchanged(world, monkeypatch, change):
    world.bisect()
    monkeypatch.setenv("UNRELATED", "1")
    world.bisect()
    assert world.ran == []
    if Path(change).exists():
        Path(change).write_text(Path(change).read_text() + "\n1")
    elif change.isupper():
        monkeypatch.setenv(change, "1")
    world.bisect(*[change] * change.startswith("--"))
    assert "2.4.0" in world.ran


@pytest.mark.parametrize("changed", ["project/conf/model.json", "repro/logs/pool.py"])
def test_a_file_that_nothing_names_ends_the_reuse(world, tmp_path, monkeypatch, changed):
    for file in ("project/train.py", "project/conf/model.json", "repro/logs/pool.py"):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text("1")
    monkeypatch.setattr("repro.search.bisection.cache_key._PACKAGE", tmp_path / "repro")
    monkeypatch.chdir("project")
    world.bisect()
    (tmp_path / changed).write_text("22")
    world.bisect()
    assert "2.4.0" in world.ran


def test_editing_the_script_meanwhile_stops_the_bisection(world):
    world.peak = lambda _: Path("model.py").write_text("width = 2")
    world.bisect()
    assert world.status == 3
    assert "was edited" in world.said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "2.3"], "has no TensorFlow 2.3"),
        (["--from", "2.7.2"], "must be older"),
        (["--threshold", "10"], "needs a unit"),
        (["--by", "outcome", "--threshold", "5%"], "needs --by peak"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(world, arguments, message):
    world.bisect(*arguments)
    assert (world.status, world.built) == (2, [])
    assert message in world.said


def test_a_missing_script_is_named(world):
    world.bisect(target="trian.py")
    assert (world.status, "trian.py" in world.said) == (2, True)


@pytest.mark.parametrize("program", ["-mtrain", "t2t-trainer"])
def test_a_module_or_a_command_can_be_bisected(world, program):
    found = world.bisect(target=program)
    assert pairs(found["changes"]) == [("2.5.2", "2.6.0")]
    assert f"repro bisect {program.replace('-m', '-m ')} " in found["issue"]
