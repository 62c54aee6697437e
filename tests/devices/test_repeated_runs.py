"""On `gpu` and `cpu`, only a single plain `measure` may change real files or reach a server."""

import json
import select
import socket
import sys
from pathlib import Path

import pytest

from repro.environments import CURRENT, Recipe, provide_environment
from repro.measuring.confinement import find_driver_paths

SCRIPT = """
import contextlib, multiprocessing, os, socket, sys
from pathlib import Path
import tensorflow as tf

multiprocessing.Lock()
tf.ones([4, 2**18])
Path("model.keras").write_text("overwritten")
with contextlib.suppress(OSError):
    Path(os.environ["CUDA_CACHE_PATH"], "kernel").touch()
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", int(sys.argv[1])))
print("work: steps=1")
"""
LAUNCH = """
import os, runpy, sys
from repro.measuring.devices import gpu
gpu.run_smoke_test = lambda *_: None  # The stand-in computes nothing.
os.chdir(sys.argv.pop(1))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
RESTRICTED = Path(__file__).parents[1] / "measure" / "restricted.py"


@pytest.fixture
def measure(machine, tmp_path):
    """Return a function that runs `repro measure`, and gives its JSON and its side effects."""
    machine.install("T4")
    machine.install_toolkit()
    (project := tmp_path / "project").mkdir()
    (project / "train.py").write_text(SCRIPT)
    (project / "model.keras").write_text("trained")

    def run(system, *options):
        with (
            provide_environment(Recipe(tensorflow=CURRENT)) as environment,
            socket.create_server(("127.0.0.1", 0)) as server,
        ):
            command = ["measure", "train.py", "--json", f"--python={environment.python}", *options]
            ended = machine.run(
                *("-c", LAUNCH, project, RESTRICTED, system, *command),
                *("--", str(server.getsockname()[1])),
                CUDA_CACHE_PATH=str(tmp_path / "kernels"),
                REPRO_CACHE_DIR=str(tmp_path / "cache"),
            )
            print(ended.stderr, file=sys.stderr)
            effects = {
                "checkpoint": (project / "model.keras").read_text() != "trained",
                "server": bool(select.select([server], [], [], 0)[0]),
                "kernel cache": (tmp_path / "kernels" / "kernel").exists(),
            }
        return json.loads(ended.stdout), {name for name, happened in effects.items() if happened}

    return run


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("system", "options", "expected_effects"),
    [
        ("open", ["--device=gpu", "--largest=BATCH=1:1"], {"kernel cache"}),
        ("container", ["--device=gpu", "--try"], {"kernel cache"}),
        ("container", ["--device=cpu", "--largest=BATCH=1:1"], set()),
        ("open", ["--device=gpu"], {"checkpoint", "server"}),
    ],
)
def test_side_effects(measure, system, options, expected_effects):
    measurement, effects = measure(system, *options)
    assert (measurement["outcome"], measurement["work"]) == ("fits", {"steps": 1})
    assert effects == expected_effects


def test_a_kernel_cache_that_contains_the_project_is_not_made_writable(tmp_path):
    project = tmp_path / "project"
    assert tmp_path not in find_driver_paths({"CUDA_CACHE_PATH": str(tmp_path)}, project)
    assert project / "jit" in find_driver_paths({"CUDA_CACHE_PATH": "jit"}, project)
