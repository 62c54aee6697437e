"""The suite turns red for real faults, with real TensorFlow on the simulator."""

import json
import socket
from pathlib import Path

import pytest

from repro.measuring import process
from repro.results import comparing

pytestmark = pytest.mark.tensorflow


def test_a_remedy_undone(project):
    project.really_hold(1024)
    status, result = project.run_remedy()
    assert (status, result["outcome"]) == (1, "oom")


def test_a_budget_exceeded(project):
    project.really_hold(122)
    status, result = project.run_remedy()
    assert (status, result["outcome"]) == (1, "fits")
    assert "over the budget of 121.00 MiB" in result["reasons"][0]


REGRESSING = """
    import ctypes, pathlib
    import tensorflow as tf

    regressed = pathlib.Path(__file__).with_name("regressed").exists()
    tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], True)
    matrix, kept = tf.ones([2048, 2048]), []
    multiply = tf.function(lambda x: x @ x, jit_compile=regressed)
    for _ in range(8):
        multiply(matrix)
        if regressed:
            kept.append(tf.ones([4096]))
    if regressed:
        cuda, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(64 * 2**20))
        cuda.cuMemFree_v2(address)
    print("work: steps=2")
"""


def test_a_leak_xlas_operands_and_memory_outside_a_growing_pool(project, monkeypatch):
    monkeypatch.setattr("repro.suite.sampling.MAJORITY", 1, raising=False)
    project.edit('peak = "110 MiB"', 'need = "64 MiB"')
    project.workload(REGRESSING)
    assert project.run_remedy()[0] == project.repro("accept", "memory").status == 0
    (project.case / "regressed").touch()
    assert project.run_remedy()[0] == 1
    (result,) = project.runs()[-1].results
    comparisons = comparing.compare_with_baseline(result, result.baseline)
    grown = {key.figure: key.now for key, value in comparisons.items() if value == "grew"}
    assert (grown["leak"], grown["outside"]) == (4096 * 4, 64 * 2**20)
    assert grown["required"] > result.needed_bytes + 2 * 16 * 2**20  # Two guarded operands.


def test_a_cap_not_applied(project, monkeypatch):
    def lose_the_cap(command, run=process.run_process, **options):
        request = Path(command[-1])
        request.write_text(json.dumps(json.loads(request.read_text()) | {"cap_bytes": None}))
        return run(command, **options)

    monkeypatch.setattr(process, "run_process", lose_the_cap)
    project.really_hold(100)
    status, result = project.run_remedy()
    assert (status, result["verdict"]) == (3, "error")
    assert "the pool was not the cap" in result["reasons"][0]


def test_growth_of_a_tenth_with_the_index_unreachable(project, monkeypatch):
    project.really_hold(100)
    assert project.run_remedy()[0] == 0
    assert project.repro("accept", "memory").status == 0
    project.really_hold(110)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}/simple")
        status, result = project.run_remedy()
    assert (status, result["comparison"]) == (1, "grew")
    assert result["first_peak_bytes"] == result["peak_bytes"]
    assert "grew by 10.0%, from 100.00 MiB" in result["reasons"][0]
