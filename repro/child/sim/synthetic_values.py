"""Make up the values that Python reads. They follow from the scenario and the count of reads."""

from typing import Any, Optional, Tuple

import numpy as np

from ..scenarios import Scenario

Span = Tuple[int, int]
"""The least and the greatest that a whole number can be."""

_PERIOD = 2**17
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, however few are taken.
_ORDINARY_TOKENS = 4, 10  # Vocabularies start with padding and the end of the text.


def generate_array(scenario: Scenario, tick: int, like: Any, span: Optional[Span] = None) -> Any:
    """An array of the same shape and type."""
    places = np.arange(min(like.size, _PERIOD))
    if like.dtype.kind == "b":
        pattern = _generate_booleans(scenario.level, places)
    elif like.dtype.kind in "iu":
        limits = np.iinfo(like.dtype)
        pattern = _generate_integers(scenario.level, _generate_fractions(places + tick), span).clip(
            limits.min, limits.max
        )
    else:
        pattern = _generate_floats(scenario.level, tick, places)
        if like.dtype == np.float16:
            pattern = np.clip(pattern / max(1, abs(scenario.level) / 1000), -6e4, 6e4)
    made = np.resize(pattern.astype(like.dtype), like.shape)
    if not scenario.level and like.dtype.kind == "f" and like.ndim > 1 and like.shape[-1] > 1:
        made /= made.sum(-1, keepdims=True, dtype="float64")  # Rows may be probabilities.
    return made


def _generate_fractions(places: Any) -> Any:
    return (0.5 + places * _GOLDEN) % 1


def _generate_booleans(level: float, places: Any) -> Any:
    return np.full(len(places), level > 0.5) if level else _generate_fractions(places) > 0.5


def _generate_integers(level: float, spread: Any, span: Optional[Span]) -> Any:
    least, greatest = span or (0, max(1, int(level)))
    if level:
        return np.full(len(spread), greatest if level > 0.5 else least)
    quarter = (greatest - least + 1) / 4
    low, high = (least + quarter, least + 3 * quarter) if span else _ORDINARY_TOKENS
    return np.floor(low + spread * (high - low))


def _generate_floats(level: float, tick: int, places: Any) -> Any:
    """Single numbers move, so that neither a loss nor a score stalls in every scenario."""
    fading = 1 / (1 + tick / 200)
    if len(places) == 1:
        if not level:
            return np.array([0.1 + 0.6 * fading])
        if abs(level) > 100:
            return np.array([level * (1 + tick / 1000)])
        return np.array([level * (1 - 0.009 * fading if level > 0.5 else fading)])
    if not level:
        return 0.001 + 0.998 * _generate_fractions(places)
    # The first is the largest of low values and the last of high ones, as for whole numbers.
    ramp = places / _PERIOD if level > 0.5 else -places / _PERIOD
    # Mild arrays stay as they are, for a script that checks that two results are equal.
    return level * (1 + fading * (abs(level) > 100)) + abs(level) * (ramp - 1) / 200
