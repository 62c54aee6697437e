"""Where Keras changed along with TensorFlow: run each with the other side's, to tell the cause."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from repro.environments.versions import get_series
from repro.measuring.measurement import Measurement
from repro.search.bisection.criterion import Criterion

FIRST_WITH_KERAS_APART = (2, 6)
"""Before it, `tf.keras` is part of TensorFlow's own wheel."""

Cause = Literal["tensorflow", "keras", "both", "either", "unknown"]
Keras = tuple[str, str]
"""The name that it is published under, and its version."""


class Crossing(Struct, frozen=True, kw_only=True):
    cause: Cause
    keras_before: Keras
    keras_after: Keras
    only_keras: str
    """The run of the older TensorFlow with the newer Keras."""
    only_tensorflow: str


def attribute_change(
    criterion: Criterion,
    before: tuple[str, Measurement],
    after: tuple[str, Measurement],
    measure_with: Callable[[str, Keras], tuple[str, Measurement]],
) -> Crossing | None:
    (older, one), (newer, other) = before, after
    old_keras, new_keras = _find_keras(one), _find_keras(other)
    if not old_keras or not new_keras or old_keras == new_keras:
        return None
    only_keras, by_keras = measure_with(older, new_keras)
    only_tensorflow, by_tensorflow = measure_with(newer, old_keras)
    shown = (
        _shows_change(criterion, one, measurement, other)
        for measurement in (by_keras, by_tensorflow)
    )
    return Crossing(
        cause=classify_cause(*shown),
        keras_before=old_keras,
        keras_after=new_keras,
        only_keras=only_keras,
        only_tensorflow=only_tensorflow,
    )


def classify_cause(keras_alone: bool | None, tensorflow_alone: bool | None) -> Cause:
    """From whether each alone makes the change. None is a pair that gave no answer."""
    match keras_alone, tensorflow_alone:
        case True, True:
            return "either"
        case False, False:
            return "both"
        case None, None:
            return "unknown"
        case (True, _) | (_, False):
            return "keras"
        case _:
            return "tensorflow"


def _shows_change(
    criterion: Criterion, before: Measurement, crossed: Measurement, after: Measurement
) -> bool | None:
    if criterion.explain_unknown(crossed):
        return None
    return criterion.direction(before, crossed) == criterion.direction(before, after)


def _find_keras(measurement: Measurement) -> Keras | None:
    if not measurement.tensorflow or get_series(measurement.tensorflow) < FIRST_WITH_KERAS_APART:
        return None
    packages = measurement.setup.packages
    return next(((n, packages[n]) for n in ("keras", "keras-nightly") if n in packages), None)
