"""A new environment up to its first measurement, against venv and pip. Both start with no cache."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import REPRO, Row, seconds
from repro.environments import CURRENT, versions
from repro.environments.pythons import provide_python

SCRIPT = "import tensorflow as tf\nprint(tf.reduce_sum(tf.ones((256, 256))))\n"


def rows() -> Iterator[Row]:
    for tensorflow in (CURRENT, "2.9.3"):
        with (
            tempfile.TemporaryDirectory() as folder,
            provide_python(versions.get_default_python(tensorflow)) as python,
        ):
            script = Path(folder, "small.py")
            script.write_text(SCRIPT)
            os.sync()
            started = time.perf_counter()
            plain = pip_environment(python, tensorflow, Path(folder))
            subprocess.run([plain, script], check=True, capture_output=True)
            baseline = time.perf_counter() - started
            arguments = ("measure", script, "--tf", tensorflow, "--device", "cpu")
            ours = time_repro(arguments, python, Path(folder))
        yield f"A new {tensorflow} environment and one run", "venv and pip", baseline, ours


def pip_environment(python: Path, tensorflow: str, folder: Path) -> Path:
    """The plain way, with pip's own index settings. Its download cache lies in `folder`."""
    venv = folder / f"plain-{tensorflow}"
    subprocess.run([python, "-m", "venv", venv], check=True)
    # Old releases do not import with the newest protobuf or Keras that they allow.
    needs = ["protobuf<3.21"] if versions.get_series(tensorflow) < (2, 10) else []
    needs += ["keras<2.7"] if versions.get_series(tensorflow) == (2, 6) else []
    options = ["--cache-dir", folder / "pip"]
    seconds([venv / "bin/pip", "install", *options, f"tensorflow=={tensorflow}", *needs])
    return venv / "bin/python"


def time_repro(arguments: tuple[str | Path, ...], python: Path, folder: Path) -> float:
    """Seconds for a command whose cache lies in `folder`, given the Python that pip was given."""
    os.sync()  # Or it would wait for the disk to take what the baseline wrote.
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"REPRO_CACHE_DIR": str(folder / "cache"), "PATH": path}
    return seconds([*REPRO, *arguments], env=variables, cwd=folder)
