"""--smallest and --try, and the runs that a search makes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.logs import Diagnosis
from repro.measuring import value_scenarios
from repro.measuring.cards import compute_default_pool, find_card
from repro.measuring.classifier import apply_margin
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.search.remedies import halve_batch, try_remedies
from repro.search.smallest import find_smallest
from repro.sizes import GIB, MIB
from repro.traces.records import Holder


@given(st.integers(MIB, 60 * GIB), st.floats(1, 3), st.booleans())
def test_the_smallest_pool_was_seen_to_fit(need, more, says_how_much):
    def run(cap):
        if cap and cap < need * more:
            asked = int(need * more) if says_how_much else cap
            failure = Diagnosis(cause="capacity", in_use_bytes=0, requested_bytes=asked)
            return Measurement(outcome="oom", device="sim", diagnosis=failure)
        pool = cap or 2**40
        return apply_margin(
            Measurement(outcome="fits", device="sim", needed_bytes=need, pool_bytes=pool)
        )

    search = find_smallest(run(None), run)
    assert search.last.outcome == run(search.pool_bytes).outcome == "fits"
    assert all(compute_default_pool(find_card(name)) >= search.pool_bytes for name in search.cards)
    if says_how_much:
        assert len(search.tested) <= 2
        assert search.pool_bytes <= 1.22 * need * more + 4 * MIB


@pytest.fixture
def program(monkeypatch):
    """It needs as many MiB as its last argument says, and more if it reads a high value."""

    def with_high_values_needing(times):
        runs = []

        def run(job, log, scenario, watch):
            runs.append((job.args, job.cap_bytes, scenario))
            log.write_text(scenario.name)
            need = int(job.args[-1]) * MIB * (times if scenario.level > 0 else 1)
            known = {"device": "sim", "pool_bytes": job.cap_bytes, "values_read": 1}
            if need > job.cap_bytes:
                return Measurement(outcome="oom", **known)
            return Measurement(outcome="fits", needed_bytes=need, peak_bytes=need, **known)

        monkeypatch.setattr(value_scenarios, "run_once", run)
        return runs

    return with_high_values_needing


def test_only_an_answer_is_contrasted_and_no_run_is_made_twice(repro_measure, program):
    runs = program(1)
    found = repro_measure("--json", "--cap=100MiB", "--largest=n=1:512").json
    assert found["largest"] == 90
    assert [each.split(": ")[1] for each in found["estimates"]] == [
        "healthy, high and low ones were tried"
    ]
    assert [args for args, _, scenario in runs if scenario.level] == [("--n", "90")] * 2
    assert len(set(runs)) == len(runs)
    runs.clear()
    pool = repro_measure("--json", "--smallest", "--", "90").json["smallest_pool_bytes"]
    assert [cap for _, cap, _ in runs[1:]] == [pool] * 3


def test_a_search_starts_again_if_values_change_its_answer(repro_measure, program):
    program(2)
    found = repro_measure("--json", "--smallest", "--", "90").json
    assert (found["needed_bytes"], found["smallest_pool_bytes"]) == (180 * MIB, 202 * MIB)
    assert repro_measure("--json", "--cap=100MiB", "--largest=n=1:512").json["largest"] == 45


@pytest.mark.parametrize(
    ("given", "halved"),
    [
        ("--epochs 4 --batch_size 64", "--epochs 4 --batch_size 32"),
        ("--per-device-train-batch-size=9", "--per-device-train-batch-size=4"),
        ("--hparams=layers=2,batch_size=4096,x=1", "--hparams=layers=2,batch_size=2048,x=1"),
        ("--batches 8 --batch_norm 2 64", None),
        ("--batch 1", None),
    ],
)
def test_a_batch_is_halved_where_it_is_named(given, halved):
    job = Job(script=Path(), environment=Path(), device="sim", args=tuple(given.split()))
    remedy = halve_batch(job)
    assert (remedy and " ".join(remedy.job.args)) == halved


@pytest.mark.tensorflow
def test_the_smallest_pool_of_a_script(simulate):
    found = simulate("\ntf.ones((9, 2**28))", "--smallest").json
    assert 10 * GIB <= found["smallest_pool_bytes"] == found["pool_bytes"] <= 10.2 * GIB
    assert "T4" in found["cards"] and "GTX 1080" not in found["cards"]
    assert len(found["tested"]) == 2


@pytest.mark.tensorflow
@pytest.mark.slow
def test_remedies_are_run(simulate):
    source = """
        import sys, keras
        wide = [keras.layers.Dense(1024, "relu") for _ in range(4)]
        model = keras.Sequential([keras.Input((8,)), *wide, keras.layers.Dense(1)])
        model.compile("sgd", "mse", jit_compile=False)
        batch = int(sys.argv[2])
        model.fit(tf.zeros((batch, 8)), tf.zeros(batch), batch_size=batch, verbose=0)
    """
    ended = simulate(source, "--cap=1GiB", "--try", "--", "--batch", "65536")
    tried = {each["remedy"]: each for each in ended.json["tried"]}
    assert (ended.status, *tried) == (1, "mixed precision", "XLA on", "batch of 32768")
    assert tried["batch of 32768"]["outcome"] == tried["mixed precision"]["outcome"] == "fits"
    assert tried["mixed precision"]["holders"][0]["dtype"] == "float16"
    assert any(each["in_xla"] for each in tried["XLA on"]["holders"])


@pytest.mark.tensorflow
def test_cuda_malloc_async_is_tried_against_holes(simulate):
    source = """
        held = [tf.ones((8, 2**18)) for _ in range(15)]
        del held[::2]
        tf.ones((40, 2**18))
    """
    ended = simulate(source, "--cap=128MiB", "--try")
    found = ended.json
    assert "What to try (not run" in ended.err and "pad to" not in ended.err
    assert found["diagnosis"]["cause"] == "fragmentation"
    [tried] = [each for each in found["tried"] if each["remedy"] == "cuda_malloc_async"]
    assert tried["peak_bytes"] == pytest.approx(120 * MIB, abs=MIB)
    assert any("no holes" in each for each in tried["estimates"])


@pytest.mark.tensorflow
def test_a_remedy_for_keras_is_not_chosen_by_the_scripts_name(folder, repro_measure):
    (folder / "training.py").write_text(
        "import tensorflow as tf\ndef train(): tf.ones((8, 2**18))\ntrain()"
    )
    assert repro_measure("--json", "--try", script="training.py").json["tried"] == []


def test_mixed_precision_is_advised_as_it_was_run():
    weights = Holder(bytes=GIB, kind="weights", dtype="float32")
    run = Measurement(outcome="fits", device="sim", tensorflow="2.22.1", holders=(weights,))
    job = Job(script=Path(), environment=Path(), device="sim")
    ((remedy, _),) = try_remedies(job, run, lambda _: run)
    assert remedy.job.preludes["keras"] == remedy.line
    assert "float32" not in remedy.cost
