"""Memory over a run, stacked by holder."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from repro.traces.holders import Part, describe_op
from repro.traces.names import Names
from repro.traces.records import Band, Holder, Kind, Timeline
from repro.traces.replay import Replay

MAX_BANDS = 9
_STACKED: tuple[Kind, ...] = (
    "weights", "optimizer", "input", "activations", "gradients", "unknown", "workspace",
)  # fmt: skip

Label = tuple[Kind, str]


def build_timeline(replay: Replay, names: Names, known: Sequence[Part]) -> Timeline:
    """`known` are the holders of one moment, which alone tell variables and XLA's buffers."""
    shares: dict[int, Counter[Label]] = defaultdict(Counter)
    for group, holder in known:
        shares[group][_get_label(holder)] += holder.bytes
    samples = replay.samples
    groups = np.concatenate([sample.groups for sample in samples])
    sizes = np.concatenate([sample.sizes for sample in samples])
    columns = np.repeat(np.arange(len(samples)), [len(sample.groups) for sample in samples])
    order = np.argsort(groups, kind="stable")
    distinct, starts = np.unique(groups[order], return_index=True)
    rows: dict[Label, np.ndarray] = defaultdict(lambda: np.zeros(len(samples)))
    for group, own in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
        parts = shares.get(group) or Counter([_get_label(describe_op(group, names)[-1])])
        for label, share in parts.items():
            rows[label][columns[own]] += sizes[own] * (share / parts.total())
    for label in sorted(rows, key=lambda label: -rows[label].max())[MAX_BANDS:]:
        smaller = rows.pop(label)
        rows[label[0], ""] += smaller
    stacked = sorted(rows, key=lambda label: (_STACKED.index(label[0]), -rows[label].max()))
    return Timeline(
        events=replay.count,
        allocations=replay.allocations,
        peak_bytes=replay.peak_bytes,
        places=tuple(sample.number for sample in samples),
        bands=tuple(
            Band(op or "the rest", kind, tuple(rows[kind, op].round().astype(int).tolist()))
            for kind, op in stacked
        ),
        refusals=tuple(place for place, optional in replay.refusals.items() if not optional),
        optional_refusals=tuple(place for place, optional in replay.refusals.items() if optional),
    )


def _get_label(holder: Holder) -> Label:
    return holder.kind, holder.op or ""
