"""A pytest plugin that replaces measuring, so that tests of the harness need no TensorFlow.

A workload here is a few lines that change what is "measured": `peak_bytes = 110 * MIB`.
"""

import os
import runpy
import time
from pathlib import Path

import psutil
import pytest

from repro.logs import Diagnosis
from repro.measuring.measurement import Measurement, Setup
from repro.sizes import MIB
from repro.suite import runner


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "what the test waited for never happened"
        time.sleep(0.02)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def measure(job, log):
    log.write_text(f"log of {job.args} from {os.getpid()} in {Path.cwd()}\n")
    fields = {
        "outcome": "fits",
        "device": job.device,
        "tensorflow": getattr(job.environment, "tensorflow", None),
        "cap_bytes": job.cap_bytes,
        "peak_bytes": 100 * MIB,
        "seconds": 1.0,
        "work": {"steps": 2},
        "setup": Setup(card="Test card"),
    }
    if "large" in job.args:
        diagnosis = Diagnosis(cause="oversized", fatal=True, requested_bytes=1024 * MIB)
        fields |= {"outcome": "oom", "diagnosis": diagnosis}
    given = {"job": job, "log": log, "here": job.script.parent, "MIB": MIB, "until": until}
    changed = runpy.run_path(str(job.script), given | fields)
    return Measurement(
        **{key: changed[key] for key in Measurement.__struct_fields__ if key in changed}
    )


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    patch.setattr(runner, "measure_job", measure)
    config.add_cleanup(patch.undo)
