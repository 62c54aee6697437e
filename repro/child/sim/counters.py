"""XLA increments counters in kernels, which do nothing on `sim`. The host does it instead."""

import contextlib
from typing import Any, Iterator, List, Sequence, Tuple

from ..patching import get_attached, import_internal
from . import bounds, functions, values

_GATHERS_CHECKS = ("All", "LogicalAnd", "Pack", "Identity", "Squeeze", "Reshape")


class _NotACounterError(Exception):
    pass


@contextlib.contextmanager
def track_counters(graph: Any, arguments: Sequence[Any]) -> Iterator[None]:
    compiled = functions.is_compiled(graph)
    counters = get_attached(graph, "counters", lambda: _find_counters(graph)) if compiled else []
    before = [bounds.read_variable(arguments[index], dtype) for index, dtype, _ in counters]
    yield
    for (index, _, amount), value in zip(counters, before):
        bounds.step_counter("AssignAddVariableOp", arguments[index], value, amount)


def _find_counters(graph: Any) -> List[Tuple[int, Any, Any]]:
    """Each argument that steps by a constant. A variable set in any other way is spoiled."""
    counters = []
    for index, handle in enumerate(graph.inputs):
        try:
            steps = list(_list_counter_updates(handle)) if handle.dtype.name == "resource" else []
        except _NotACounterError:
            values.mark_computed(handle)
        else:
            counters += [(index, dtype, sum(each for _, each in steps)) for dtype, _ in steps[:1]]
    return counters


def _list_counter_updates(handle: Any) -> Iterator[Tuple[Any, Any]]:
    for op in handle.consumers():
        graphs = functions.list_callees(op)
        if op.type.startswith(("Assign", "ResourceScatter", "ResourceStridedSlice")):
            yield op.inputs[1].dtype, _get_increment(op, handle)
        elif graphs:
            place = [each is handle for each in op.inputs].index(True)
            place -= op.type in functions.BRANCHES
            inner = [list(_list_counter_updates(graph.inputs[place])) for graph in graphs]
            if len(graphs) == 1 or (op.type == "If" and _is_finiteness_check(op.inputs[0])):
                yield from inner[0]
            elif any(inner):
                raise _NotACounterError


def _get_increment(write: Any, handle: Any) -> Any:
    constant = import_internal("framework.tensor_util").constant_value
    value, amount = write.inputs[1], None
    if write.type == "AssignAddVariableOp":
        amount = constant(value)
    elif write.type == "AssignVariableOp" and value.op.type == "AddV2":  # v.assign(v + 1)
        old, added = value.op.inputs
        if old.op.type == "ReadVariableOp" and old.op.inputs[0] is handle:
            amount = constant(added)
    if amount is None or not values.is_whole(value.dtype):
        raise _NotACounterError
    return amount


def _is_finiteness_check(condition: Any) -> bool:
    """Is it true when some tensors are all finite, as loss scaling asks?"""
    op = condition.op
    parts = op.inputs if op.type in ("Pack", "LogicalAnd") else op.inputs[:1]
    return op.type == "IsFinite" or (
        op.type in _GATHERS_CHECKS and all(map(_is_finiteness_check, parts))
    )
