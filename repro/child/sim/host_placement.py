"""Move small operations to the host, and move back those whose values turn out to decide nothing.

A move is not free: it cuts XLA's clusters, and takes a mask of unknown size off the device.
"""

import os
from typing import Any, Set

from .. import scenarios
from ..patching import get_attached, import_internal
from . import values

_NEEDS_NO_VALUE = ("Cast", "OneHot", "GatherV2", "ResourceGather", "Select", "SelectV2")


def move_to_host(op: Any) -> None:
    op._set_device(values.HOST)
    try:
        op.get_attr("_class")
    except ValueError:
        return
    from tensorflow.core.framework.attr_value_pb2 import AttrValue

    op._set_attr("_class", AttrValue(list=AttrValue.ListValue()))  # Or it would follow its group.


def move_provisionally(op: Any) -> None:
    if scenarios.current.moves:
        get_attached(op.graph, "moved", list).append((op, op.device))
        move_to_host(op)


def finalize_placement(function: Any) -> bool:
    """Call as a function's graph is frozen. Returns whether a cluster is cut even so."""
    results = {id(output) for output in function.outputs}
    needed: Set[str] = set()
    idle: Set[str] = set()
    cuts = False
    for op, device in reversed(get_attached(function, "moved", list)):
        if _is_needed(op, results, needed, idle):
            needed.add(op.name)
            cuts = cuts or (_is_auto_clustering() and _uses_cluster_shape(op))
        op._set_device(values.HOST if op.name in needed else device)
    return cuts


def _is_needed(first: Any, results: Set[int], needed: Set[str], idle: Set[str]) -> bool:
    pending, seen = [first], {first.name}
    while pending:
        for tensor in pending.pop().outputs:
            if id(tensor) in results:
                return True
            for op in tensor.consumers():
                if op.name in needed or _affects_allocation(op, tensor):
                    return True
                if _propagates_value(op) and op.name not in seen and op.name not in idle:
                    seen.add(op.name)
                    pending.append(op)
    idle |= seen
    return False


def _get_origin(op: Any) -> str:
    return str(getattr(op, "_repro_origin", values.INHERITED))


def _propagates_value(op: Any) -> bool:
    return _get_origin(op) in (values.HOSTED, values.INHERITED)


def _affects_allocation(op: Any, tensor: Any) -> bool:
    """Could the tensor's value change what this operation allocates, or outlive the function?"""
    if _get_origin(op) == values.KNOWN:
        return False
    if op.op_def.is_stateful or any(each.type.endswith("func") for each in op.op_def.attr):
        return not op.type.startswith("ResourceApply")
    if any(map(values.is_opaque, [*op.inputs, *op.outputs])) or op.type in ("Switch", "LoopCond"):
        return True
    name = values.get_argument_name(
        op.op_def, list(map(id, op.inputs)).index(id(tensor)), op.get_attr
    )
    if values.is_size(op.type, name) or hasattr(op, "_repro_bounded"):
        return True
    return not _propagates_value(op) and tensor.dtype.is_integer and op.type not in _NEEDS_NO_VALUE


def _uses_cluster_shape(op: Any) -> bool:
    """Does it work on the shape of a tensor that a cluster would make?"""
    pending, seen = [op], set()
    while pending:
        op = pending.pop()
        if _get_origin(op) == values.KNOWN and any(map(values.is_computed, op.inputs)):
            return True
        if _propagates_value(op) and op.name not in seen:
            seen.add(op.name)
            pending += [each.op for each in op.inputs]
    return False


def _is_auto_clustering() -> bool:
    flags = os.environ.get("TF_XLA_FLAGS", "")
    asked = getattr(import_internal("eager.context").context(), "optimizer_jit", False)
    return bool(asked) or "auto_jit=1" in flags or "auto_jit=2" in flags
