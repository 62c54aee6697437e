"""The trace of real runs, held against arithmetic."""

import pytest

from repro.measuring import ring, tracing
from repro.sizes import GIB, MIB
from repro.traces.replay import Replay

pytestmark = pytest.mark.tensorflow

CAUGHT = """
    import os
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    kept = tf.ones([1024, 1024])
    try:
        tf.ones([512, 1024, 1024])
    except tf.errors.ResourceExhaustedError:
        pass
"""


def held(found, **wanted):
    return sum(each["bytes"] for each in found["holders"] if wanted.items() <= each.items())


def test_a_caught_failure_is_seen_although_the_log_went_elsewhere(simulate):
    found = simulate(CAUGHT, "--cap=1GiB").json
    assert (found["outcome"], found["diagnosis"]["cause"]) == ("oom", "oversized")
    assert held(found, refused=True, source="train.py:6", shape=[512, 1024, 1024]) == 2 * GIB


def test_without_a_trace_a_redirected_log_gives_no_answer(simulate, monkeypatch, tmp_path):
    monkeypatch.setattr(tracing, "HOOKS", tmp_path / "missing.so")
    found = simulate(CAUGHT, "--cap=1GiB").json
    assert found["outcome"] == "unknown"
    assert "cannot be traced" in found["reason"]


def test_printing_an_allocators_words_is_no_failure(simulate):
    source = """
        tf.ones([8])
        print("ResourceExhaustedError: OOM when allocating tensor with shape[9,9] and type float")
    """
    assert simulate(source).json["outcome"] == "fits"


def test_a_leak_has_its_rate_its_line_and_the_step_that_fills_the_pool(simulate):
    source = """
        kept = []
        for step in range(6):
            kept.append(tf.ones([1024, 1024]))
    """
    found = simulate(source, "--cap=102MiB").json
    assert found["leak_bytes_per_step"] == 4 * MIB
    assert (found["leak"]["full_at_step"], found["leak"]["holder"]["source"]) == (26, "train.py:4")


@pytest.mark.parametrize("compiled", [True, False])
def test_a_keras_step_is_told_apart_by_kind_and_layer(simulate, compiled):
    source = f"""
        import keras, numpy as np
        layers = [keras.layers.Dense(n, "tanh", False, name=f"to{{n}}") for n in (4096, 8)]
        model = keras.Sequential([keras.Input([256]), *layers])
        model.compile("adam", "mse", jit_compile={compiled})
        model.fit(np.ones((2048, 256), "f"), np.ones((2048, 8), "f"), 2048, epochs=6, verbose=0)
    """
    found = simulate(source).json
    weights, hidden = (256 + 8) * 4096 * 4, 2048 * 4096 * 4
    assert held(found) == found["needed_bytes"]
    assert held(found, kind="weights") == pytest.approx(weights, rel=0.01)
    assert held(found, kind="optimizer", op="variable") == pytest.approx(2 * weights, rel=0.04)
    assert held(found, shape=[2048, 4096], in_xla=compiled) >= hidden
    assert held(found, shape=[2048, 4096], layer=None) == 0
    assert "training" in found["phase"]
    assert found["leak"] is None


def test_more_events_than_the_ring_holds(simulate, monkeypatch):
    batches, add = [], Replay.add
    monkeypatch.setattr(Replay, "add", lambda self, new: (batches.append(len(new)), add(self, new)))
    source = """
        @tf.function
        def churn(x):
            for _ in tf.range(40_000):
                x = tf.concat([x[1:], x[:1]], 0) * tf.reduce_sum(x)
            return x

        churn(tf.ones([1023]))
        tf.ones([2048, 1024])
    """
    found = simulate(source).json
    assert sum(batches) > ring.EVENTS
    assert held(found, shape=[2048, 1024], source="train.py:9") == 8 * MIB
    assert found["needed_bytes"] == pytest.approx(8 * MIB, rel=0.01)


@pytest.mark.parametrize(
    ("step", "leaks"),
    [
        ("kept.append(tf.Variable(tf.ones([512, 512])))", False),
        ("kept.append(tf.constant(np.ones([512, 512], 'f')))", False),
        ("kept.append(tf.Variable(tf.ones([512, 512]))); run(kept[-1].value())", True),
    ],
    ids=["making layers", "loading data", "a new model for each trial"],
)
def test_setting_up_in_a_loop_is_no_leak(simulate, step, leaks):
    source = f"""
        import numpy as np
        kept, run = [], tf.function(lambda x: x @ x)
        for _ in range(12):
            {step}
        for each in kept:
            run(each + 1)
    """
    assert simulate(source).json["leak_bytes_per_step"] == (MIB if leaks else None)


def test_a_loop_whose_body_is_one_call_can_leak(simulate):
    source = """
        kept = []
        for _ in range(12): kept.append(tf.random.normal([2**20]))
    """
    assert simulate(source).json["leak_bytes_per_step"] == 4 * 2**20


def test_making_an_optimizers_slots_inside_a_function_is_no_leak(simulate):
    source = """
        weights = [tf.Variable(tf.ones([512, 512])) for _ in range(12)]
        adam = tf.compat.v1.train.AdamOptimizer()

        @tf.function
        def step():
            adam.apply_gradients(zip(weights, weights))

        step()
    """
    found = simulate(source).json
    assert (found["outcome"], found["leak_bytes_per_step"]) == ("fits", None)
