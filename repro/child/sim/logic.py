"""Eager conditions on computed values. The host works them out from invented ones.

So in `step < limit and not finished`, the limit still ends the loop.
"""

from typing import Any, List, Optional, Sequence

import numpy as np
import tensorflow as tf

from .. import scenarios
from . import values
from .reading import Reader

_EQUALITIES = ("Equal", "NotEqual")
_CONDITIONS = (
    *_EQUALITIES,
    *("Less", "LessEqual", "Greater", "GreaterEqual"),
    *("LogicalAnd", "LogicalOr", "LogicalNot", "All", "Any"),
)
_REARRANGES = ("Identity", "Reshape", "Squeeze", "ExpandDims", "Pack", "Cast", "Sum")


def create_synthetic_inputs(
    reader: Reader, op_type: str, inputs: Sequence[Any], outputs: Sequence[Any]
) -> Optional[List[Any]]:
    """None unless the operation is a small step in working out a condition."""
    computed = [each for each in inputs if values.is_computed(each)]
    carries_on = op_type in _REARRANGES and all(
        values.get_computing_op(each) == values.INVENTED for each in computed
    )
    if not (computed and (op_type in _CONDITIONS or carries_on)) or not all(
        values.is_small(each) and not values.is_opaque(each) for each in (*inputs, *outputs)
    ):
        return None
    with tf.device(values.HOST):
        if op_type in _EQUALITIES:
            # A token could be any, so only high values make it the one that ends the text.
            same = np.full(outputs[0].shape.as_list(), scenarios.current.level > 0.5)
            return [
                tf.constant(same.astype(inputs[0].dtype.as_numpy_dtype)),
                _create_one(inputs[0]),
            ]
        return [
            _copy_to_host(reader, each) if values.is_computed(each) else each for each in inputs
        ]


def _create_one(like: Any) -> Any:
    return tf.constant(np.ones((), like.dtype.as_numpy_dtype))


def _copy_to_host(reader: Reader, tensor: Any) -> Any:
    if values.get_computing_op(tensor) == values.INVENTED:
        return tensor
    blank = np.zeros(tensor.shape.as_list(), tensor.dtype.as_numpy_dtype)
    return tf.constant(reader.generate_value(tensor, blank))
