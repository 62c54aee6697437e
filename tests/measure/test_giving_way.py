"""A run beside another must not take the memory that the other needs."""

import threading

import pytest

from repro import host
from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.sizes import GIB

pytestmark = pytest.mark.tensorflow


def test_a_run_gives_way_in_a_full_container_on_a_roomy_machine(tmp_path, monkeypatch):
    for name, text in {"own": "0::/", "memory.max": GIB, "memory.current": GIB - 1}.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "OWN_CGROUPS", tmp_path / "own")
    (script := tmp_path / "train.py").write_text("import tensorflow")
    job = Job(
        script=script,
        environment=Recipe(tensorflow=CURRENT),
        device="sim",
        gives_way=threading.Event(),
    )
    found = measure_job(job, tmp_path / "log")
    assert (found.outcome, found.reason_code) == ("unknown", "host_memory_pressure")
