"""Let a graph's loop that ends on a computed value run to its other bound, if it has one."""

from typing import Any, Dict, Optional

import tensorflow as tf

from ..patching import import_internal
from ..records import Estimate
from . import functions, values

RAN_ON = Estimate("loop_bound")
_PASSES_ON = ("Identity", "Squeeze", "Reshape")

Lifted = Dict[int, Any]
"""For the inputs of a nested graph, by id, the tensors of the condition that feed them."""


def run_to_the_other_bound(loop: Any, condition: Any) -> bool:
    if functions.is_defined(loop.graph):  # Too late to change it.
        return False
    with condition.as_default(), tf.device(values.HOST):
        bound = _find_loop_bound(
            condition.outputs[0], {id(each): each for each in condition.inputs}
        )
        if bound is None:
            return False
        condition.outputs[0] = tf.identity(bound)
    condition.name += "_bounded"
    define = import_internal("ops.control_flow_util_v2").create_new_tf_function
    loop._set_func_attr("cond", define(condition))
    return True


def _find_loop_bound(test: Any, lifted: Lifted) -> Optional[Any]:
    """A real condition that holds whenever this one does. None if there is none that can fail."""
    op = test.op
    if not values.is_computed(test):
        return _copy_subgraph(test, lifted) if _depends_on_loop(test, lifted) else None
    if op.type in _PASSES_ON:
        return _find_loop_bound(op.inputs[0], lifted)
    if op.type == "LogicalAnd":
        parts = [_find_loop_bound(each, lifted) for each in op.inputs]
    elif op.type in ("If", "StatelessIf") and _is_conjunction(test):
        then = functions.list_callees(op)[0]
        fed = zip(then.inputs, list(op.inputs)[1:])
        inner = {id(a): _copy_subgraph(b, lifted) for a, b in fed if not values.is_computed(b)}
        parts = [
            _find_loop_bound(op.inputs[0], lifted),
            _find_loop_bound(then.outputs[test.value_index], inner),
        ]
    else:
        return None
    found = [part for part in parts if part is not None]
    return tf.logical_and(*found) if len(found) == 2 else next(iter(found), None)


def _is_conjunction(test: Any) -> bool:
    """AutoGraph writes `a and b` as `b if a else a`, or with False for the last."""
    otherwise = functions.list_callees(test.op)[1]
    result = otherwise.outputs[test.value_index]
    while result.op.type == "Identity":
        result = result.op.inputs[0]
    if result.op.type == "Const":
        return not tf.get_static_value(result)
    fed = zip(otherwise.inputs, list(test.op.inputs)[1:])
    asked = test.op.inputs[0]
    asked = asked.op.inputs[0] if asked.op.type in _PASSES_ON else asked
    return any(a is result and (b is asked or b is test.op.inputs[0]) for a, b in fed)


def _depends_on_loop(tensor: Any, lifted: Lifted) -> bool:
    return id(tensor) in lifted or any(_depends_on_loop(each, lifted) for each in tensor.op.inputs)


def _copy_subgraph(tensor: Any, lifted: Lifted) -> Any:
    graph, op = tf.compat.v1.get_default_graph(), tensor.op
    if id(tensor) in lifted or op.graph is graph:
        return lifted.get(id(tensor), tensor)
    inputs, types = (
        [_copy_subgraph(each, lifted) for each in op.inputs],
        [output.dtype for output in op.outputs],
    )
    made = graph._create_op_internal(op.type, inputs, types, attrs=dict(op.node_def.attr))
    return made.outputs[tensor.value_index]
