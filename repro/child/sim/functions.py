"""The graphs behind function names, so that marks and notes cross calls."""

import weakref
from typing import Any, List, Optional

from .. import patches
from ..patches import install_patch
from ..records import Estimate
from . import bounds, host_placement, values
from .notes import create_unbounded_reason, get_graph_notes

LOOPS = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")

_graphs: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


def install_patches() -> None:
    @install_patch(patches.CAPTURE)
    def capture(original: Any, graph: Any, tensor: Any, *rest: Any, **options: Any) -> Any:
        inner = original(graph, tensor, *rest, **options)
        if values.is_computed(tensor):
            values.mark_computed(inner, values.get_computing_op(tensor))
        return inner

    @install_patch(patches.DEFINE)
    def define(original: Any, name: Any, graph: Any, *rest: Any, **options: Any) -> Any:
        _register_function(
            name, graph, rest[2] if len(rest) > 2 else options.get("attrs") or rest[0]
        )
        return original(name, graph, *rest, **options)

    @install_patch(patches.DEFINE_OLD)
    def initialise(original: Any, function: Any, name: Any, graph: Any, *rest: Any) -> None:
        _register_function(name, graph, rest[2])
        original(function, name, graph, *rest)


def _register_function(name: Any, graph: Any, attributes: Any) -> None:
    _graphs[decode_name(name)] = graph
    if host_placement.finalize_placement(graph):
        get_graph_notes(graph).setdefault(Estimate("split_clusters"), [])
    compiled = (attributes or {}).get("_XlaMustCompile")
    graph._repro_compiled = bool(getattr(compiled, "b", compiled))
    if graph._repro_compiled and _returns_a_selection(graph):
        get_graph_notes(graph).setdefault(
            create_unbounded_reason("the size of an XLA program's result"), []
        )


def _returns_a_selection(graph: Any) -> bool:
    """Inside, XLA takes the largest size. But it gives a result the size that a kernel counted."""
    pending, seen = list(graph.outputs), set()
    while pending:
        tensor = pending.pop()
        if id(tensor) not in seen and not tensor.shape.is_fully_defined():
            seen.add(id(tensor))
            if bounds.is_sized_by_values(tensor.op.type):
                return True
            pending += tensor.op.inputs
    return False


def find_function(name: Any) -> Optional[Any]:
    return _graphs.get(decode_name(name))


def list_callees(op: Any) -> List[Any]:
    if op.type not in (*LOOPS, *BRANCHES, *_CALLS):
        return [graph for graph in [find_function(op.type)] if graph]
    names = []
    for attribute in op.op_def.attr:
        if attribute.type == "func":
            names.append(op.get_attr(attribute.name).name)
        elif attribute.type == "list(func)":
            names += [function.name for function in op.get_attr(attribute.name)]
    return [graph for graph in map(find_function, names) if graph]


def is_defined(graph: Any) -> bool:
    return hasattr(graph, "_repro_compiled")


def is_compiled(graph: Any) -> bool:
    return bool(getattr(graph, "_repro_compiled", False))


def decode_name(name: Any) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)
