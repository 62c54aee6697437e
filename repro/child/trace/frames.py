"""What Python's stack says of a call: the user's own line, and which part of training it is."""

import dis
import re
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Dict, NamedTuple, Optional, Tuple

_NOT_THE_USERS = (str(Path(__file__).parents[1]), sysconfig.get_paths()["stdlib"], "<")
_INSTALLED = re.compile("/(site|dist)-packages/")
_BUNDLED = tuple(f"{Path(__file__).parents[2]}/{name}/" for name in ("cases", "examples"))
_CONVERTED = re.compile(r"/(__autograph_generated_file|tmp)\w{8}\.py$")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_ROLES = {
    "gradients": re.compile(r"/(backprop|imperative_grad|gradients_util|gradients_impl)\.py$"),
    "optimizer": re.compile(r"/optimizer|/slot_creator\.py$"),
}
_PHASES = {
    "fit": "training",
    "train": "training",
    "evaluate": "evaluation",
    "predict": "prediction",
}
_TRAINERS = re.compile(r"/(trainer|training\w*|estimator)\.py$")
_KERAS = re.compile(r"/(tf_)?keras/(src|engine)/")
_GRAPH_RUNNERS = re.compile(r"/python/(client/session|eager/(polymorphic_function/|function))")
_OPS = re.compile(r"/tensorflow\w*/python/ops/")
_BUILDERS = re.compile(
    r"/(\w*variables?|resource_variable_ops|variable_scope|(def|polymorphic)_function)\.py$"
    r"|/initializers/"
)


class Caller(NamedTuple):
    source: Optional[str]
    """The innermost line of the user's own."""
    role: Optional[str]
    """`gradients` or `optimizer`, if the call comes from that part of a library."""


class Code(NamedTuple):
    code: CodeType
    is_users: bool
    role: Optional[str]
    phase: Optional[str]
    runs_graphs: bool


_codes: Dict[int, Code] = {}  # By id, since hashing code is slow. Each keeps its code alive.
_converted: Dict[Tuple[str, int], Optional[str]] = {}


def find_caller() -> Caller:
    frame: Optional[FrameType] = sys._getframe(2)
    role = None
    while frame:
        known = _codes.get(id(frame.f_code)) or classify_code(frame.f_code)
        if known.is_users:
            source = get_source_line(frame)
            if source:
                return Caller(source, role)
        role = role or known.role
        frame = frame.f_back
    return Caller(None, role)


def format_user_location() -> str:
    """The user's line, as the end of a phrase."""
    source = find_caller().source
    return f" at {Path(source).name}" if source else ""


def classify_code(code: CodeType) -> Code:
    if id(code) not in _codes:
        file, name = code.co_filename, code.co_name
        is_users = _is_users(file)
        role = next((each for each, pattern in _ROLES.items() if pattern.search(file)), None)
        phase = _PHASES.get(name) if _TRAINERS.search(file) else None
        if name == "build" or (name in ("__init__", "_init_from_args") and _BUILDERS.search(file)):
            phase = "building"
        runs_graphs = bool(_GRAPH_RUNNERS.search(file))
        _codes[id(code)] = Code(code, is_users, None if is_users else role, phase, runs_graphs)
    return _codes[id(code)]


def has_run_keras_loop() -> bool:
    """Whether some op ran under Keras's own `fit`, `evaluate` or `predict`."""
    return any(
        known.phase in _PHASES.values()
        and not known.is_users
        and _KERAS.search(known.code.co_filename)
        for known in list(_codes.values())
    )


def is_within_a_step(code_id: int) -> bool:
    """A loop in this code goes over tensors or variables, and not over steps."""
    known = _codes[code_id]
    return bool(known.role or _OPS.search(known.code.co_filename))


def has_backward_jump(code_id: int, first: int, last: int) -> bool:
    """Does a jump lead back over these positions in the code?"""
    return any(
        each.opcode in _JUMPS and each.argval <= first and last <= each.offset
        for each in dis.get_instructions(_codes[code_id].code)
    )


def get_source_line(frame: FrameType) -> Optional[str]:
    file, line = frame.f_code.co_filename, frame.f_lineno
    if not _CONVERTED.search(file):
        return f"{file}:{line}"
    if (file, line) not in _converted:
        _converted[file, line] = _find_original_line(frame)
    return _converted[file, line]


def _is_users(file: str) -> bool:
    """The bundled workloads are, even where this package is installed."""
    is_library = file.startswith(_NOT_THE_USERS) or _INSTALLED.search(file)
    return file.startswith(_BUNDLED) or not is_library


def _find_original_line(generated: FrameType) -> Optional[str]:
    """AutoGraph runs a rewritten copy of a function, and its caller has the map back."""
    wanted, frame = (generated.f_code.co_filename, generated.f_lineno), generated.f_back
    while frame:
        if frame.f_code.co_name == "converted_call":
            lines: Any = getattr(frame.f_locals.get("converted_f"), "ag_source_map", {})
            if wanted in lines:
                place = lines[wanted].loc
                return f"{place[0]}:{place[1]}" if _is_users(place.filename) else None
        frame = frame.f_back
    return None
