"""The cap holds whatever a program does first, and its own settings keep their meaning."""

import pytest

from repro.environments import CURRENT, Recipe
from repro.measuring.cards import Card
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.sizes import MIB

pytestmark = pytest.mark.tensorflow

START = """
import os
import tensorflow as tf
from tensorflow.python.client import device_lib
v1 = getattr(tf.compat, "v1", tf)

def in_session(**options):
    config = v1.ConfigProto(gpu_options=v1.GPUOptions(**options))
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        session.run(v1.Variable(v1.random_uniform([10, 2**20])).initializer)

def eagerly():
    tf.ones([10, 2**20])
"""
GPU = "tf.config.list_physical_devices('GPU')[0]"
OWN_LIMIT = "[tf.config.LogicalDeviceConfiguration(memory_limit=300)]"


@pytest.mark.parametrize(
    ("program", "pool_mib", "grows"),
    [
        ("device_lib.list_local_devices(); in_session(allow_growth=True)", 500, False),
        ("in_session(per_process_gpu_memory_fraction=0.1, allow_growth=True)", 400, True),
        (f"tf.config.experimental.set_memory_growth({GPU}, True); eagerly()", 500, True),
        (f"tf.config.set_logical_device_configuration({GPU}, {OWN_LIMIT}); eagerly()", 300, False),
        (
            "os.environ['CUDA_VISIBLE_DEVICES'] = '3'; in_session(visible_device_list='2')",
            500,
            False,
        ),
    ],
    ids=["devices listed first", "fraction", "growth", "own limit", "own card"],
)
def test_the_pool(tmp_path, program, pool_mib, grows):
    (tmp_path / "script.py").write_text(START + program)
    job = Job(
        script=tmp_path / "script.py",
        environment=Recipe(tensorflow=CURRENT),
        device="sim",
        card=Card("Test card", 4000 * MIB, (7, 0), 8),
        cap_bytes=501 * MIB,
    )
    found = measure_job(job, tmp_path / "log")
    assert (found.outcome, found.cap_bytes, found.pool_bytes) == ("fits", 500 * MIB, pool_mib * MIB)
    assert found.peak_bytes >= 40 * MIB
    assert (found.reserved_bytes - found.context_bytes < found.pool_bytes) == grows
