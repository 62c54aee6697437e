"""A diagnosis in words: the same for the terminal and for reports."""

import textwrap
from bisect import bisect_right
from itertools import accumulate

from msgspec import Struct

from repro.logs import advice
from repro.logs.diagnosis import Buffer, Cause, Diagnosis, Hint, Span
from repro.sizes import align_size, format_size, get_item_bytes

WIDTH = 100
_BAR_CELLS = 64
_SIZES_SHOWN = 5

HEADLINES: dict[Cause, str] = {
    "capacity": "the request fits the pool, but not what is left of it",
    "oversized": "the request alone is larger than the pool",
    "fragmentation": "enough is free, but no hole is large enough",
    "workspace": "only optional requests were refused, and no operation failed for memory",
    "starved": "the driver or a GPU library could not get memory on the card",
    "host": "the host's memory ran out, not the card's",
    "on_chip": "a kernel wants more of the chip's own fast memory than there is",
    "unknown": "memory ran out, but the log lacks the lines that tell why",
    "none": "the log shows no memory failure",
}
_HINTS: dict[Hint, str] = {
    "autotuning": "Memory ran out during autotuning, when XLA tries several kernels on buffers of "
    "their own. The program may fit without it, unless one of its own tensors is that large.",
    "beside_tensorflow": "TensorFlow also has a pool on the card. JAX cannot use that memory, and "
    "that pool's limit is not JAX's.",
    "outside_pool": "The request was for memory outside the pool. The driver, libraries such as "
    "cuDNN and NCCL, and custom ops get only what the pool leaves.",
    "tiny_pool": "A pool of {limit} is abnormally small. Unless you set that limit, something else "
    "held the card when this process started.",
    "tiny_request": "Only {wanted} was wanted, so almost nothing was free. That points to a card "
    "shared with another process, or else to a pool that earlier tensors fill.",
}


class Section(Struct, frozen=True):
    title: str
    lines: list[str]
    is_table: bool = False
    """Its lines are aligned for a fixed-width font; otherwise they are items of a list."""


class Explanation(Struct, frozen=True):
    headline: str
    sections: list[Section]


def explain(diagnosis: Diagnosis) -> Explanation:
    case = advice.find_nearest_case(diagnosis)
    sections = [
        Section(
            "What failed" if diagnosis.fatal else "What was refused", _format_subject(diagnosis)
        ),
        Section("From the log", [f"> {line}" for line in diagnosis.quotes], is_table=True),
        Section("Arithmetic", _format_arithmetic(diagnosis), is_table=True),
        Section("What fills the pool", _format_pool_contents(diagnosis), is_table=True),
        Section("Largest XLA buffers", _format_buffers(diagnosis), is_table=True),
        Section("Missing from the log", list(diagnosis.missing)),
        Section("Notes", [*_format_hints(diagnosis), *diagnosis.notes]),
        Section("What to try", advice.list_remedies(diagnosis)),
        Section("What will not help", advice.list_myths(diagnosis)),
        Section("Nearest case", [f"`repro run {case[0]}`: {case[1]}."] if case else []),
    ]
    headline = f"{diagnosis.cause}: {_format_headline(diagnosis)}"
    return Explanation(headline, [section for section in sections if section.lines])


def render(diagnosis: Diagnosis, width: int = WIDTH) -> str:
    """The explanation as plain ASCII text."""
    explanation = explain(diagnosis)
    items = textwrap.TextWrapper(width, "  - ", "    ", break_long_words=False)
    items.break_on_hyphens = False
    parts = [f"Cause: {explanation.headline}."]
    for section in explanation.sections:
        lines = [f"  {line}" if section.is_table else items.fill(line) for line in section.lines]
        parts.append("\n".join([section.title, *(line.rstrip() for line in lines)]))
    return "\n\n".join(parts)


def _format_headline(diagnosis: Diagnosis) -> str:
    if "library_start" in diagnosis.hints:
        return "a GPU library failed without saying why, and memory is a likely cause"
    if diagnosis.cause == "capacity" and diagnosis.in_use_bytes is None:
        if diagnosis.card_free_bytes is not None:
            return "the request is larger than the device's free memory"
        return "the XLA program needs more memory than the device has for it"
    if diagnosis.cause == "oversized" and diagnosis.limit_bytes is None and diagnosis.budget_bytes:
        return "the request alone is larger than all the memory that XLA planned for"
    if not diagnosis.fatal and diagnosis.cause in ("starved", "host"):
        return f"{HEADLINES[diagnosis.cause]}; the log shows no failed operation"
    return HEADLINES[diagnosis.cause]


def _format_hints(diagnosis: Diagnosis) -> list[str]:
    wanted = format_size(diagnosis.program_bytes or diagnosis.requested_bytes)
    sizes = {"limit": format_size(diagnosis.limit_bytes), "wanted": wanted}
    return [_HINTS[hint].format(**sizes) for hint in diagnosis.hints if hint in _HINTS]


def _format_subject(diagnosis: Diagnosis) -> list[str]:
    lines = []
    if diagnosis.shape is not None:
        dims = f"[{','.join(map(str, diagnosis.shape))}]"
        each = get_item_bytes(diagnosis.dtype)
        kind = f" of {diagnosis.dtype}" * bool(diagnosis.dtype) + f", {each} bytes each" * bool(
            each
        )
        lines.append(f"Tensor {dims}{kind}" if diagnosis.shape else f"A scalar{kind}")
    if diagnosis.op or diagnosis.location:
        lines.append("Operation " + " at ".join(filter(None, (diagnosis.op, diagnosis.location))))
    if diagnosis.allocator:
        lines.append(f"Allocator {diagnosis.allocator}")
    if diagnosis.refusals > 1:
        sizes = ", ".join(map(format_size, list(dict.fromkeys(diagnosis.refused_bytes))[:10]))
        lines.append(f"{diagnosis.refusals:,} refusals" + f", among them {sizes}" * bool(sizes))
    return lines


def _format_arithmetic(diagnosis: Diagnosis) -> list[str]:
    request, limit, in_use = (
        diagnosis.requested_bytes,
        diagnosis.limit_bytes,
        diagnosis.in_use_bytes,
    )
    free = max(0, limit - in_use) if limit is not None and in_use is not None else None
    room = {
        "capacity": free,
        "oversized": limit if free is None else free,
        "fragmentation": diagnosis.largest_free_bytes,
        "on_chip": limit,
    }.get(diagnosis.cause)
    short = align_size(request) - room if request and room is not None else 0
    if diagnosis.cause == "capacity" and not request and diagnosis.program_bytes and limit:
        short = diagnosis.program_bytes - limit
    tpu = diagnosis.platform == "tpu"
    limit_name = (
        "on-chip limit" if diagnosis.cause == "on_chip" else "HBM" if tpu else "pool's limit"
    )
    held = diagnosis.pool_bytes if (diagnosis.pool_bytes or 0) < 0.99 * (limit or 0) else None
    pool = ("limit_bytes", "in_use_bytes")
    rows: list[tuple[str, int | None, tuple[str, ...]]] = [
        ("requested", request, ("requested_bytes",)),
        ("whole XLA program", diagnosis.program_bytes, ("always",)),
        ("XLA's budget", diagnosis.budget_bytes, ("always",)),
        (limit_name, limit, ("limit_bytes",)),
        ("got from the driver", held, ("pool_bytes",)),
        ("in use", in_use, ("in_use_bytes",)),
        ("free", free, pool),
        ("largest hole", diagnosis.largest_free_bytes, ("largest_free_bytes",)),
        ("short by", short if short > 0 else None, (*pool, "requested_bytes")),
        ("peak so far", diagnosis.peak_bytes, ("peak_bytes",)),
        ("refused by the driver", diagnosis.driver_refused_bytes, ()),
        ("free" if tpu else "free on the card", diagnosis.card_free_bytes, ("always",)),
        (
            "card",
            diagnosis.card_bytes if request or limit or diagnosis.card_free_bytes else None,
            ("always",),
        ),
    ]
    return [
        f"{label:<22}{format_size(size):>12}  "
        + ("" if {"always", *diagnosis.rounded} & set(sources) else f"{size:>18,} bytes")
        for label, size, sources in rows
        if size is not None
    ]


def _format_pool_contents(diagnosis: Diagnosis) -> list[str]:
    lines = (
        [f"[{_draw_pool_bar(diagnosis.pool)}]  # used  + partly  . free"] if diagnosis.pool else []
    )
    listed = sum(size * count for size, count in diagnosis.chunks.items())
    whole = diagnosis.in_use_bytes or listed
    heaviest = sorted(diagnosis.chunks.items(), key=lambda chunk: -chunk[0] * chunk[1])
    for size, count in heaviest[:_SIZES_SHOWN]:
        share = f"{size * count / whole:>5.0%}" if diagnosis.in_use_bytes else ""
        same = "  the size of the request" * (size == align_size(diagnosis.requested_bytes or 0))
        lines.append(
            f"{count:>6} x {format_size(size):>11} = {format_size(size * count):>11}{share}{same}"
        )
    if heaviest and not diagnosis.in_use_bytes:
        lines.append("(only the part of the dump that is in the log)")
    return lines


def _format_buffers(diagnosis: Diagnosis) -> list[str]:
    stored_earlier = (Buffer(shape=shape, size_bytes=size) for shape, size in diagnosis.buffers)
    lines = []
    for buffer in diagnosis.buffer_details or stored_earlier:
        padding = buffer.padding_bytes and f"{format_size(buffer.padding_bytes)} of it padding"
        about = filter(None, (buffer.shape, padding or None, buffer.op, buffer.source))
        lines.append(f"{format_size(buffer.size_bytes):>11}  {'  '.join(about)}")
    return lines


def _draw_pool_bar(pool: tuple[Span, ...]) -> str:
    ends = list(accumulate(span.size_bytes for span in pool))
    used = [0, *accumulate(span.used_bytes for span in pool)]

    def used_below(address: float) -> float:
        index = min(bisect_right(ends, address), len(pool) - 1)
        span = pool[index]
        return used[index + 1] - (ends[index] - address) * span.used_bytes / (span.size_bytes or 1)

    cell = ends[-1] / _BAR_CELLS
    shares = ((used_below((n + 1) * cell) - used_below(n * cell)) / cell for n in range(_BAR_CELLS))
    return "".join("#" if share > 0.95 else "+" if share > 1e-9 else "." for share in shares)
