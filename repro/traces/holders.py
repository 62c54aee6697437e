"""Who holds the memory at one moment of a trace."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from repro.sizes import ALIGNMENT, align_size
from repro.traces import events as kinds
from repro.traces.event_groups import EventGroups
from repro.traces.names import DTYPES, XLA, Names, Variable
from repro.traces.records import CHOSEN, Holder
from repro.traces.replay import compute_group_ids, extract_site
from repro.traces.xla import Program

Part = tuple[int, Holder]
"""A holder, and the group id of the allocations that it is made of."""


@dataclass
class _AllocationGroup:
    """Allocations that differ only in their addresses."""

    group: int
    name: str
    site: int
    requested: int
    spare: int
    holder: Holder
    count: int

    @property
    def may_be_xla(self) -> bool:
        return self.holder.op == XLA or self.spare > 0


def identify_holders(events: EventGroups, names: Names, programs: Sequence[Program]) -> list[Part]:
    """Name each allocation and refusal among these events, which come oldest first."""
    is_variable = events["kind"] == kinds.VARIABLE
    lots = list(_describe_groups(events[~is_variable], names))
    numbers: Counter[int] = Counter()
    for number, count in events[["op", "count"]][is_variable].tolist():
        numbers[number] += count
    variables = [(names.variables[n], count) for n, count in numbers.items() if n]
    parts = list(_match_variables(lots, variables, names))
    for lot in (allocation_group for allocation_group in lots if allocation_group.count):
        inside = list(_split_xla_block(lot, names, programs)) if lot.may_be_xla else []
        parts += [
            (lot.group, holder)
            for holder in inside or [_set_holder_size(lot.holder, lot, lot.count)]
        ]
    return parts


def _describe_groups(events: EventGroups, names: Names) -> Iterator[_AllocationGroup]:
    fields = ("kind", "optional", "dtype", "rank", "shape", "requested", "spare", "count")
    columns = (events[field].tolist() for field in fields)
    describe = cache(lambda group: describe_op(group, names))
    for group, *row in zip(compute_group_ids(events).tolist(), *columns, strict=True):
        kind, optional, dtype, rank, sides, requested, spare, count = row
        name, op_type, holder = describe(group)
        if not optional and rank != kinds.NO_SHAPE:
            holder = replace(holder, shape=tuple(sides[:rank]), dtype=DTYPES.get(dtype))
            holder = replace(holder, kind="workspace") if _is_scratch(holder) else holder
        elif not (optional or op_type):
            holder = Holder(bytes=0, kind="unknown")
        holder = replace(holder, refused=kind == kinds.REFUSAL)
        yield _AllocationGroup(
            group, name, extract_site(group), requested, spare * ALIGNMENT, holder, count
        )


def describe_op(group: int, names: Names) -> tuple[str, str, Holder]:
    """The name and the type of the group's kernel, and what they and its site tell."""
    name, op_type = names.kernel(group >> 32)
    describe = names.workspace if group & 1 else names.holder
    return name, op_type, describe(name, op_type, extract_site(group))


def _is_scratch(holder: Holder) -> bool:
    bytes_only = holder.dtype in ("uint8", "int8") and len(holder.shape or ()) == 1
    return bytes_only and holder.kind != "input"


def _match_variables(
    lots: Sequence[_AllocationGroup], variables: Sequence[tuple[Variable, int]], names: Names
) -> Iterator[Part]:
    """Take from the lots the buffers of live variables.

    A variable adopts a buffer that some op made, so it is known by its size: first among the ops
    under the variable's own name, and then among the oldest that are no gradients.
    """
    by_size: dict[int, list[_AllocationGroup]] = defaultdict(list)
    by_scope: dict[tuple[int, str], list[_AllocationGroup]] = defaultdict(list)
    for lot in lots:
        if lot.holder.kind not in ("gradients", "workspace"):
            by_size[lot.requested].append(lot)
            scope = re.split("/(?:Initializer|Assign)", lot.name)[0]
            by_scope[lot.requested, scope].append(lot)
    wanted = [count for _, count in variables]
    for by_name in (True, False):
        for index, (variable, _) in enumerate(variables):
            holder, size = names.describe_variable(variable), variable.size
            for lot in by_scope.get((size, holder.layer or ""), ()) if by_name else by_size[size]:
                if not wanted[index]:
                    break
                if lot.count and lot.holder.shape in (None, holder.shape):
                    taken = min(lot.count, wanted[index])
                    lot.count, wanted[index] = lot.count - taken, wanted[index] - taken
                    yield (
                        lot.group,
                        _set_holder_size(replace(holder, refused=lot.holder.refused), lot, taken),
                    )


def _set_holder_size(holder: Holder, lot: _AllocationGroup, count: int) -> Holder:
    return replace(holder, bytes=count * align_size(lot.requested), count=count)


def _split_xla_block(
    lot: _AllocationGroup, names: Names, programs: Sequence[Program]
) -> Iterator[Holder]:
    if lot.holder.kind == "workspace":
        return
    function = lot.name.strip("_")
    for program in sorted(programs, key=lambda program: function not in program.name):
        if parts := program.parts(lot.requested, lean=bool(lot.spare), kept=lot.count > 1):
            break
    else:
        return
    for buffer, size in parts:
        holder = replace(
            names.holder(*program.origin(buffer), lot.site),
            bytes=size * lot.count,
            count=lot.count,
            shape=buffer.shape,
            dtype=buffer.dtype,
            refused=lot.holder.refused,
            in_xla=True,
        )
        yield replace(holder, kind="workspace") if _is_scratch(holder) else holder
    if lot.spare:
        yield Holder(bytes=lot.spare * lot.count, kind="workspace", op=CHOSEN, in_xla=True)
    if padding := align_size(lot.requested) - lot.spare - sum(size for _, size in parts):
        yield replace(lot.holder, bytes=padding * lot.count, count=0, shape=None, in_xla=True)
