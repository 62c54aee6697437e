import json
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from repro.cli import main, measure_modes


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def log(self):
        return Path(self.json["log"]).read_text()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The user's folder, and the current one."""
    folder = tmp_path / "my project, v1:2"
    folder.mkdir()
    (folder / "train.py").touch()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("REPRO_UNCONFINED", raising=False)
    monkeypatch.setattr(measure_modes, "get_cache_directory", lambda: tmp_path / "cache")
    return folder


@pytest.fixture
def repro_measure(folder, capfd):
    def run(*arguments, script="train.py"):
        capfd.readouterr()
        try:
            status = main(["measure", str(script), "--device=sim", *map(str, arguments)])
        except SystemExit as usage:
            status = usage.code
        return Ended(status, *capfd.readouterr())

    return run


@pytest.fixture
def simulate(folder, repro_measure):
    """Measure this source, with `tf` imported."""

    def run(source, *arguments):
        (folder / "train.py").write_text("import tensorflow as tf" + textwrap.dedent(source))
        return repro_measure("--json", *arguments)

    return run
