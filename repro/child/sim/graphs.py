"""Place and review each operation as it joins a graph, and heed the notes of those that run."""

import threading
from typing import Any, Iterable, Set

from .. import patches
from ..patches import install_patch
from ..patching import get_attached, get_release, import_internal
from . import bounds, callbacks, counters, functions, host_placement, tracing, values
from .notes import Notebook, get_graph_notes
from .reading import Reader

_building = threading.local()


def install_patches(notebook: Notebook, reader: Reader) -> None:
    install_patch(patches.CREATE_OP)(_create_op)
    install_patch(patches.CREATE_OLD_OP)(_create_op)
    install_patch(patches.PIPELINE)(_build_pipeline)

    @install_patch(patches.IMPORT_OPS)
    def imported(original: Any, *args: Any, **options: Any) -> Any:
        new = original(*args, **options)
        for op in new:
            if _is_simulated(op.graph):
                _review_new_op(op)
        return new

    @install_patch(patches.CLOSE_LOOP)
    def closed_loop(original: Any, op: Any, *args: Any, **options: Any) -> None:
        original(op, *args, **options)
        tracing.propagate_marks(tracing.review_op(op))

    @install_patch(patches.FETCH)
    def fetch(
        original: Any, handler: Any, graph: Any, asked: Any, *args: Any, **options: Any
    ) -> None:
        original(handler, graph, asked, *args, **options)
        _apply_notes(notebook, graph, [*handler._fetches, *handler._targets])

    @install_patch(patches.FETCHED)
    def fetched(original: Any, handler: Any, session: Any, found: Any) -> Any:
        return original(handler, session, list(map(reader.read, handler._final_fetches, found)))

    @install_patch(patches.CALLABLE)
    def make_callable(original: Any, session: Any, options: Any) -> Any:
        _apply_notes(notebook, session.graph, [*options.fetch, *options.target])
        made = original(session, options)
        made._repro_fetches = list(map(session.graph.as_graph_element, options.fetch))
        return made

    @install_patch(patches.RUN_CALLABLE)
    def run_callable(original: Any, made: Any, *args: Any, **options: Any) -> Any:
        return list(map(reader.read, made._repro_fetches, original(made, *args, **options)))


def _create_op(
    original: Any, graph: Any, op_type: str, inputs: Any, *args: Any, **options: Any
) -> Any:
    if not _is_simulated(graph):
        op = original(graph, op_type, inputs, *args, **options)
        values.note_span(op_type, inputs, op.outputs)
        return op
    if bounds.is_counter_update(op_type, inputs):
        handle, amount = inputs
        return bounds.step_counter(
            op_type, handle, bounds.read_variable(handle, amount.dtype), amount
        )
    attributes = (args[3] if len(args) > 3 else options.get("attrs")) or {}
    stand = bounds.find_substitute(
        op_type, inputs, getattr(attributes.get("num_partitions"), "i", 0)
    )
    function = functions.find_function(attributes["f"].func.name if "f" in attributes else op_type)
    with counters.track_counters(function, inputs):
        op = original(graph, op_type, stand.inputs if stand else inputs, *args, **options)
    if stand:
        host_placement.move_to_host(op)
        op._repro_bounded = stand.inputs[0] is not inputs[0]
        if stand.note:
            tracing.add_note(op, stand.note)
    _review_new_op(op)
    if stand and bounds.is_sized_by_values(op_type) and stand.note:
        tracing.propagate_marks(op.outputs)  # As many as can be, but not the real ones.
    return op


def _review_new_op(op: Any) -> None:
    inputs, outputs = list(op.inputs), list(op.outputs)
    if op.type in ("Variable", "VariableV2") or any(
        each.dtype._is_ref_dtype for each in inputs[:1]
    ):
        variable = (inputs or outputs)[0]
        # An old-style variable and its updates go together, so a counter can simply live there.
        if values.is_whole(variable.dtype) and values.is_small(variable):
            host_placement.move_to_host(op)
    # Before 1.13 a kernel copies each value assigned, and no XLA needs the variable on the device.
    if (
        op.type == "VarHandleOp"
        and get_release() < (1, 13)
        and values.is_whole(op.get_attr("dtype"))
    ):
        host_placement.move_to_host(op)
    origin = values.classify_origin(op.op_def, inputs, outputs, on_host="cpu" in op.device.lower())
    if origin == values.HOSTED and not functions.list_callees(op):
        host_placement.move_provisionally(op)
    if op.type in ("Variable", "VariableV2") and not values.is_whole(outputs[0].dtype):
        origin = values.COMPUTED  # Wherever it lives, kernels train it.
    if op.type in callbacks.CALLS_PYTHON:
        callbacks.register_inputs(op.get_attr("token"), inputs)
    op._repro_origin = origin
    values.note_span(op.type, inputs, outputs)
    tracing.propagate_marks(tracing.review_op(op))


def _is_simulated(graph: Any) -> bool:
    """Input pipelines run on the host. XLA fixes its buffers before it sees any value."""
    if getattr(_building, "pipeline", False):
        return False
    if get_release() < (1, 13):  # Its functions are all but only those of input pipelines.
        return not graph.building_function
    in_xla = getattr(import_internal("ops.control_flow_util"), "GraphOrParentsInXlaContext", None)
    # A compiled function's caller is in this context too, as it makes the call.
    if type(graph._control_flow_context).__name__ == "XLAControlFlowContext":
        graph = getattr(graph, "outer_graph", None)
    return not (in_xla and graph and in_xla(graph))


def _build_pipeline(original: Any, *args: Any, **options: Any) -> None:
    outer, _building.pipeline = getattr(_building, "pipeline", False), True
    try:
        original(*args, **options)
    finally:
        _building.pipeline = outer


def _apply_notes(notebook: Notebook, graph: Any, fetches: Iterable[Any]) -> None:
    notes = get_graph_notes(graph)
    if not notes:
        return
    elements = [graph.as_graph_element(fetch) for fetch in fetches]
    key = (graph.version, *(element.name for element in elements))
    heeded = get_attached(graph, "heeded", set)
    if key not in heeded:
        heeded.add(key)
        running = _find_dependencies(getattr(element, "op", element) for element in elements)
        for note, names in notes.items():
            if running.intersection(names):
                notebook.add(note)


def _find_dependencies(ops: Iterable[Any]) -> Set[str]:
    names: Set[str] = set()
    pending = list(ops)
    while pending:
        op = pending.pop()
        if op.name not in names:
            names.add(op.name)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return names
