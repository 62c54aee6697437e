"""With a real card's 10 s wait: a failed step does not sit it out again, and the next step does."""

import pytest

from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.sizes import GIB

pytestmark = pytest.mark.tensorflow

# With every wait kept, its first step alone would last 2000 s, far beyond the time limit.
SCRIPT = """
import threading
import tensorflow as tf

v1 = getattr(tf.compat, "v1", tf)
config = v1.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
with tf.Graph().as_default(), v1.Session(config=config) as session:
    floats = v1.placeholder(tf.int32, [1])
    tensors = [v1.random_uniform(floats) for _ in range(200)]
    try:
        session.run([each.op for each in tensors], {floats: [2**29]})
    except tf.errors.ResourceExhaustedError:
        print("work: caught=1")

with tf.Graph().as_default():
    holder, waiter = v1.Session(config=config), v1.Session(config=config)
    weights = v1.Variable(v1.random_uniform([150 * 2**20]), use_resource=True)
    holder.run(weights.initializer)
    threading.Timer(1, holder.run, [v1.raw_ops.DestroyResourceOp(resource=weights.handle)]).start()
    waiter.run(weights.initializer)  # There is room only once the holder has let go.
    print("work: waited=1")
"""


@pytest.mark.parametrize("release", [CURRENT, pytest.param("1.14.0", marks=pytest.mark.slow)])
def test_only_a_step_that_has_failed_stops_waiting(tmp_path, release):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    job = Job(
        script=script,
        environment=Recipe(tensorflow=release),
        device="sim",
        cap_bytes=GIB,
        variables={"REPRO_SIM_FULL_WAIT": "1"},
        trusted=True,
        timeout_seconds=300,
    )
    found = measure_job(job, tmp_path / "log")
    assert (found.outcome, found.work) == ("oom", {"caught": 1, "waited": 1}), found.reason
    assert found.diagnosis.requested_bytes == 2 * GIB
