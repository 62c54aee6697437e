import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import repro
from repro.cli import main
from repro.environments import CURRENT, Recipe, provide_environment
from repro.results import load_runs
from repro.suite import runner

MANIFEST = """
title = "A batch that is too large"
cap = "512 MiB"
host_memory = "64 MiB"
workload = "train.py"

[variants.reported]
role = "reported"
args = ["large"]
expect = { outcome = "oom", cause = "oversized", requested_bytes = "1 GiB" }

[variants.smaller]
role = "remedy"
args = ["small"]
expect = { outcome = "fits", peak = "110 MiB", steps = 2 }
"""
REAL_WORKLOAD = """
    import sys
    import tensorflow as tf

    rows = {"large": 256 * 1024, "small": ROWS}[sys.argv[1]]
    batch = tf.ones([rows, 1024])
    print("work: steps=2")
"""


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def results(self):
        return {result["variant"]: result for result in json.loads(self.out)["results"]}


class Project:
    """Somebody's repository, with one case in `memory/batch`, measured by `scripted`."""

    def __init__(self, root, capfd):
        self.root, self.case, self._capfd = root, root / "memory" / "batch", capfd
        self.case.mkdir(parents=True)
        (self.case / "case.toml").write_text(MANIFEST)
        self.workload("")
        self.started = []

    def workload(self, text):
        (self.case / "train.py").write_text(textwrap.dedent(text))

    def really_hold(self, mib):
        """With TensorFlow in place of `scripted`, the remedy holds this much."""
        self.workload(REAL_WORKLOAD.replace("ROWS", str(mib * 256)))

    def edit(self, old, new):
        text = (self.case / "case.toml").read_text()
        assert old in text
        (self.case / "case.toml").write_text(text.replace(old, new))

    def repro(self, *arguments):
        self._capfd.readouterr()
        runner.resolve_device.cache_clear()
        return Ended(main(arguments), *self._capfd.readouterr())

    def run(self, *arguments, only="", workers=0):
        return self.repro(*self._arguments(arguments, only, workers))

    def run_remedy(self, *arguments):
        ended = self.run("--json", *arguments, only=":smaller")
        return ended.status, ended.results["smaller"]

    def start(self, *arguments, only="", workers=0):
        return self.spawn("-m", "repro", *self._arguments(arguments, only, workers))

    def spawn(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *map(str, arguments)]
        # A test run in the background ignores SIGINT, and its children would too.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.started.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return self.started[-1]

    def runs(self):
        return load_runs(self.root / "results")

    def _arguments(self, arguments, only, workers):
        plugin = () if "tensorflow" in (self.case / "train.py").read_text() else ("-p", "scripted")
        return ("run", f"memory{only}", "--device=sim", "--", *plugin, f"-n{workers}", *arguments)


@pytest.fixture(autouse=True)
def reservations(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_RESERVATIONS_DIR", str(tmp_path / "reservations"))
    return tmp_path / "reservations"


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    project = Project(tmp_path / "project", capfd)
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setattr("xdist.workermanage._sys_path", list(sys.path))
    yield project
    for process in project.started:
        with process:
            process.kill()


@pytest.fixture
def project_python(tmp_path_factory):
    """A project's own `python`, which has TensorFlow, pytest and this plugin."""
    python = tmp_path_factory.mktemp("bin") / "python"
    borrowed = Path(repro.__file__).parents[1], sysconfig.get_path("purelib")
    recipe = Recipe(tensorflow=CURRENT, python="{}.{}".format(*sys.version_info))
    with provide_environment(recipe) as environment:
        paths = os.pathsep.join(map(str, (environment.site_packages, *borrowed)))
        command = shlex.join(["env", f"PYTHONPATH={paths}", str(environment.python)])
        python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        python.chmod(0o700)
        yield python
