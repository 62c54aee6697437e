"""Put like tensors together, and hold two lists of holders against each other."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from repro.traces.records import Holder, HolderChange

MAX_HOLDERS = 200
SHOWN_CHANGES = 5
_NUMBERS = re.compile(r"_?\d+")


def group_holders(tensors: Iterable[Holder]) -> tuple[Holder, ...]:
    """Largest first. Layers that differ only in their numbers are one holder."""
    holders = _merge_by_key(
        lambda holder: (*_get_identity_key(holder), holder.source, holder.refused, holder.in_xla),
        tensors,
    )
    total = sum(holder.bytes for holder in holders)
    return _truncate_holders(
        holders, min(MAX_HOLDERS, sum(holder.bytes * 2000 >= total for holder in holders))
    )


def summarize_holders(holders: Iterable[Holder], count: int) -> tuple[Holder, ...]:
    """A short list that still serves for `changes`."""
    return _truncate_holders(_merge_by_key(_get_identity_key, holders), count)


def _merge_by_key(key: Callable[[Holder], object], holders: Iterable[Holder]) -> list[Holder]:
    groups: dict[object, list[Holder]] = defaultdict(list)
    for holder in holders:
        groups[key(holder)].append(holder)
    return sorted(map(_merge_holders, groups.values()), key=lambda holder: -holder.bytes)


def _truncate_holders(holders: Sequence[Holder], count: int) -> tuple[Holder, ...]:
    """The first few, and one nameless holder for the rest of each kind."""
    named: list[Holder] = []
    rest: list[Holder] = []
    for index, holder in enumerate(holders):
        (named if holder.refused or (holder.op and index < count) else rest).append(holder)
    named += _merge_by_key(_get_identity_key, map(_anonymize_holder, rest))
    return tuple(sorted(named, key=lambda holder: -holder.bytes))


def _anonymize_holder(holder: Holder) -> Holder:
    return Holder(bytes=holder.bytes, count=holder.count, kind=holder.kind)


def compare_holders(before: Sequence[Holder], after: Sequence[Holder]) -> list[HolderChange]:
    """Largest change first. Source lines move between versions, so they are not compared."""
    sides: dict[object, tuple[list[Holder], list[Holder]]] = defaultdict(lambda: ([], []))
    shared = {_get_identity_key(holder) for holder in before} & {
        _get_identity_key(holder) for holder in after
    }
    gone, new = (
        {
            _get_similarity_key(holder)
            for holder in side
            if holder.op and _get_identity_key(holder) not in shared
        }
        for side in (before, after)
    )
    renamed = gone & new
    unlisted = [_get_smallest_listed(after), _get_smallest_listed(before)]
    for side, holders in enumerate((before, after)):
        for holder in holders:
            key = _get_identity_key(holder)
            if holder.shape and key not in shared and _get_similarity_key(holder) in renamed:
                key = _get_similarity_key(holder)
            elif not holder.op or (key not in shared and holder.bytes <= unlisted[side]):
                holder = _anonymize_holder(holder)
                key = _get_identity_key(holder)  # The other side may have it too, among its rest.
            elif key not in shared:
                key = key[:3]  # So a holder whose shape changed is one change, and not two.
            sides[key][side].append(holder)
    found = []
    for earlier, later in sides.values():
        was, now = (sum(holder.bytes for holder in holders) for holders in (earlier, later))
        if was != now:
            fields: dict[str, Any] = asdict(_merge_holders(later or earlier)) | {"bytes": now - was}
            found.append(HolderChange(**fields, before_bytes=was, after_bytes=now))
    return sorted(found, key=lambda change: -abs(change.bytes))


def find_largest_changes(before: Sequence[Holder], after: Sequence[Holder]) -> list[HolderChange]:
    """The few that are shown unasked. None, if either side was not traced."""
    changes = compare_holders(before, after)[:SHOWN_CHANGES] if before and after else []
    return [change for change in changes if 100 * abs(change.bytes) >= abs(changes[0].bytes)]


def _get_identity_key(holder: Holder) -> tuple[object, ...]:
    return holder.kind, holder.op, _strip_numbers(holder.layer), holder.shape, holder.dtype


def _get_similarity_key(holder: Holder) -> tuple[object, ...]:
    """What stays when a release renames a layer, or brings a batch to the GPU by another op."""
    return holder.kind, None if holder.kind == "input" else holder.op, holder.shape, holder.dtype


def _get_smallest_listed(holders: Sequence[Holder]) -> int:
    """No holder within a list's rest can be larger than this."""
    rest = sum(holder.bytes for holder in holders if not holder.op)
    return min([rest, *(holder.bytes for holder in holders if holder.op)])


def _strip_numbers(layer: str | None) -> str | None:
    return layer and _NUMBERS.sub("", layer).replace("*", "")


def _merge_holders(holders: Sequence[Holder]) -> Holder:
    largest = max(holders, key=lambda holder: holder.bytes)
    layers = {tuple((holder.layer or "").split("/")) for holder in holders}
    parts = (
        alike[0] if len(set(alike)) == 1 else _mask_numbers(max(alike, key=len))
        for alike in zip(*layers, strict=False)
    )
    return replace(
        largest,
        bytes=sum(holder.bytes for holder in holders),
        count=sum(holder.count for holder in holders),
        layer="/".join(parts) or None,
    )


def _mask_numbers(name: str) -> str:
    return re.sub(r"(_?\d+|\*)+", "*", name)
