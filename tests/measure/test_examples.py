"""Every example must do its work, and reach at least what arithmetic says it holds at once."""

from typing import NamedTuple

import pytest

from repro.suite.selection import EXAMPLES

QUICK = {"convnet", "lstm", "mixed_precision", "session"}
ADAM = 3  # The weights and two slots.
CONVOLUTION, RNN = "convolution workspaces", "RNN workspace"


class Expected(NamedTuple):
    floats: int
    work: dict[str, int]
    estimate: str = ""
    """Shows that cuDNN ran, where Keras could have fallen back to something else."""


EXPECTED = {
    "autoencoder": Expected(ADAM * 2 * 4096 * 2048, {"steps": 2}),
    # The first convolution's output, and its gradient.
    "convnet": Expected(2 * 128 * 64 * 64 * 64, {"steps": 4, "predictions": 256}, CONVOLUTION),
    "distributed": Expected(2 * 8 * 64**3 * 32, {"steps": 2}, CONVOLUTION),
    # With the gradient, and its clipped copy.
    "eager_loop": Expected((ADAM + 2) * 2048 * 8192, {"steps": 9}),
    # The widest activation.
    "efficientnet_b0": Expected(64 * 112 * 112 * 96, {"predictions": 128}, CONVOLUTION),
    # Adagrad has one slot.
    "estimator": Expected(2 * (2048 + 4096) * 4096, {"steps": 3}),
    # Three gates in each of two layers, at every step.
    "forecast": Expected(256 * 120 * 128 * 3 * 2, {"steps": 2}, RNN),
    "gan": Expected(ADAM * 100 * 65536 + 128 * 64 * 64 * 64, {"steps": 3}, CONVOLUTION),
    # The cache before and after its last growth.
    "generate": Expected(32000 * 1024 + 64 * (255 + 256) * 1024, {"tokens": 256}),
    "inception_v3": Expected(23_800_000 + 64 * 147 * 147 * (32 + 64), {"batches": 2}, CONVOLUTION),
    "lstm": Expected(ADAM * 20000 * 128 + 64 * 200 * 256 * 4 * 2, {"steps": 2}, RNN),
    # The optimizer counts a step only in the branch where the gradients are finite.
    "mixed_precision": Expected((ADAM + 1) * 2 * 4096 * 4096, {"steps": 3}),
    "mlp": Expected(ADAM * (784 + 4096) * 4096, {"steps": 6, "predictions": 1024}),
    "mobilenet_v2": Expected(64 * 80 * 80 * 96, {"steps": 2}, CONVOLUTION),
    "recommender": Expected(2 * 600_000 * 64, {"steps": 8}),
    # Its convolutions put out over ten million values an image, which the backward pass needs.
    "resnet50": Expected(2 * 25_500_000 + 32 * 10_000_000, {"steps": 2}, CONVOLUTION),
    "session": Expected((ADAM + 1) * 14 * 14 * 64 * 1024, {"steps": 3}, CONVOLUTION),
    # The logits, and each layer's attention weights.
    "transformer": Expected(16 * 512 * (8000 + 2 * 8 * 512), {"steps": 2}),
    # The first skip connection, and what it is joined into.
    "unet": Expected(16 * 128 * 128 * (32 + 64), {"steps": 2}, CONVOLUTION),
    "vgg16": Expected(ADAM * 138_000_000, {"steps": 2}, CONVOLUTION),
    # The weights, the batch and the logits.
    "xla_function": Expected(8192 * 4096 + 2048 * (8192 + 4096), {"steps": 8}),
}


def runs():
    for release in ("current", "2.15"):
        for name in EXPECTED:
            if release == "2.15" or name != "estimator":
                quick = release == "current" and name in QUICK
                yield pytest.param(name, release, marks=() if quick else pytest.mark.slow)


def test_every_example_has_an_expectation():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == set(EXPECTED)


@pytest.mark.tensorflow
@pytest.mark.parametrize(("name", "release"), list(runs()))
def test_an_example_fits_a_t4(repro_measure, folder, name, release):
    found = repro_measure("--json", "--tf", release, script=EXAMPLES / f"{name}.py").json
    expected = EXPECTED[name]
    assert (found["outcome"], found["work"]) == ("fits", expected.work), found["reason"]
    assert found["peak_bytes"] >= 4 * expected.floats
    assert expected.estimate in " ".join(found["estimates"])
    assert [path.name for path in folder.iterdir()] == ["train.py"]
