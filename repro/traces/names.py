"""The words behind a trace's numbers: ops, the places where Python was, and variables."""

import json
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from repro.sizes import get_item_bytes
from repro.traces.records import AUTOTUNER, Holder, Kind

DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 8: "complex64",
    9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16",
    22: "uint32", 23: "uint64",
}  # fmt: skip
"""By their numbers in TensorFlow's DataType."""
COPY, XLA = "copy from host", "XLA program"
COMPILING_OPS = ("", XLA)
"""The op types under which XLA's autotuner runs. Newer releases compile outside any kernel."""
UPDATE = "updating a copy of a variable"

_XLA_KERNEL = re.compile(r"__inference_|__forward_|_?Xla(Launch|Run|Compile)|\w*PartitionedCall")
_INPUT_OPS = re.compile(r"_EagerConst|Const|.*Iterator.*|_(Host)?Recv")
_GRADIENT = re.compile(r"gradient_tape/|(^|/)gradients(_\d+)?/")
_OPTIMIZER = re.compile(r"(^|/)(adam\w*|sgd|rmsprop|adagrad|momentum)(_\d+)?/", re.IGNORECASE)
_PLUMBING = re.compile(
    r"(\w*PartitionedCall\w*|gradient_tape|gradients(_\d+)?|(then|else|body)/_\d+)(/|$)"
)


class Site(NamedTuple):
    scope: str = ""
    source: str | None = None
    role: Kind | None = None
    phase: str | None = None
    in_graph: bool = False

    @property
    def runs_a_model(self) -> bool:
        return self.phase != "building" and bool(
            self.phase or self.in_graph or self.role == "gradients"
        )


class Variable(NamedTuple):
    name: str
    source: str | None
    role: Kind | None
    shape: list[int]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (get_item_bytes(self.dtype) or 1)


def parse_kernel(kernels: bytes, offset: int) -> tuple[str, str]:
    """A kernel's name and type. Both are empty for an allocation outside any kernel."""
    text = kernels[offset : kernels.find(b"\0", offset)].decode(errors="replace")
    name, _, op_type = text.rpartition(":")
    return name, XLA if _XLA_KERNEL.match(op_type) else op_type


class Names:
    def __init__(self, kernels: bytes, notes: bytes, shorten: Callable[[str], str]) -> None:
        """`kernels` and `notes` are the ring's. `shorten` makes a source line's path relative."""
        self._kernels, self.shorten = kernels, shorten
        self.sites: dict[int, Site] = {0: Site()}
        self.variables: dict[int, Variable] = {}
        self.loop_phases: dict[int, str | None] = {}
        self._ops: dict[str, tuple[str | None, Kind | None]] = {}
        for number, what, *fields in json.loads(b"[%s]" % notes.strip().replace(b"\n", b",")):
            if what == "site":
                self.sites[number] = Site(*fields)
            elif what == "variable":
                self.variables[number] = Variable(*fields)
            elif what == "loop":
                self.loop_phases[number] = fields[1]
            else:  # Two graphs may each have an op of one name, and then its line is not known.
                name, source, role = fields
                earlier, _ = self._ops.get(name, (source, role))
                self._ops[name] = (source if source == earlier else None, role)

    def kernel(self, number: int) -> tuple[str, str]:
        return parse_kernel(self._kernels, number)

    def holder(self, name: str, op_type: str, site_number: int) -> Holder:
        """What can be said of an allocation from its op alone."""
        site = self.sites.get(site_number, Site())
        eager = name == op_type and not (site.in_graph and name in self._ops)
        if eager or op_type == XLA or not name:
            layer, source, role = site.scope, site.source, site.role
        else:
            layer, (source, role) = name.rpartition("/")[0], self._find_creator(name)
        kind: Kind = "activations"
        if role or _GRADIENT.search(name):
            kind = role or "gradients"
        elif _OPTIMIZER.search(name) or op_type == UPDATE:
            kind = "optimizer"
        elif not op_type or _INPUT_OPS.fullmatch(op_type):
            kind = "input"
        return Holder(
            bytes=0,
            kind=kind,
            op=COPY if op_type in ("", "_EagerConst") else op_type,
            layer=_PLUMBING.sub("", layer).strip("/") or None,
            source=source and self.shorten(source),
        )

    def workspace(self, name: str, op_type: str, site_number: int) -> Holder:
        """The holder of an optional request."""
        holder = replace(self.holder(name, op_type, site_number), kind="workspace")
        return replace(holder, op=AUTOTUNER, layer=None) if op_type in COMPILING_OPS else holder

    def describe_variable(self, variable: Variable) -> Holder:
        return Holder(
            bytes=0,
            kind="optimizer" if variable.role == "optimizer" else "weights",
            op="variable",
            layer=variable.name.partition(":")[0],
            shape=tuple(variable.shape),
            dtype=variable.dtype,
            source=variable.source and self.shorten(variable.source),
        )

    def _find_creator(self, name: str) -> tuple[str | None, Kind | None]:
        """When TensorFlow inlines a function, it puts the caller's name before each op's."""
        while name and name not in self._ops:
            name = name.partition("/")[2]
        return self._ops.get(name, (None, None))
