"""A TensorFlow that one of our patches does not fit gives no answer, and the patch is named."""

import pytest

from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.measuring.measure import measure_job

pytestmark = pytest.mark.tensorflow

# Changes TensorFlow as it is imported, before the probe gets to it.
CHANGED = """
import sys
probe = sys.modules["_repro_child.probe"].Probe
install = probe._install_patches

def change_first(self):
    from tensorflow.python.framework import ops
    from tensorflow.python import pywrap_tfe
    {change}
    install(self)
    {then}

probe._install_patches = change_first
import tensorflow as tf
try:
    {use}
except TypeError:
    pass
tf.ones(2**20)
"""


@pytest.mark.parametrize(
    ("change", "then", "use", "outcome", "named"),
    [
        ("del ops._EagerTensorBase._copy", "", "pass", "unknown", "_EagerTensorBase._copy"),
        ("", "", "tf.ones(2)._numpy(new_option=1)", "unknown", "_EagerTensorBase._numpy"),
        (
            "own = pywrap_tfe.TFE_ContextOptionsSetConfig",
            "pywrap_tfe.TFE_ContextOptionsSetConfig = own",
            "pass",
            "unknown",
            "TFE_ContextOptionsSetConfig",
        ),
        ("", "", "tf.raw_ops.Cast(x=tf.ones(2), DstT=tf.half, Truncate='x')", "fits", ""),
    ],
    ids=["gone", "called another way", "gone round", "the script's own mistake"],
)
def test_a_patch_that_no_longer_applies(tmp_path, change, then, use, outcome, named):
    (script := tmp_path / "train.py").write_text(CHANGED.format(change=change, then=then, use=use))
    job = Job(script=script, environment=Recipe(tensorflow=CURRENT), device="sim", cap_bytes=2**30)
    found = measure_job(job, tmp_path / "log")
    assert (found.outcome, named in (found.reason or "")) == (outcome, True), found.reason
