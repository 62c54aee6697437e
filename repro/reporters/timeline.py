"""The geometry of the picture of memory over a run. Positions are percentages of the picture."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from operator import add
from typing import NamedTuple

from repro.measuring.measurement import Measurement
from repro.traces.records import Band, Timeline

# A cap further above the peak than this would squash the picture, so it is only named.
_FARTHEST_CAP = 3


class Layer(NamedTuple):
    band: Band
    shade: int
    """Its place among the bands of its kind."""
    path: str


class Picture(NamedTuple):
    layers: list[Layer]
    """From the top of the stack down, as they are painted."""
    top_bytes: int
    cap_height: float | None
    peak_left: float
    peak_height: float
    refusals: list[float]
    optional_refusals: list[float]
    refused_bytes: int
    refused_from: float
    refused_height: float


def draw_timeline(timeline: Timeline, measurement: Measurement) -> Picture:
    cap, peak = measurement.pool_bytes or measurement.cap_bytes or 0, timeline.peak_bytes
    refused = sum(holder.bytes for holder in measurement.holders if holder.refused)
    held = sum(holder.bytes for holder in measurement.holders) - refused
    shows_cap = cap and (refused or cap <= _FARTHEST_CAP * peak)
    top = max(peak, cap if shows_cap else 1, min(held + refused, 2 * cap) if refused else 0)

    def left(place: int) -> float:
        return round(100 * place / timeline.events, 2)

    def height(size: int) -> float:
        return round(100 * min(size, top) / top, 2)

    lefts = [0, *map(left, timeline.places[1:])]
    totals, layers = [0] * len(lefts), []
    shades: Counter[str] = Counter()
    for band in timeline.bands:
        totals = list(map(add, totals, band.sizes, strict=True))
        layers.append(
            Layer(band, shades[band.kind], _format_step_path(lefts, list(map(height, totals))))
        )
        shades[band.kind] += 1
    return Picture(
        layers=layers[::-1],
        top_bytes=top,
        cap_height=height(cap) if shows_cap else None,
        peak_left=lefts[totals.index(max(totals))],
        peak_height=height(peak),
        refusals=sorted(set(map(left, timeline.refusals))),
        optional_refusals=sorted(set(map(left, timeline.optional_refusals))),
        refused_bytes=refused,
        refused_from=height(held),
        refused_height=height(held + refused) - height(held),
    )


def _format_step_path(lefts: Sequence[float], heights: Sequence[float]) -> str:
    """An SVG path of the area under a staircase, with the origin at the bottom."""
    moves = zip(lefts, pairwise([0, *heights]), strict=True)
    return f"M0 0{''.join(f'H{x:g}V{y:g}' for x, (was, y) in moves if y != was)}H100V0z"
