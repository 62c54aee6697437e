"""A bisection from an empty cache, beside halving by hand with venv and pip; and its repeat.

Both halve at the same places. Only `bisect` runs both sides of the change again. It then narrows
the change down among the release candidates, which the baseline does not, so that has its own row.
"""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.environment import pip_environment, time_repro
from benchmarks.timing import REPRO, Row
from repro.environments.pythons import provide_python
from repro.results import load_runs
from repro.search.bisection.version_range import list_releases_between

FIRST, LAST, PYTHON = "2.4", "2.10", "3.7"
SCRIPT = """
import numpy as np, tensorflow as tf
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(np.ones((2**15, 1024), "float32"), np.ones(2**15), batch_size=1024, verbose=0)
"""
OPTIONS = ("--device=sim", "--cap=1GiB")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, provide_python(PYTHON) as python:
        folder = Path(name)
        (script := folder / "fit.py").write_text(SCRIPT)
        baseline, by_hand = halve(script, python)
        arguments = ("bisect", script, "--from", FIRST, "--to", LAST, "--by=peak", *OPTIONS)
        cold = time_repro((*arguments, "--releases-only"), python, folder)
        (run,) = load_runs(folder / "results")
        narrowing, again = (time_repro(arguments, python, folder) for _ in range(2))
    plain = f"halving with venv and pip, over {by_hand} releases"
    work = f"A cold `bisect --releases-only`, {FIRST} to {LAST}, over {len(run.results)} releases"
    yield work, plain, baseline, cold
    yield "The same, and narrowing among the candidates", plain, baseline, cold + narrowing
    yield "The whole again", plain, baseline, again


def halve(script: Path, python: Path) -> tuple[float, int]:
    """Its seconds, without those for tidying up, and how many releases it tried."""
    spent: dict[str, float] = {}

    def peak(version: str) -> int:
        started = time.perf_counter()
        own = pip_environment(python, version, script.parent)
        command = [*REPRO, "measure", script, "--python", own, "--json", *OPTIONS]
        measured = subprocess.run(command, check=True, capture_output=True).stdout
        spent[version] = time.perf_counter() - started
        shutil.rmtree(own.parents[1])
        return json.loads(measured)["peak_bytes"]

    span = [release.version for release in list_releases_between(FIRST, LAST)]
    between = (peak(span[0]) + peak(span[-1])) / 2
    while len(span) > 2:
        middle = (len(span) - 1) // 2
        span = span[: middle + 1] if peak(span[middle]) > between else span[middle:]
    return sum(spent.values()), len(spent)
