"""The tests that release 0.1.1 had, on `sim`, beside that release. It needs the git history."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.suite import build_environments
from benchmarks.timing import REPRO, Row, seconds
from repro.results import load_runs

COMMIT = "b13c16a"
ITS_ENVIRONMENTS = """
from repro.environments import provide
from repro.runner import job_for
from repro.suite import select
for trial in (trial for case in select([]) for trial in case.trials):
    with provide(job_for(trial, "sim").environment):
        pass
"""


def rows() -> Iterator[Row]:
    build_environments()
    with tempfile.TemporaryDirectory() as name:
        old, venv = Path(name, "old"), Path(name, "venv")
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], old], check=True)
        subprocess.run(["git", "checkout", "-q", COMMIT], cwd=old, check=True)
        seconds([sys.executable, "-m", "venv", venv])
        seconds([python := venv / "bin/python", "-m", "pip", "install", old])
        here = {"cwd": name, "env": os.environ | {"PYTHONPATH": ""}}
        seconds([python, "-c", ITS_ENVIRONMENTS], **here)
        baseline = seconds([python, "-m", "repro", "run", "--device=sim"], **here)
        tests = [each.name for each in load_runs(Path(name, "results"))[0].results]
        ours = seconds([*REPRO, "run", "--device=sim", "--results=ours", *tests], cwd=name)
    yield f"The {len(tests)} tests of 0.1.1", "0.1.1", baseline, ours
