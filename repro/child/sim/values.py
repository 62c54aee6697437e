"""Which tensors hold their real values, and which operations must run on the host to keep them so.

A kernel on the stand-in writes nothing, so its outputs are marked as computed, and so is all that
follows from them. Small whole-number work on real values decides shapes and control flow: it moves
to the host. The same rules serve graphs and eager execution.
"""

import functools
import re
from typing import Any, Callable, Optional, Sequence, Tuple

from ..patching import import_internal
from .notes import Note, create_unbounded_reason

HOST = "/device:CPU:0"
SMALL_ELEMENTS = 2**16
TINY_ELEMENTS = 8

# How an operation's outputs come about.
KNOWN, INHERITED, HOSTED, COMPUTED = "known", "inherited", "hosted", "computed"
KEPT = "kept"
"""The mark of what was read from a variable that no kernel has changed."""
INVENTED = "invented"
"""The mark of a tensor on the host whose bytes were worked out from invented values."""

_FROM_SHAPES = re.compile(
    "Shape|ShapeN|Size|Rank|VariableShape|VarIsInitializedOp|IsVariableInitialized"
    "|TensorListLength|TensorListElementShape|TensorArraySizeV3|OptionalHasValue"
    "|(Experimental)?DatasetCardinality"
)
_NO_KERNEL = re.compile(
    "Const|_EagerConst|Placeholder.*|(Ref)?(Identity|Enter|Exit|Merge|Switch|NextIteration)"
    "|IdentityN|LoopCond|Reshape|ExpandDims|Squeeze|StopGradient|PreventGradient|EnsureShape|NoOp"
)
_ALWAYS_ON_HOST = re.compile(
    ".*(Iterator|Optional|Dataset|Queue|PyFunc|Parse|Decode|String|Lookup|Restore|Assert).*"
)
_READS_BACK = re.compile("ReadVariableOp|TensorListGetItem|TensorListPopBack|StackPopV2")
# For int32, the "GPU" kernels of these compute on the host already.
HOST_KERNELS_FOR_INT32 = frozenset(
    """Abs Add AddN AddV2 BroadcastArgs BroadcastGradientArgs ConcatOffset ConcatV2 Div Equal Fill
    FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum Mul Neg Pack Range Slice
    Square StridedSlice Sub Unpack""".split()  # noqa: SIM905
)
_SIZE_ARGUMENTS = re.compile(
    "(|dense_|output_|new_|a_|block_|orig_input_)shape|dims?|(|crop_|max_output_|image_)size|k"
    "|size_splits|multiples|paddings|crops|depth|num(|_segments|_samples|_elements|_rows|_cols)"
    "|starts?|limits?|deltas?|count|batch_size|row_partition_tensors|(input|filter)_sizes|nbins"
    "|fft_length|nrows|lengths|leading_dims|(dense_)?output_dim0|perm|axis|reduction_indices"
    "|split_dim|ksize|(params|rt)_nested_splits"
)
_SELECTS_ELEMENTS = re.compile(
    "(Filter|TakeWhile|Unique|GroupByWindow)Dataset|Unique(WithCounts)?V2|ListDiff|.*SetOperation"
    "|CTC.*Decoder|.*CountSparseOutput|SparseMatrix(Add|SparseMatMul)"
)
_PLACED_BY_INDICES = re.compile(
    "(Parallel)?DynamicStitch|TensorListScatter|RaggedGather|SparseAdd|SparseReduce(Sum|Max)Sparse"
    "|SparseSparse(Max|Min)imum"
)
_PICKS_AN_INDEX = re.compile("ArgMax|ArgMin|(Stateless)?Multinomial|TopKV2")
_KEEPS_ELEMENTS = re.compile("Identity|Reshape|Squeeze|ExpandDims|Cast|StridedSlice|GatherV2")


def is_computed(tensor: Any) -> bool:
    return bool(getattr(tensor, "_repro_computed", False))


def mark_computed(tensor: Any, by: Any = True) -> None:
    tensor._repro_computed = by


def get_computing_op(tensor: Any) -> Any:
    """The type of the operation that computed the tensor, where that was noted."""
    return getattr(tensor, "_repro_computed", False)


def holds_its_value(tensor: Any, found: Any) -> bool:
    """Some marks are only a caution. A pipeline's outputs are all marked if one source is."""
    mark = str(get_computing_op(tensor))
    return mark == INVENTED or (
        mark.startswith((KEPT, "Iterator", "Optional")) and bool(found.any())
    )


def mark_for(op_type: str, inputs: Sequence[Any]) -> str:
    if op_type == "ReadVariableOp":
        return op_type if is_computed(inputs[0]) else KEPT
    return KEPT if op_type == "Identity" and get_computing_op(inputs[0]) == KEPT else op_type


def get_index_range(tensor: Any) -> Optional[Tuple[int, int]]:
    """The least and the greatest that a computed index can be, where that is known."""
    return getattr(tensor, "_repro_span", None)


def note_span(op_type: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    span = None
    if _KEEPS_ELEMENTS.fullmatch(op_type):
        span = get_index_range(inputs[0])
    elif op_type == "RandomUniformInt":
        least, above = _get_constant(inputs[1]), _get_constant(inputs[2])
        span = None if least is None or above is None else (least, above - 1)
    elif _PICKS_AN_INDEX.fullmatch(op_type) and inputs[0].shape.ndims:
        axis = _get_constant(inputs[1]) if op_type.startswith("Arg") else -1
        length = None if axis is None else inputs[0].shape.as_list()[axis]
        span = (0, length - 1) if length else None
    for output in outputs if span else ():
        output._repro_span = span


def _get_constant(tensor: Any) -> Optional[int]:
    value = (
        None
        if is_computed(tensor)
        else import_internal("framework.tensor_util").constant_value(tensor)
    )
    return None if value is None or value.size != 1 else int(value.item())


def is_whole(dtype: Any) -> bool:
    return bool(dtype.is_integer or dtype.base_dtype.name == "bool")


def is_opaque(tensor: Any) -> bool:
    return _is_opaque(tensor.dtype)


@functools.lru_cache(maxsize=None)
def _is_opaque(dtype: Any) -> bool:
    return dtype.base_dtype.name in ("resource", "variant", "string")


def is_small(tensor: Any, elements: int = SMALL_ELEMENTS, unknown_axes: int = 2) -> bool:
    """Shapes, indices and token ids are small. Dropout and attention masks are not."""
    if tensor.shape.ndims is None:
        return unknown_axes > 0
    sizes = tensor.shape.as_list()
    known = 1
    for size in sizes:
        known *= 1 if size is None else size
    return known <= elements and sizes.count(None) <= unknown_axes


def classify_origin(
    definition: Any, inputs: Sequence[Any], outputs: Sequence[Any], on_host: bool
) -> str:
    name = definition.name
    fixed = _classify_op_type(name)
    if fixed:
        return fixed
    if any(map(is_opaque, [*inputs, *outputs])):
        keeps_value = _READS_BACK.fullmatch(name) and is_whole(outputs[-1].dtype)
        return INHERITED if keeps_value or all(map(is_opaque, outputs)) else COMPUTED
    if on_host or (
        name in HOST_KERNELS_FOR_INT32 and all(each.dtype.name == "int32" for each in inputs)
    ):
        return INHERITED
    if definition.is_stateful or not all(
        not is_computed(each) and is_small(each) for each in inputs
    ):
        return COMPUTED
    fits = (
        is_small(output)
        if is_whole(output.dtype) or name == "Cast"
        else is_small(output, TINY_ELEMENTS, 0)
        for output in outputs
    )
    return HOSTED if all(fits) else COMPUTED


@functools.lru_cache(maxsize=None)
def _classify_op_type(name: str) -> Optional[str]:
    if _FROM_SHAPES.fullmatch(name):
        return KNOWN
    return INHERITED if _NO_KERNEL.fullmatch(name) or _ALWAYS_ON_HOST.fullmatch(name) else None


def detect_unknown_size(
    definition: Any, inputs: Sequence[Any], attribute: Callable[[str], Any]
) -> Optional[Note]:
    op_type = definition.name
    if not any(map(is_computed, inputs)):
        return None
    if _SELECTS_ELEMENTS.fullmatch(op_type):
        return create_unbounded_reason(f"the length of a {op_type}")
    for index, tensor in enumerate(inputs):
        name = get_argument_name(definition, index, attribute) if is_computed(tensor) else ""
        if op_type == "StridedSlice" and attribute("shrink_axis_mask"):  # As in x[i].
            continue
        if name == "segment_ids" and ("NumSegments" in op_type or op_type.startswith("Unsorted")):
            continue
        if op_type == "DynamicStitch" and get_computing_op(tensor) == "DynamicPartition":
            continue  # Each part has all the indices.
        if is_size(op_type, name):
            return create_unbounded_reason(f"the size of a {op_type}")
    return None


@functools.lru_cache(maxsize=None)
def is_size(op_type: str, argument: str) -> bool:
    return bool(
        _SIZE_ARGUMENTS.fullmatch(argument)
        or (argument == "segment_ids" and "Grad" not in op_type)
        or (argument in ("begin", "end", "strides") and op_type == "StridedSlice")
        or (argument.endswith("indices") and _PLACED_BY_INDICES.fullmatch(op_type))
    )


def get_argument_name(definition: Any, index: int, attribute: Callable[[str], Any]) -> str:
    for argument in definition.input_arg:
        index -= _count_tensors(argument, attribute)
        if index < 0:
            return str(argument.name)
    return ""


def _count_tensors(argument: Any, attribute: Callable[[str], Any]) -> int:
    if argument.type_list_attr:
        return len(attribute(argument.type_list_attr))
    return int(attribute(argument.number_attr)) if argument.number_attr else 1
