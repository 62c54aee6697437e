"""Folders of wheels, other packages and crossed pairs, with dictated measurements."""

import contextlib
import json
import shlex
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from repro.cli import main
from repro.environments import releases
from repro.measuring.measurement import Measurement, Setup
from repro.results import load_runs
from repro.search.bisection.builds import list_builds
from repro.sizes import MIB
from tests.environments.wheelwright import build

PUBLISHED = {
    "tensorflow": ["2.17.0", "2.18.0", "2.19.0"],
    "tf-nightly": [],
    "keras": ["3.4.0", "3.5.0", "3.6.0", "3.7.0rc0", "3.7.0", "3.9.0", "3.9.2", "3.10.0"],
}
KERAS_OF = {"2.17.0": "3.4.0", "2.18.0": "3.6.0", "2.19.0": "3.9.0"}
SELF_BUILT = "2.23.0.dev0+selfbuilt"


@pytest.fixture
def world(tmp_path, pretend, capsys):
    world = SimpleNamespace(peak=None, ran=[])

    def measure(job, log):
        recipe = job.environment
        keras = recipe.swap.split("==")[1] if recipe.swap else KERAS_OF.get(recipe.tensorflow)
        world.ran.append(recipe)
        peak = world.peak(recipe, keras)
        log.write_text(f"{recipe.tensorflow} with {keras}")
        return Measurement(
            outcome="fits" if peak else "crashed",
            device=job.device,
            tensorflow=recipe.tensorflow,
            peak_bytes=peak and peak * MIB,
            setup=Setup(packages={"keras": keras} if keras else {}),
        )

    def provide(recipe, **_):
        root = zipfile.Path(recipe.wheel) if recipe.wheel else tmp_path
        return contextlib.closing(SimpleNamespace(site_packages=root, close=lambda: None))

    def published(name, max_age=0):
        return [releases.Release(version, None, ("3.11",)) for version in PUBLISHED[name]]

    def bisect(*more):
        world.ran.clear()
        world.status = main(["bisect", "train.py", "--device=cpu", "--by=peak", "--json", *more])
        out, world.said = capsys.readouterr()
        return out and json.loads(out)

    pretend(measure, provide, published)
    Path("train.py").touch()
    world.bisect = bisect
    return world


def self_built(folder, distance, peak):
    described = f"v1.12.1-{distance}-g{distance:07x}abc"
    build(Path("builds", folder, "tf.whl"), SELF_BUILT, described, files={"peak": str(peak)})


def peak_in_wheel(recipe, keras):
    with zipfile.ZipFile(recipe.wheel) as wheel:
        return int(wheel.read("peak"))


def test_builds_of_one_version_are_searched_in_the_order_of_their_commits(world):
    for folder, distance, peak in (("d", 9, 10), ("a", 10, 10), ("c", 11, 90), ("b", 100, 90)):
        self_built(folder, distance, peak)
    Path("builds/half-copied.whl").write_text("PK")
    world.peak = peak_in_wheel
    found = world.bisect("--wheels", "builds")
    (change,) = found["changes"]
    assert (world.status, change["before"], change["after"]) == (0, "a/tf.whl", "c/tf.whl")
    assert (change["before_commit"], change["after_commit"]) == ("000000aabc", "000000babc")
    link = "https://github.com/tensorflow/tensorflow/compare/000000aabc...000000babc"
    assert change["compare"] == link
    assert link in found["issue"]
    assert "Passed over" in world.said
    for run in found["tested"] + found["repeats"]:
        assert Path(run["log"]).read_text().startswith(SELF_BUILT)
        assert run["log"] in world.said
    assert world.bisect(*shlex.split(found["issue"].splitlines()[-1])[3:])["changes"] == [change]
    assert world.ran == []


def test_a_rebuilt_wheel_is_measured_again(world):
    world.peak = peak_in_wheel
    self_built("a", 1, 10)
    self_built("b", 2, 90)
    assert world.bisect("--wheels", "builds")["changes"]
    self_built("b", 2, 10)
    assert world.bisect("--wheels", "builds")["changes"] == []
    assert [recipe.wheel.parent.name for recipe in world.ran] == ["b"]


def test_without_commits_versions_and_then_numbered_paths_give_the_order(tmp_path):
    versions = {"z": "2.9.0", "9": "2.10.0+b", "10": "2.10.0+a", "a": "2.10.1", "b": "2.11.0"}
    for name, version in versions.items():
        build(tmp_path / f"{name}.whl", version)
    assert list(list_builds(tmp_path, None, None)) == list(versions.values())
    assert list(list_builds(tmp_path, "10.whl", "2.10")) == ["2.10.0+a", "2.10.1"]


def test_a_wheel_that_records_no_commit_gets_no_link(world):
    world.peak = lambda recipe, _: 90 if recipe.tensorflow == "2.21.0" else 10
    build(Path("builds/a.whl"), "2.20.0")
    build(Path("builds/b.whl"), "2.21.0", "v2.21.0-rc1-5-gabcdef1")
    assert world.bisect("--wheels", "builds")["changes"][0]["compare"] is None
    assert "none recorded in 2.20.0, abcdef1 in 2.21.0" in world.said


def test_a_package_is_searched_with_tensorflow_held_still(world):
    world.peak = lambda _, keras: 10 if keras in ("3.4.0", "3.5.0", "3.6.0") else 90
    options = "--package Keras --tf 2.18 --from 3 --to latest --with keras[x]==3.5.0 --with six"
    found = world.bisect(*options.split())
    (change,) = found["changes"]
    assert (change["before"], change["after"], change["also_changed"]) == ("3.6.0", "3.7.0", [])
    assert (change["narrowed"]["after"], change["crossing"]) == ("3.7.0rc0", None)
    assert {(each.tensorflow, each.packages) for each in world.ran} == {("2.18.0", ("six",))}
    assert world.ran[1].swap == "Keras[x]==3.10.0"
    assert "Regression in keras 3.7.0" in world.said
    assert "--package Keras --tf 2.18.0 --from 3.4.0 --to 3.10.0" in found["issue"]
    (run,) = load_runs(Path("results"))
    assert [each.environment for each in run.results][-3:] == [
        *("keras 3.7.0rc0", "keras 3.7.0", "keras 3.10.0")
    ]
    assert change["compare"] == "https://github.com/keras-team/keras/compare/v3.6.0...v3.7.0"


@pytest.mark.parametrize(
    ("only_keras", "only_tensorflow", "cause", "words"),
    [
        (90, 10, "keras", "--package keras --from 3.6.0 --to 3.9.0"),
        (10, 90, "tensorflow", "TensorFlow is the cause, not Keras: 10.00 MiB on 2.18.0 + keras"),
        (10, 10, "both", "both TensorFlow and Keras"),
        (50, 50, "either", "each cause it"),
        (90, None, "keras", "as far as one crossed pair can tell"),
        (10, None, "tensorflow", "no answer on 2.19.0 + keras 3.6.0"),
        (None, 10, "keras", "as far as one crossed pair can tell"),
        (None, None, "unknown", "neither crossed pair"),
    ],
)
def test_the_crossed_pairs_tell_keras_from_tensorflow(
    world, only_keras, only_tensorflow, cause, words
):
    peaks = {("2.18.0", "3.9.0"): only_keras, ("2.19.0", "3.6.0"): only_tensorflow}
    peaks["2.19.0", "3.9.0"] = 90
    world.peak = lambda recipe, keras: peaks.get((recipe.tensorflow, keras), 10)
    found = world.bisect("--from", "2.17", "--to", "2.19")
    assert (world.status, found["changes"][0]["crossing"]["cause"]) == (0, cause)
    assert words in world.said
    logs = [Path(run["log"]).read_text() for run in found["crossed"]]
    assert logs == ["2.18.0 with 3.9.0", "2.19.0 with 3.6.0"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("", "give --from and --to"),
        ("--from 2.17 --to 2.19 --tf 2.18", "needs --package"),
        ("--from a.whl --to 2.19", "give --wheels"),
        ("--from 2.17 --to 2.19 --package tf-nightly", "for other packages"),
        ("--from 3.4 --to 3.6 --package keras==3.4", "its name alone"),
        ("--from 3.4 --to 3.8 --package keras", "has no keras 3.8"),
        ("--from 3.6 --to 3.4 --package keras", "must be older"),
        ("--wheels nowhere", "no such folder"),
        ("--wheels builds/a", "needs two wheels"),
        ("--wheels builds --from 2.4", "no wheel in"),
        ("--wheels builds --from b/tf.whl --to builds/a/tf.whl", "must be older"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(world, options, complaint):
    self_built("a", 1, 10)
    self_built("b", 2, 10)
    world.bisect(*options.split())
    assert (world.status, world.ran) == (2, [])
    assert complaint in world.said
