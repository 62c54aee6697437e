"""Place and review each eager operation as it runs."""

import ctypes
import functools
import sys
from pathlib import Path
from typing import Any, List, NoReturn

import numpy as np

from .. import patches
from ..patches import install_patch
from ..patching import import_internal
from . import bounds, callbacks, counters, functions, logic, tracing, values
from .notes import Notebook, get_graph_notes
from .reading import Reader

_HOST = "/job:localhost/replica:0/task:0" + values.HOST
_TP_AS_BUFFER = 160  # Its place in CPython's type object.
_ASSERTING_MODULES = ("check_ops", "control_flow_assert", "control_flow_ops")


def install_patches(notebook: Notebook, reader: Reader) -> None:
    fallback = import_internal("eager.core")._FallbackException

    @install_patch(patches.FAST_PATH)
    def decline(*_: Any) -> NoReturn:
        """The slow path converts every argument first, and ends in the one call below."""
        raise fallback

    install_patch(patches.EXECUTE)(functools.partial(_execute_op, notebook, reader))

    @install_patch(patches.COPY_TENSOR)
    def copy(original: Any, source: Any, *args: Any, **options: Any) -> Any:
        result = original(source, *args, **options)
        values.mark_computed(result, values.get_computing_op(source))
        return result

    @install_patch(patches.READ_TENSOR)
    @install_patch(patches.READ_OLD_TENSOR)
    def read(original: Any, source: Any) -> Any:
        return reader.read(source, original(source))

    if patches.is_applicable(patches.TENSOR_BUFFER):
        _invent_buffers(patches.resolve_target(patches.TENSOR_BUFFER)[-1])

    @install_patch(patches.TENSOR_TRUTH)
    def decide(original: Any, condition: Any) -> bool:
        code = sys._getframe(2).f_code
        asserts = "ssert" in code.co_name and Path(code.co_filename).stem in _ASSERTING_MODULES
        return (asserts and values.is_computed(condition)) or bool(original(condition))


def _invent_buffers(kind: Any) -> None:
    """NumPy reads a tensor through the buffer protocol, which only C can get in front of."""
    methods = ctypes.c_void_p.from_address(id(kind) + _TP_AS_BUFFER).value
    slot = methods and ctypes.c_void_p.from_address(methods)
    if not (slot and slot.value):
        raise patches.PatchMismatchError(patches.TENSOR_BUFFER, "it has no buffer")
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)
    original, of_any = signature(slot.value), signature(("PyObject_GetBuffer", ctypes.pythonapi))

    def get_buffer(source: Any, view: int, flags: int) -> Any:
        try:
            if values.is_computed(source):
                return of_any(np.asarray(source.numpy()), view, flags)
            return original(source, view, flags)
        except Exception:  # NumPy asks `__array__` next, which tells why.
            return -1

    kind._repro_get_buffer = signature(get_buffer)
    slot.value = ctypes.cast(kind._repro_get_buffer, ctypes.c_void_p).value


def _execute_op(
    notebook: Notebook,
    reader: Reader,
    original: Any,
    context: Any,
    device: str,
    op_type: str,
    inputs: List[Any],
    attributes: Any,
    count: int,
) -> Any:
    op_type = functions.decode_name(op_type)

    def run(where: str, arguments: List[Any]) -> Any:
        return original(context, where, op_type, arguments, attributes, count)

    options = dict(zip(attributes[::2], attributes[1::2])) if attributes else {}
    graph = functions.find_function(getattr(options.get("f"), "name", None) or op_type)
    if graph:
        return _call_function(notebook, graph, inputs, functools.partial(run, device))
    definition = _get_op_definition(op_type)
    if definition is None or not all(hasattr(each, "dtype") for each in inputs):
        return run(device, inputs)
    if op_type in callbacks.CALLS_PYTHON and any(map(values.is_computed, inputs)):
        callbacks.register_inputs(options["token"], inputs)
    if bounds.is_counter_update(op_type, inputs):
        bounds.step_counter(
            op_type, inputs[0], bounds.read_variable(inputs[0], inputs[1].dtype), inputs[1]
        )
        return []
    stand = bounds.find_substitute(op_type, inputs, options.get("num_partitions", 0))
    if stand:
        device, inputs = _HOST, stand.inputs
    doubt = values.detect_unknown_size(definition, inputs, options.get)
    for note in filter(None, [doubt, stand and stand.note]):
        notebook.add(note)
    if bounds.overwrites_with_computed(op_type, inputs):
        values.mark_computed(inputs[0])
    if op_type == "MakeIterator" and values.is_computed(inputs[0]):
        values.mark_computed(inputs[1])

    outputs = run(device, inputs)  # On the device first: it must allocate what a card would.
    if not outputs:
        return outputs
    origin = values.classify_origin(definition, inputs, outputs, on_host="CPU" in outputs[0].device)
    if origin == values.HOSTED:
        return run(_HOST, inputs)
    invented = not stand and logic.create_synthetic_inputs(reader, op_type, inputs, outputs)
    if invented:
        outputs = run(_HOST, invented)
        values.mark_computed(outputs[0], values.INVENTED)
        return outputs
    guessed = stand and stand.note and bounds.is_sized_by_values(op_type)
    inherited = origin == values.INHERITED and any(map(values.is_computed, inputs))
    if origin == values.COMPUTED or inherited or guessed:
        for output in outputs:
            values.mark_computed(output, values.mark_for(op_type, inputs))
        values.note_span(op_type, inputs, outputs)
    return outputs


def _call_function(notebook: Notebook, graph: Any, inputs: List[Any], run: Any) -> Any:
    with counters.track_counters(graph, inputs):
        spoiled = tracing.mark_function_inputs(graph, inputs)
        for note in get_graph_notes(graph):
            notebook.add(note)
        outputs = run(inputs)
    for tensor in (*spoiled, *tracing.list_computed_results(graph, outputs)):
        values.mark_computed(tensor)
    for outer, inner in zip(outputs or (), graph.outputs):
        outer._repro_span = values.get_index_range(inner)
    return outputs


@functools.lru_cache(maxsize=None)
def _get_op_definition(op_type: str) -> Any:
    registry = import_internal("framework.op_def_registry")
    return (registry if hasattr(registry, "get") else registry.get_registered_ops()).get(op_type)
