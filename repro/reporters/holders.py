"""Holders, their changes and leaks, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from repro.measuring.measurement import Measurement
from repro.output import sanitize_text
from repro.sizes import format_size
from repro.traces.records import AUTOTUNER, Holder, HolderChange, Leak

SHOWN = 8
LONGEST_LAYER = 70
_TUNING = (
    " It cannot do without its copies of an op's operands, so a pool near the need may run out"
    " while XLA compiles. XLA_FLAGS=--xla_gpu_autotune_level=0 turns it off."
)


def format_name(holder: Holder) -> str:
    if not holder.op:
        return "the rest"
    shape = "" if holder.shape is None else f"[{','.join(map(str, holder.shape))}]"
    count = f"{holder.count} x" * (holder.count > 1 and holder.shape is not None)
    op = "" if holder.op == "variable" else holder.op
    words = [count, (holder.dtype or "") + shape, op and f"from {op}"]
    if layer := holder.layer:
        if len(layer) > LONGEST_LAYER:
            layer = ".../" + layer[-LONGEST_LAYER:].split("/", 1)[-1]
        words.append(f"{'in' if op else 'of'} {layer}")
    return " ".join(filter(None, words)).removeprefix("from ")


def format_remarks(holder: Holder) -> str:
    return ", ".join(
        filter(None, [holder.source, "in XLA" * holder.in_xla, "refused" * holder.refused])
    )


def format_title(measurement: Measurement) -> str:
    refused = any(holder.refused for holder in measurement.holders)
    what = "Who held the pool at the refusal" if refused else "Who needs the memory"
    return ", ".join(filter(None, [what, measurement.phase]))


def format_totals_by_kind(holders: Sequence[Holder]) -> str:
    sizes: Counter[str] = Counter()
    for holder in holders:
        sizes["refused" if holder.refused else holder.kind] += holder.bytes
    large = ((kind, size) for kind, size in sizes.most_common() if 200 * size >= sizes.total())
    return ", ".join(f"{kind} {format_size(size)}" for kind, size in large)


def select_largest(holders: Sequence[Holder], count: int = SHOWN) -> list[Holder]:
    """The largest, and the largest that was refused, however small."""
    total = sum(holder.bytes for holder in holders)
    largest = [holder for holder in holders[:count] if 200 * holder.bytes >= total]
    refused = [holder for holder in holders if holder.refused][:1]
    return largest + [holder for holder in refused if holder not in largest]


def format_table(measurement: Measurement, count: int = SHOWN) -> str:
    if not measurement.holders:
        return ""
    lines = [format_title(measurement), f"  In all: {format_totals_by_kind(measurement.holders)}"]
    for holder in select_largest(measurement.holders, count):
        lines.append(
            f"  {format_size(holder.bytes):>11}  {holder.kind:<11}  {_describe_holder(holder)}"
        )
    return sanitize_text("\n".join(lines))


def format_signed_size(change: HolderChange) -> str:
    return f"{'+' if change.bytes > 0 else '-'}{format_size(abs(change.bytes))}"


def format_change(change: HolderChange) -> str:
    sides = f"{format_size(change.before_bytes)} to {format_size(change.after_bytes)}"
    return (
        f"{format_signed_size(change):>12}  {change.kind:<11}  {_describe_holder(change)}: {sides}"
    )


def describe_leak(leak: Leak) -> str:
    text = f"Its memory grows by {format_size(leak.bytes_per_step)} a step"
    if leak.holder:
        text += f", in {leak.holder.kind}: {_describe_holder(replace(leak.holder, count=1))}"
    text += f". It took {leak.steps:,} steps"
    return text + (
        f", and would fill the pool at step {leak.full_at_step:,}." if leak.full_at_step else "."
    )


def list_notes(measurement: Measurement) -> Iterator[str]:
    if measurement.leak:
        yield sanitize_text(describe_leak(measurement.leak))
    if measurement.workspaces:
        size, largest = sum(e.bytes for e in measurement.workspaces), measurement.workspaces[0]
        user = largest.op if not largest.layer else f"{largest.op} in {largest.layer}"
        text = f"At the peak, optional requests held {format_size(size)}, most for {user}."
        yield sanitize_text(text + _TUNING * (largest.op == AUTOTUNER))
    yield from (f"The trace cannot tell {gap}." for gap in measurement.not_traced)


def _describe_holder(holder: Holder) -> str:
    return format_name(holder) + (f" ({extra})" if (extra := format_remarks(holder)) else "")
