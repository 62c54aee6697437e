"""A test marked `gpu_memory` beside the same test unmarked, and one more import of TensorFlow."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import TRAINING, bare_python
from benchmarks.timing import Row, best_of

MARK = '@pytest.mark.gpu_memory(cap="8 GiB")'
TESTS = {
    "a training step": "step(tf.ones((64, 256)))",
    "a training step, and reading a value": "step(x := tf.ones((64, 256))); model(x).numpy()",
}


def source(mark: str, body: str) -> str:
    inside = f"{TRAINING}{body}".replace("\n", "\n    ")
    return f"import pytest, tensorflow as tf\n{mark}\ndef test_it():{inside}\n"


def rows() -> Iterator[Row]:
    # The project's environment has TensorFlow, and borrows pytest and the plugin from this one.
    borrowed = Path(__file__).parents[1], sysconfig.get_path("purelib")
    with bare_python("{}.{}".format(*sys.version_info)) as (bare, folder):
        (own,) = Path(bare[-1]).parents[1].glob("lib/*/site-packages")
        paths = os.pathsep.join(map(str, (own, *borrowed)))
        for work, body in TESTS.items():
            (folder / "test_plain.py").write_text(source("", body))
            (folder / "test_marked.py").write_text(source(MARK, body))
            importing, plain, marked = best_of(
                3,
                [*bare, "-c", "import tensorflow"],
                [*bare, "-m", "pytest", "test_plain.py"],
                [bare[-1], "-m", "pytest", "test_marked.py", "--repro-device=sim"],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": paths},
            )
            baseline = f"unmarked, and {importing:.2f} s to import TensorFlow"
            yield f"A marked test: {work}", baseline, plain + importing, marked
