"""Inputs that stand in for computed ones: the largest result, or the values of a healthy run."""

import re
from typing import Any, List, NamedTuple, Optional, Sequence

import tensorflow as tf

from .. import scenarios
from ..patching import import_internal
from ..records import Estimate
from ..trace.frames import format_user_location
from . import values
from .notes import Note, create_unbounded_reason

# Their GPU kernels count on the device and read the count back. Each has the inputs that decide it.
_SIZED_BY_VALUES = {
    "Where": [0],
    "Unique": [0],
    "UniqueWithCounts": [0],
    "DynamicPartition": [1],
    **{f"NonMaxSuppression{version}": [0, 1] for version in ("", "V2", "V3", "V4", "V5")},
    "SparseFillEmptyRows": [0],
    "RaggedFillEmptyRows": [0],
    "SparseSlice": [0],
    "SparseSplit": [1],
    **{f"SparseSegment{kind}GradV2": [1] for kind in ("Sum", "Mean", "SqrtN")},
}
_UPDATES_IN_PLACE = re.compile("Resource(Scatter|StridedS|(Sparse)?Apply)|Assign(Add|Sub)V")
_HEALTHY = Estimate("finite_values")
_CHECKS = {"IsFinite": "All", "IsNan": "Any", "IsInf": "Any"}


class Substitute(NamedTuple):
    """Run the operation on the host, with these inputs."""

    inputs: List[Any]
    note: Optional[Note] = None


def is_sized_by_values(op_type: str) -> bool:
    return op_type in _SIZED_BY_VALUES


def is_size_in_doubt(op_type: str, inputs: Sequence[Any]) -> bool:
    return any(values.is_computed(inputs[index]) for index in _SIZED_BY_VALUES.get(op_type, []))


def find_substitute(
    op_type: str, inputs: Sequence[Any], partitions: int = 0
) -> Optional[Substitute]:
    """None for an operation that needs nothing of the kind."""
    if is_sized_by_values(op_type):
        if not is_size_in_doubt(op_type, inputs):
            return Substitute(list(inputs))
    elif op_type not in ("Assert", "All", "Any", *_CHECKS) or not values.is_computed(inputs[0]):
        return None
    # What the real inputs cost must still be paid, though nothing reads them now.
    with tf.device(values.HOST), tf.control_dependencies(inputs):
        if not is_sized_by_values(op_type):
            return _create_passing_check(op_type, *inputs)
        selecting = _create_selection_inputs(op_type, partitions, *inputs)
    note = Estimate("largest_size", f"the size of {op_type}{format_user_location()}")
    return (
        Substitute(selecting, note)
        if selecting
        else Substitute(list(inputs), create_unbounded_reason(f"a {op_type}"))
    )


def _create_selection_inputs(
    op_type: str, partitions: int, first: Any, *rest: Any
) -> Optional[List[Any]]:
    """Inputs from which the operation selects everything, or else one element."""
    if op_type == "Where":
        if scenarios.current.fewest:
            one = tf.reshape(tf.range(tf.size(first)) < 1, tf.shape(first))
            return [tf.cast(one, first.dtype)]
        return [tf.ones(tf.shape(first), first.dtype)]
    apart = 0 if scenarios.current.fewest else 1
    if op_type.startswith("Unique") and not values.is_opaque(first):
        return [tf.cast(tf.range(tf.size(first)) * apart, first.dtype)]
    if op_type.startswith("NonMaxSuppression"):
        rows = tf.cast(tf.range(tf.shape(first)[0]) * apart, first.dtype)
        boxes = tf.stack([rows, rows, rows + 1, rows + 1], axis=1)
        return [boxes, tf.fill(tf.shape(rows), first.dtype.max), *rest[1:]]
    if op_type == "DynamicPartition" and rest[0].shape.ndims:  # Any part may get every row.
        data, parts = (each[:1] if scenarios.current.fewest else each for each in (first, *rest))
        dealt = [tf.fill(tf.shape(parts), number) for number in range(partitions)]
        return [tf.concat([data] * partitions, 0), tf.concat(dealt, 0)]
    return None


def _create_passing_check(op_type: str, first: Any, *rest: Any) -> Optional[Substitute]:
    if op_type == "Assert":
        return Substitute([tf.constant(True), *rest])
    if op_type in _CHECKS and values.is_small(first, 1, 0):
        return Substitute([tf.zeros(first.shape, first.dtype)], _HEALTHY)
    checked = _CHECKS.get(values.get_computing_op(first)) == op_type
    if checked and rest[0].shape.num_elements() == first.shape.ndims:
        return Substitute(
            [tf.fill(tf.ones([tf.rank(first)], tf.int32), op_type == "All"), *rest], _HEALTHY
        )
    return None


def is_counter_update(op_type: str, inputs: Sequence[Any]) -> bool:
    """Is this a step of a whole-number variable, which a kernel would not take?"""
    return (
        op_type in ("AssignAddVariableOp", "AssignSubVariableOp")
        and values.is_whole(inputs[1].dtype)
        and values.is_small(inputs[1])
    )


def read_variable(handle: Any, dtype: Any) -> Any:
    return import_internal("ops.gen_resource_variable_ops").read_variable_op(handle, dtype)


def step_counter(op_type: str, handle: Any, before: Any, amount: Any) -> Any:
    """The variable stays on the device, where XLA needs it, and the host does the arithmetic."""
    with tf.device(values.HOST):
        after = before + amount if op_type == "AssignAddVariableOp" else before - amount
    return import_internal("ops.gen_resource_variable_ops").assign_variable_op(handle, after)


def overwrites_with_computed(op_type: str, inputs: Sequence[Any]) -> bool:
    """After this, the variable in the first input no longer holds its real value."""
    if op_type in ("AssignVariableOp", "Assign", "AssignAdd", "AssignSub"):
        return values.is_computed(inputs[1])
    return bool(_UPDATES_IN_PLACE.match(op_type))
