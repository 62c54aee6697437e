"""What a log records: requests that an allocator refused, and work that failed."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from repro.logs.diagnosis import Buffer
from repro.logs.dump import Dump
from repro.logs.figures import Figure, compute_tensor_sizes, parse_figure, parse_optional_figure
from repro.logs.lines import LOG_PREFIX, quote_message
from repro.logs.messages import compile_pattern
from repro.logs.scanner import get_following_text, get_preceding_text
from repro.sizes import GIB, align_size

Kind = Literal["pool", "host", "program", "allocation", "on_chip", "pytorch"]
"""A `program` or an `allocation` is one that a TPU's compiler found too large for its HBM."""

WSL_REFUSED_BYTES = 4 * GIB
"""WSL2's driver refuses this much at once to XLA's allocator of virtual memory."""
WSL_NOTE = (
    "Under WSL2, the driver refuses TensorFlow 2.22 and later 4 GiB or more at once, "
    "even on an idle card (openxla/xla#48979)."
)

_FROM_TENSORFLOW = r"OP_REQUIRES|errors_impl|ResourceExhaustedError|\[Op:|\[\[(?:\{\{)?[Nn]ode"
_LOCATION = r"OP_REQUIRES failed at ([\w.]{1,80}:\d{1,6}) : [\w\s]{0,30}: \Z"
_COPY_FOR = r"in order to run (\w{1,100}): \Z"
_OP = r"\[Op:(?!__)(\w{1,100})|\[\[(?:\{\{)?[Nn]ode:? ([\w/.-]{1,200})"


@dataclass(eq=False)
class Refusal:
    size: Figure
    allocator: str | None = None
    optional: bool = False
    op: str | None = None
    dump: Dump = field(default_factory=Dump)
    driver_refused: int | None = None
    """The last size that the driver had refused by then."""
    card_free: int | None = None
    card_total: int | None = None
    claimed: bool = False
    """A failure of this very size followed."""
    quote: str = ""

    def is_for(self, size: Figure) -> bool:
        return size.least <= self.size.most and self.size.least <= align_size(size.most)

    @property
    def is_async(self) -> bool:
        return "async" in (self.allocator or "")


@dataclass(eq=False)
class Failure:
    kind: Kind = "pool"
    sizes: tuple[Figure, ...] = ()
    """What it may have asked for: several sizes if the log has a shape without a type."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    allocator: str | None = None
    device: str | None = None
    op: str | None = None
    location: str | None = None
    limit: Figure | None = None
    free: Figure | None = None
    raised: bool = False
    """It reached the program as an exception, and is not only a line of TensorFlow's log."""
    in_autotuning: bool = False
    maybe_jax: bool = False
    """It is in XLA's words, and nothing around it is TensorFlow's."""
    quote: str = ""
    refusal: Refusal | None = None
    dump_before: Dump | None = None
    """A dump that ends just before it, though its refusal may have been cut from the log."""

    def find_size(self, refusal: Refusal) -> Figure | None:
        """The size by which this failure is that refusal's, if it is."""
        if self.allocator and refusal.allocator and self.allocator != refusal.allocator:
            return None
        return next((size for size in self.sizes if refusal.is_for(size)), None)


class Overrun(NamedTuple):
    """XLA's compiler warned that a program is larger than it planned for."""

    size: Figure
    budget: Figure
    of_arguments: bool
    """Otherwise the size is of its temporaries, and the budget is what its arguments leave."""
    quote: str


def read_failure(match: re.Match[str], kind: Kind, xla: bool = False) -> Failure:
    parts = match.groupdict()
    if (space := parts.get("space") or "hbm") != "hbm":
        kind = "host" if space == "host" else "on_chip"
    failure = Failure(
        kind,
        dtype=parts.get("dtype"),
        allocator=parts.get("allocator"),
        device=f"GPU:{parts['index']}" if parts.get("index") else parts.get("device"),
        limit=parse_optional_figure(parts.get("limit")),
        free=parse_optional_figure(parts.get("free")),
        quote=quote_message(match),
    )
    if parts.get("shape") is not None:
        failure.shape = tuple(map(int, re.findall(r"\d+", parts["shape"])))
        failure.sizes = tuple(map(Figure, compute_tensor_sizes(failure.shape, failure.dtype)))
    elif parts.get("size"):
        failure.sizes = (parse_figure(parts["size"]),)

    lead_in = get_preceding_text(match)
    *earlier, message = compile_pattern(LOG_PREFIX).split(lead_in)
    failure.raised = not earlier or "Error" in message or message.count("\n") > 1
    failure.in_autotuning = "Profiling failure" in message or "Original error" in message
    failure.maybe_jax = xla and not re.search(_FROM_TENSORFLOW, message + get_following_text(match))
    if location := compile_pattern(_LOCATION).search(lead_in):
        failure.location = location[1]
    if failure.raised and (op := compile_pattern(_OP).search(get_following_text(match))):
        failure.op = op[1] or op[2]
    elif op := compile_pattern(_COPY_FOR).search(lead_in):
        failure.op = op[1]
    return failure


def read_buffer(match: re.Match[str]) -> Buffer:
    size, origin = parse_figure(match["size"]).size, match["origin"]
    unpadded = parse_figure(match["unpadded"]).size if match["unpadded"] else size
    op = re.search(r'op_name=\\?"([ !#-[\]-~]+)', origin)
    source = re.search(r'source_file=\\?"([ !#-~]+?)\\?"\s*source_line=(\d+)', origin)
    return Buffer(
        shape=match["shape"],
        size_bytes=size,
        padding_bytes=max(0, size - unpadded),
        op="argument" if "Entry Parameter" in origin else op[1] if op else None,
        source=f"{source[1]}:{source[2]}" if source else None,
    )


def parse_gpu_index(name: str | None) -> int | None:
    """Of `GPU_1_bfc`, `gpu_async_1` or `GPU:1`."""
    parts = (name or "").lower().replace(":", "_").split("_")
    numbers = [int(part) for part in parts if part.isdigit()]
    return numbers[0] if numbers and "gpu" in parts else None


def is_host(name: str | None) -> bool:
    return any(word in (name or "").lower() for word in ("cpu", "host"))
