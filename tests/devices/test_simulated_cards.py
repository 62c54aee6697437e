"""The newest cards either run on `sim`, XLA included, or are refused with the reason."""

import pytest

from repro.environments import CURRENT, Recipe
from repro.errors import UnsupportedError
from repro.measuring.cards import find_card
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.sizes import MIB

pytestmark = pytest.mark.tensorflow

COMPILED = """
import tensorflow as tf
tf.function(lambda x: tf.tanh(x @ x), jit_compile=True)(tf.ones([64, 64]))
"""


def measure_on(card, folder):
    (folder / "script.py").write_text(COMPILED)
    recipe = Recipe(tensorflow=CURRENT)
    job = Job(script=folder / "script.py", environment=recipe, device="sim", card=find_card(card))
    return measure_job(job, folder / "log")


@pytest.mark.parametrize(("card", "total_mib"), [("NVIDIA H200", 143156), ("RTX 5090", 32120)])
def test_tensorflow_leaves_1800_mib_from_hopper_on(tmp_path, card, total_mib):
    found = measure_on(card, tmp_path)
    assert (found.outcome, found.pool_bytes) == ("fits", (total_mib - 300 - 1800) * MIB)


def test_a_capability_that_xla_cannot_compile_for_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match=r"capability 10\.0: .* --card 184320MiB,9\.0"):
        measure_on("180GiB,10.0", tmp_path)
