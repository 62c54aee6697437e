"""Every patch of TensorFlow's internals, and what happens when one no longer applies."""

import functools
import inspect
import traceback
from pathlib import Path
from typing import Any, Callable, List, NamedTuple, Optional, Set, Tuple

from .patching import get_release, import_internal
from .records import Reason

Release = Tuple[int, int]
Wrapper = Callable[..., Any]


class Patch(NamedTuple):
    modules: str
    """Modules of `tensorflow.python`, of which a release has at least one."""
    attribute: str
    purpose: str
    since: Release = (0, 0)
    before: Release = (99, 0)


_SESSION = "client.pywrap_tf_session pywrap_tensorflow"
_EAGER = "pywrap_tfe pywrap_tensorflow"
_OPS = "framework.ops"
_ATOMIC = "eager.polymorphic_function.atomic_function"
_DEFINED = "eager.polymorphic_function.monomorphic_function eager.function"
_REF = "ops.ref_variable ops.variables"
_PIPELINE = "data.ops.structured_function data.ops.dataset_ops"

# To set the limit, and to measure.
SESSION_OPTIONS = Patch(_SESSION, "TF_NewSessionOptions", "caps a session")
LIST_DEVICES = Patch("client.device_lib", "list_local_devices", "caps a listing of devices")
CONTEXT_CONFIG = Patch(_EAGER, "TFE_ContextOptionsSetConfig", "caps eager execution")
CONTEXT_OPTIONS = Patch(_EAGER, "TFE_NewContextOptions", "caps eager execution", before=(1, 14))
RESET_STATS = Patch("eager.context", "Context.reset_memory_stats", "keeps the peak", since=(2, 6))
_STRATEGIES = "distribute.distribute_lib"
STRATEGY = Patch(_STRATEGIES, "Strategy.__init__", "counts a strategy's cards", since=(1, 14))
OLD_STRATEGY = Patch(_STRATEGIES, "StrategyV1.__init__", "counts a strategy's cards", since=(2, 3))

# To tell the trace who is asking. EXECUTE, FAST_PATH and the CREATE_OPs serve this too.
_RESOURCE = "ops.resource_variable_ops"
RUN_SESSION = Patch("client.session", "BaseSession._do_run", "places a session's step")
RUN_CALLABLE = Patch("client.session", "BaseSession._Callable.__call__", "places Keras's step")
NEW_CONSTANT = Patch("framework.constant_op", "convert_to_eager_tensor", "places each copy")
NEW_VARIABLE = Patch(_RESOURCE, "ResourceVariable._init_from_args", "names variables")
NEW_LATE_VARIABLE = Patch(_RESOURCE, "UninitializedVariable.__init__", "names variables", (1, 15))
NEW_REF_VARIABLE = Patch(_REF, "RefVariable._init_from_args", "names variables", since=(1, 11))
NEW_OLD_VARIABLE = Patch(_REF, "Variable._init_from_args", "names variables", before=(1, 11))
NEW_ERROR = Patch("framework.errors_impl", "OpError.__init__", "sees a failed step end")

# On `sim`, to follow the values that no kernel computed.
FAST_PATH = Patch(_EAGER, "TFE_Py_FastPathExecute", "sends eager ops down one path")
EXECUTE = Patch(_EAGER, "TFE_Py_Execute", "places each eager op")
COPY_TENSOR = Patch(_OPS, "_EagerTensorBase._copy", "follows a value between devices")
READ_TENSOR = Patch(_OPS, "_EagerTensorBase._numpy", "invents values read", since=(1, 15))
READ_OLD_TENSOR = Patch(_OPS, "_EagerTensorBase.numpy", "invents values read", before=(1, 15))
TENSOR_BUFFER = Patch(_OPS, "EagerTensor", "invents values that NumPy reads", since=(1, 15))
TENSOR_TRUTH = Patch(_OPS, "EagerTensor.__bool__", "passes assertions")
CAPTURE = Patch("framework.func_graph", "FuncGraph.capture", "follows captures", since=(1, 13))
DEFINE = Patch(_ATOMIC, "from_func_graph", "follows calls", since=(2, 13))
DEFINE_OLD = Patch(_DEFINED, "_EagerDefinedFunction.__init__", "follows calls", (1, 13), (2, 13))
CREATE_OP = Patch(_OPS, "Graph._create_op_internal", "places each op", since=(1, 15))
CREATE_OLD_OP = Patch(_OPS, "Graph.create_op", "places each op", before=(1, 15))
IMPORT_OPS = Patch(_OPS, "Graph._add_new_tf_operations", "places imported ops")
CLOSE_LOOP = Patch(_OPS, "Operation._update_input", "follows values round a loop")
FETCH = Patch("client.session", "_FetchHandler.__init__", "sees what a session runs")
FETCHED = Patch("client.session", "_FetchHandler.build_results", "invents what a session fetches")
CALLABLE = Patch("client.session", "BaseSession._make_callable_from_options", "sees Keras's runs")
CALL_PYTHON = Patch("ops.script_ops", "FuncRegistry.__call__", "invents what a callback gets")
PIPELINE = Patch(_PIPELINE, "StructuredFunctionWrapper.__init__", "spares tf.data", since=(1, 13))

# No program uses the GPU without passing through one of the first; nor, on `sim`, of the second.
_CAPS = (CONTEXT_CONFIG, SESSION_OPTIONS, LIST_DEVICES, CONTEXT_OPTIONS)
_PLACEMENTS = (EXECUTE, CREATE_OP, CREATE_OLD_OP, IMPORT_OPS)

_MISMATCHES = (AttributeError, ImportError, LookupError, TypeError)
_OURS = str(Path(__file__).parent)
_installed: Set[Patch] = set()
_reached: Set[Patch] = set()
_failures: List[Reason] = []


class PatchMismatchError(Exception):
    """This TensorFlow is not as a patch expects."""

    def __init__(self, patch: Patch, why: object):
        super().__init__(
            f"repro's patch of {patch.attribute}, which {patch.purpose}, does not apply to this"
            f" TensorFlow ({why}); try a later release of repro"
        )
        self.reason = Reason("patch_mismatch", str(self))


def is_applicable(patch: Patch) -> bool:
    return patch.since <= get_release() < patch.before


def resolve_target(patch: Patch) -> Tuple[Any, str, Any]:
    """The owner, the attribute's name, and its present value."""
    *path, name = patch.attribute.split(".")
    try:
        owner = functools.reduce(getattr, path, import_internal(*patch.modules.split()))
        return owner, name, getattr(owner, name)
    except (AttributeError, ImportError) as error:
        raise PatchMismatchError(patch, error) from None


def install_patch(patch: Patch) -> Callable[[Wrapper], Wrapper]:
    """Put the decorated function in the patch's place. It gets the original first."""

    def install(wrapper: Wrapper) -> Wrapper:
        if not is_applicable(patch):
            return wrapper
        owner, name, original = resolve_target(patch)
        forward = (
            original if inspect.isfunction(original) else functools.partial(_call_native, original)
        )

        @functools.wraps(original)
        def replacement(*args: Any, **options: Any) -> Any:
            _reached.add(patch)
            try:
                return wrapper(forward, *args, **options)
            except _MISMATCHES as error:
                _record_patch_error(patch, error)
                raise

        setattr(owner, name, replacement)
        _installed.add(patch)
        return wrapper

    return install


def get_first_failure() -> Optional[Reason]:
    """The first error that a patch raised."""
    return next(iter(_failures), None)


def detect_bypass(simulated: bool) -> Optional[Reason]:
    """If the script used the GPU, why the run cannot be trusted: TensorFlow went round a patch."""
    for group in (_CAPS, _PLACEMENTS) if simulated else (_CAPS,):
        if _installed.intersection(group) and not _reached.intersection(group):
            return PatchMismatchError(group[0], "the GPU was used without a call to it").reason
    return None


def _call_native(function: Wrapper, *args: Any, **options: Any) -> Any:
    """C code has no frame, so this one shows that an error is TensorFlow's and not ours."""
    return function(*args, **options)


def _record_patch_error(patch: Patch, error: BaseException) -> None:
    """Noted and not only raised, since TensorFlow or the script may well catch it."""
    code = list(traceback.walk_tb(error.__traceback__))[-1][0].f_code
    if code.co_filename.startswith(_OURS) and code is not _call_native.__code__:
        _failures.append(PatchMismatchError(patch, f"{type(error).__name__}: {error}").reason)
