"""The state of the pool at a refusal, and the cause that follows from it."""

from collections import Counter
from dataclasses import dataclass, field

from repro.logs.diagnosis import Cause, Span
from repro.logs.dump import Dump, select_largest_totals, sum_chunk_bytes
from repro.logs.figures import Figure
from repro.logs.records import Overrun
from repro.sizes import ALIGNMENT, GIB, MIB, align_size

SIZES_SHOWN = 40
ALL_BUT_FULL = 0.02
"""The share of a pool below which its free bytes are only scraps."""
# More than a process's own CUDA context and libraries take beside its tensors.
_OWN_OVERHEAD = 2 * GIB


@dataclass
class Pool:
    limit: Figure | None = None
    in_use: Figure | None = None
    peak: Figure | None = None
    held: Figure | None = None
    largest_free: Figure | None = None
    chunks: Counter[int] = field(default_factory=Counter)
    picture: tuple[Span, ...] = ()


def read_pool(dump: Dump, created_with: Figure | None) -> Pool:
    """Trust a chunk list only if it adds up: it may be cut short, or mixed with another GPU's."""
    chunks = dump.chunks()
    summarised, listed = chunks.summary_total, chunks.used + chunks.free
    pool = Pool(dump.limit or created_with, dump.in_use, dump.peak, dump.pool, dump.largest_free)
    counts = chunks.summarised if summarised >= chunks.used else chunks.listed
    if not pool.in_use or sum_chunk_bytes(counts) <= pool.in_use.most:
        pool.chunks = select_largest_totals(counts, SIZES_SHOWN)
    if pool.in_use and chunks.used:  # the list comes first, so the summary has its top
        pool.in_use = pool.in_use.sharpened(summarised)
    if listed and pool.in_use == Figure(chunks.used):
        stated = pool.held or pool.limit
        unstated = chunks.free and not pool.held  # before 1.14, only the list gives the size
        if unstated or (stated and Figure(listed, ALIGNMENT).overlaps(stated)):
            pool.held, pool.picture = Figure(listed), chunks.picture()
            pool.largest_free = Figure(chunks.largest_free)
    if pool.limit and pool.limit.slack:
        held = pool.held.size if pool.held and not pool.held.slack else None
        if created_with and created_with.overlaps(pool.limit):
            whole_mib = held is not None and held // MIB == created_with.size // MIB
            finer = min(created_with, pool.limit, key=lambda limit: limit.slack)
            pool.limit = finer.sharpened(held if whole_mib else None)
        else:
            pool.limit = pool.limit.sharpened(held)
    return pool


def classify_bfc_failure(request: Figure | None, pool: Pool, driver_refused: bool) -> Cause:
    limit, in_use, held = pool.limit, pool.in_use, pool.held
    if request and limit and request.size > limit.size:
        return "oversized"
    if not (limit and in_use):
        return "unknown"
    if not request:  # no request at all fits a full pool
        return "capacity" if limit.most - in_use.least < ALIGNMENT else "unknown"
    needed, free = align_size(request.size), limit.size - in_use.size
    if needed > free:
        return "capacity"
    if held:
        could_grow = limit.least - held.most >= needed
        short = driver_refused and held.size - in_use.size < needed
        return "starved" if could_grow or short else _classify_fragmented_pool(free, limit.size)
    most_holes = in_use.size // ALIGNMENT + 1
    return (
        "starved"
        if driver_refused or free // most_holes >= needed
        else _classify_fragmented_pool(free, limit.size)
    )


def classify_async_failure(request: Figure, pool: Pool, card_free: int, card_total: int) -> Cause:
    """`cuda_malloc_async` may grow past its limit, so the card is its only bound."""
    if request.size > card_total:
        return "oversized"
    if not pool.in_use:
        return "unknown"
    if (
        request.size <= card_free
        and _classify_fragmented_pool(card_free, card_total) == "fragmentation"
    ):
        return "fragmentation"
    promised = pool.limit.size if pool.limit else card_total - _OWN_OVERHEAD
    return "capacity" if pool.in_use.size + request.size > promised else "starved"


def classify_budget_failure(request: Figure, overrun: Overrun) -> Cause:
    """With no figures for the pool, the compiler's budget stands in for its limit."""
    size, budget = overrun.size.size, overrun.budget.size
    if overrun.of_arguments:
        return "oversized" if request.size > budget else "capacity"
    if request.size <= budget and 2 * request.size < size:  # perhaps another program's request
        return "unknown"
    # This budget leaves the arguments out, so allow as much again for them.
    return "oversized" if request.size > 2 * budget > 0 else "capacity"


def _classify_fragmented_pool(free_bytes: int, total_bytes: int) -> Cause:
    """In a pool that is all but full, only chance makes the scraps add up to a request."""
    return "capacity" if free_bytes < ALL_BUT_FULL * total_bytes else "fragmentation"
