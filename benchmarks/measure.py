"""`repro measure` beside the same script run bare on the same simulated card."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import REPRO, Row, best_of
from repro.environments import CURRENT, Recipe
from repro.measuring.cards import find_card
from repro.measuring.devices import sim
from repro.measuring.devices.device_context import join_search_path
from repro.measuring.job import Job
from repro.suite.selection import EXAMPLES

CARD = "T4"
MEASURE = (*REPRO, "measure", "--device=sim", "--card", CARD)
TRAINING = """
import keras
wide = [keras.layers.Dense(1024, "relu") for _ in range(4)]
model, optimizer = keras.Sequential([keras.Input((256,)), *wide]), keras.optimizers.Adam()
def step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x, training=True))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
"""
# None of these reads a value. Kernels take no time on sim, so the tiny ops are only dispatch.
SCRIPTS = {
    "one tensor": "tf.ones((2**10, 2**10))",
    "200 steps in a graph": f"{TRAINING}step = tf.function(step)\n"
    "for _ in range(200): step(tf.ones((64, 256)))",
    "20 eager steps": f"{TRAINING}for _ in range(20): step(tf.ones((64, 256)))",
    "200,000 tiny allocations in a graph": """
@tf.function
def churn(x):
    for _ in tf.range(50_000):
        x = tf.concat([x[1:], x[:1]], 0) * tf.reduce_sum(x)
    return x
churn(tf.ones([1023]))""",
    "60,000 tiny eager ops": "x = tf.ones([1023])\nfor _ in range(30_000): x = tf.tanh(x) + x",
}


def written(source: str, folder: Path) -> Path:
    (script := folder / "script.py").write_text(f"import tensorflow as tf\n{source}\n")
    return script


@contextlib.contextmanager
def bare_python(python: str | None = None) -> Iterator[tuple[list[str], Path]]:
    """The command for a Python that sees the simulated card, and a folder to work in."""
    recipe = Recipe(tensorflow=CURRENT, python=python)
    job = Job(script=Path(), environment=recipe, device="sim", card=find_card(CARD))
    with tempfile.TemporaryDirectory() as folder, sim.open_device(job, Path(folder)) as seat:
        # Not preloaded, the stand-in is only a driver, and leaves TensorFlow's wait as it is.
        variables = seat.variables | seat.flags | {"LD_PRELOAD": ""}
        variables["PATH"] = join_search_path(*seat.list_tool_directories(), os.environ["PATH"])
        yield ["env", *map("=".join, variables.items()), str(seat.environment.python)], Path(folder)


def rows() -> Iterator[Row]:
    with bare_python() as (bare, folder):

        def row(work: str, script: Path, repeats: int, status: int = 0) -> Row:
            times = best_of(repeats, [*bare, script], [*MEASURE, script], status=status, cwd=folder)
            return f"`measure`, {work}", "the script, bare", *times

        for work, source in SCRIPTS.items():
            yield row(work, written(source, folder), 3)
        yield row("`mlp.py`, which reads values", EXAMPLES / "mlp.py", 1)
        yield row("a tensor that is refused", written("tf.ones((2**10, 2**23))", folder), 1, 1)
