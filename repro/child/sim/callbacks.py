"""A graph hands values to Python through `tf.py_function` and its kin. Those are reads too."""

import weakref
from typing import Any, Dict, List

from .. import patches
from ..patches import install_patch
from . import functions, values
from .reading import Reader

CALLS_PYTHON = ("PyFunc", "PyFuncStateless", "EagerPyFunc")

_inputs: Dict[str, List[Any]] = {}
"""By the token of each such call, weak references to what it is given."""


def register_inputs(token: Any, inputs: List[Any]) -> None:
    _inputs[functions.decode_name(token)] = [weakref.ref(each) for each in inputs]


def install_patches(reader: Reader) -> None:
    @install_patch(patches.CALL_PYTHON)
    def call(original: Any, registry: Any, token: Any, *rest: Any) -> Any:
        *device, args = rest  # 1.8 names no device.
        handed = list(args)
        for index, reference in enumerate(_inputs.get(functions.decode_name(token), ())):
            source = reference()
            if hasattr(handed[index], "_numpy"):
                values.mark_computed(handed[index], values.get_computing_op(source))
            else:
                handed[index] = reader.read(source, handed[index])
        return original(registry, token, *device, type(args)(handed))
