from contextlib import nullcontext

import pytest

from repro.errors import InvalidInputError, UnsupportedError
from repro.sizes import GIB, MIB
from repro.suite.case import load_case

MANIFEST = """
title = "Fixed in 2.23, and better still later"
cap = "1 GiB"
workload = "train.py"

[variants.large]
role = "reported"
summary = "It fails"
expect = { outcome = "oom", cause = "oversized", requested_bytes = "2 GiB" }

[variants.small]
role = "remedy"
expect = { outcome = "fits", peak = "100 MiB", steps = 2 }
"""
LATER = """
[variants.large.since."2.24.0.dev20270301"]
expect = { outcome = "fits", peak = "cap / 4" }

[variants.large.since."2.23"]
summary = "It is fixed"
host_memory = "5 GiB"
expect = { outcome = "fits", peak = "cap / 2" }

[variants.large.in.current.since."2.23"]
expect_on_sim = { steps = 3 }
"""


@pytest.fixture
def load(tmp_path):
    def load(more, index=0):
        (folder := tmp_path / "case").mkdir()
        (folder / "train.py").touch()
        (folder / "case.toml").write_text(MANIFEST + more)
        return load_case(folder).trials[index]

    return load


@pytest.mark.parametrize(
    ("tensorflow", "budget_mib"),
    [
        ("2.9.0", None),
        ("2.22.1", None),
        ("2.23.0.dev20260925", 512),
        ("2.23.0rc0", 512),
        ("2.24.0.dev20270228", 512),
        ("2.24.0.dev20270301", 256),
        ("2.24.0.dev0+selfbuilt", 256),
        ("2.100.0", 256),
    ],
)
def test_the_latest_table_that_a_version_has_reached_holds(load, tensorflow, budget_mib):
    budget = load(LATER).apply_overrides(tensorflow).expect.budget
    assert (budget and budget.arithmetic_bytes // MIB) == budget_mib


def test_it_replaces_the_expectation_and_merges_its_levels(load):
    trial = load(LATER).apply_overrides("2.23.0")
    assert (trial.expect.outcome, trial.expect.cause, trial.expect.figures) == (("fits",), (), {})
    assert (trial.expect.work, list(trial.expectation("sim").work)) == ({}, ["steps"])
    assert (trial.summary, trial.host_memory_bytes) == ("It is fixed", 5 * GIB)


@pytest.mark.parametrize(
    ("table", "content", "complaint"),
    [
        ("large.since.2.23", "expect = { outcome = 'fits' }", "in quotes"),
        ("large.since.'2.x'", "expect = { outcome = 'fits' }", "not a TensorFlow version"),
        ("large.since.'2.23'", "cap = '2 GiB'", 'since."2.23".cap: no such field'),
        ("large.since.'2.23'", "expect = { steps = 1 }", "missing `outcome`"),
        ("large.since.'2.23'", "expect = { outcome = 'oom' }", "needs a `cause`"),
        ("small.since.'2.23'", "expect = { outcome = 'fits' }", "needs a `peak` budget"),
    ],
)
def test_it_is_held_to_the_same_rules(load, table, content, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        load(f"[variants.{table}]\n{content}")


@pytest.mark.parametrize(
    ("tensorflow", "runs"),
    [("2.3.4", False), ("2.4.0.dev20200801", True), ("2.4.0.dev0+built", True), ("2.10.1", True)],
)
def test_a_release_before_the_oldest_lacks_the_feature(load, tensorflow, runs):
    trial = load('oldest = "2.4"', index=1)
    lacking = pytest.raises(UnsupportedError, match=r"needs TensorFlow 2\.4 or later")
    with nullcontext() if runs else lacking:
        trial.require_features_of(tensorflow)


@pytest.mark.parametrize("oldest", ["2.4", "'2'", "'latest'", "'2.x'"])
def test_the_oldest_must_be_a_release_in_quotes(load, oldest):
    with pytest.raises(InvalidInputError, match=r"variants\.small\.oldest"):
        load(f"oldest = {oldest}")
