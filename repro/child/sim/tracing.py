"""Follow computed values through a graph, and note what depends on them."""

from typing import Any, Iterable, List, Sequence

from . import bounds, functions, loops, values
from .functions import BRANCHES, LOOPS, list_callees
from .notes import Note, create_unbounded_reason, get_graph_notes


def add_note(op: Any, what: Note) -> None:
    get_graph_notes(op.graph).setdefault(what, []).append(op.name)


def propagate_marks(tensors: Iterable[Any]) -> None:
    """Mark these tensors, and all that is already known to follow from them."""
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        if not values.is_computed(tensor):
            values.mark_computed(tensor, tensor.op.type)
            for consumer in tensor.consumers():
                pending += review_op(consumer)


def review_op(op: Any) -> List[Any]:
    """Take notes on an operation, and return the tensors that it makes computed."""
    origin = getattr(op, "_repro_origin", None)
    if origin is None or origin == values.KNOWN:
        return []
    inputs, outputs = list(op.inputs), list(op.outputs)
    called = list_callees(op)
    if called:
        return _review_call(op, called, inputs, outputs)
    if _is_in_unknown_branch(op):
        if _allocates_memory(op):
            add_note(op, create_unbounded_reason("a branch"))
        return outputs
    if any(map(values.is_computed, inputs)):
        _note_dependence(op, inputs, outputs)
        if bounds.overwrites_with_computed(op.type, inputs):
            return [inputs[0], *outputs]
        return outputs
    return outputs if origin == values.COMPUTED else []


def mark_function_inputs(graph: Any, arguments: Sequence[Any]) -> List[Any]:
    """Pass marks into a function. Returns the arguments that are variables which it spoils."""
    pairs = list(zip(arguments, graph.inputs))
    propagate_marks(inner for outer, inner in pairs if values.is_computed(outer))
    return [
        outer
        for outer, inner in pairs
        if values.is_computed(inner) and inner.dtype.name == "resource"
    ]


def list_computed_results(graph: Any, results: Sequence[Any]) -> List[Any]:
    if functions.is_compiled(graph):
        return list(results)
    return [outer for outer, inner in zip(results, graph.outputs) if values.is_computed(inner)]


def _review_call(op: Any, graphs: List[Any], inputs: List[Any], outputs: List[Any]) -> List[Any]:
    arguments = inputs[1:] if op.type in BRANCHES else inputs
    computed = [handle for graph in graphs for handle in mark_function_inputs(graph, arguments)]
    if op.type in LOOPS:
        condition, body = graphs
        while any(
            not values.is_computed(each) for each in list_computed_results(body, body.inputs)
        ):
            propagate_marks(list_computed_results(body, body.inputs))
        mark_function_inputs(condition, body.inputs)
        if values.is_computed(condition.outputs[0]):
            bounded = loops.run_to_the_other_bound(op, condition)
            add_note(op, loops.RAN_ON if bounded else create_unbounded_reason("the end of a loop"))
        computed += [out for out, inner in zip(outputs, body.inputs) if values.is_computed(inner)]
    elif op.type in BRANCHES and values.is_computed(inputs[0]):
        if any(_allocates_memory(inner) for graph in graphs for inner in graph.get_operations()):
            add_note(op, create_unbounded_reason("a branch"))
        computed += outputs
    else:
        computed += [each for graph in graphs for each in list_computed_results(graph, outputs)]
    for graph in graphs:
        for inner_note in get_graph_notes(graph):
            add_note(op, inner_note)
    return computed


def _note_dependence(op: Any, inputs: List[Any], outputs: List[Any]) -> None:
    if op.type == "LoopCond":
        add_note(op, create_unbounded_reason("the end of a loop"))
    elif all(output.shape.is_fully_defined() for output in outputs):
        return
    elif bounds.is_size_in_doubt(op.type, inputs) and not getattr(op, "_repro_bounded", False):
        add_note(op, create_unbounded_reason(f"the size of a {op.type}"))
    else:
        size = values.detect_unknown_size(op.op_def, inputs, op.get_attr)
        if size:
            add_note(op, size)


def _is_in_unknown_branch(op: Any) -> bool:
    context = op._control_flow_context
    while context and not values.is_computed(getattr(context, "pred", None)):
        context = context.outer_context
    return bool(context)


def _allocates_memory(op: Any) -> bool:
    """Which way a branch goes does not matter if it only handles a few numbers."""
    called = list_callees(op)
    if called:
        return any(_allocates_memory(inner) for graph in called for inner in graph.get_operations())
    return getattr(op, "_repro_origin", values.COMPUTED) == values.COMPUTED and not all(
        values.is_opaque(output) or values.is_small(output, unknown_axes=0) for output in op.outputs
    )
