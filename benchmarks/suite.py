"""The suite with a real card's waits, one test at a time as on `gpu`, beside plain pytest."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import REPRO, Row, seconds
from repro.environments import provide_environment
from repro.suite.runner import create_job
from repro.suite.selection import BUNDLED, EXAMPLES, select_cases

CARDS_WAIT = 'REPRO_SIM_FULL_WAIT = "1"'
EVERY_WAIT = f'{CARDS_WAIT}, REPRO_KEEP_WAITING = "1"'


def rows() -> Iterator[Row]:
    build_environments()
    plain = _time(
        [sys.executable, "-m", "pytest", "-n2", "--repro-device=sim", "cases"], EVERY_WAIT
    )
    ours = _time([*REPRO, "run", "--device=sim", "cases", "--", "-n0"], CARDS_WAIT)
    yield "The suite, with a card's waits", "`pytest -n 2`, with every wait", plain, ours


def build_environments() -> None:
    for trial in (trial for case in select_cases([]) for trial in case.trials):
        with provide_environment(create_job(trial, "sim").environment):
            pass


def _time(command: list[str], variables: str) -> float:
    """In a copy of the package whose bundled cases have these variables."""
    with tempfile.TemporaryDirectory() as folder:
        for each in (BUNDLED, EXAMPLES, BUNDLED.with_name("repro")):
            shutil.copytree(each, Path(folder, each.name))
        for manifest in Path(folder).glob("cases/*/case.toml"):
            manifest.write_text(f"variables = {{ {variables} }}\n{manifest.read_text()}")
        return seconds(command, cwd=folder, env=os.environ | {"PYTHONPATH": folder})
