"""Prove an environment on a card: a kernel of TensorFlow's own, cuBLAS, cuDNN and XLA."""

import json
from pathlib import Path

from .confine import confine_process
from .request import Confinement


def main(confinement_file: Path) -> None:
    """Run under the workload's confinement, which shows that the driver works within it."""
    try:
        confine_process(Confinement(*json.loads(confinement_file.read_text())))
    except OSError as error:
        raise SystemExit(f"{error}. Where nothing can be lost, set REPRO_UNCONFINED=1") from None
    check_answers()


def check_answers() -> None:
    import numpy as np
    import tensorflow as tf

    v1 = tf if tf.__version__.startswith("1.") else tf.compat.v1

    with tf.Graph().as_default():
        fed = v1.placeholder(tf.float32, [1, 8, 8, 8])
        matrix = tf.reshape(fed, [64, 8])
        # Every input is 2, so each answer follows from how many terms it sums.
        with tf.device("/GPU:0"):
            checks = {
                "an elementwise kernel": (fed * fed + fed, 6),
                "cuBLAS": (tf.matmul(matrix, matrix, transpose_b=True), 8 * 4),
                "cuDNN": (v1.nn.conv2d(fed, tf.ones([3, 3, 8, 4]), [1] * 4, "VALID"), 9 * 8 * 2),
            }
            if tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 16):  # Keras 3 compiles.
                checks["XLA"] = (tf.function(lambda x: tf.exp(x - 2) + x, jit_compile=True)(fed), 3)

        config = v1.ConfigProto(allow_soft_placement=False)
        config.gpu_options.allow_growth = True
        with v1.Session(config=config) as session:
            for name, (tensor, expected) in checks.items():
                answer = session.run(tensor, {fed: np.full([1, 8, 8, 8], 2)})
                if not np.allclose(answer, expected, rtol=1e-2):
                    raise SystemExit(f"{name} gave {answer.flat[0]} where {expected} is right")
