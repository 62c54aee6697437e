"""What a log says about a memory failure."""

from typing import Literal

from msgspec import Struct

Cause = Literal[
    "capacity",
    "oversized",
    "fragmentation",
    "workspace",
    "starved",
    "host",
    "on_chip",
    "unknown",
    "none",
]
Platform = Literal["tpu", "rocm", "metal", "directml", "intel"]
Framework = Literal["jax", "pytorch"]
Hint = Literal[
    "autotuning",
    "beside_tensorflow",
    "fixed_sizes",
    "library_start",
    "outside_pool",
    "tiny_pool",
    "tiny_request",
    "wsl",
]


class Span(Struct, frozen=True, array_like=True):
    """A stretch of the pool. Only a pool of very many stretches has spans that are partly used."""

    size_bytes: int
    used_bytes: int


class Buffer(Struct, frozen=True, kw_only=True):
    """One of the largest buffers of an XLA program."""

    shape: str
    size_bytes: int
    padding_bytes: int = 0
    op: str | None = None
    """What computes it, or `argument`."""
    source: str | None = None
    """The file and line that it comes from."""


class Diagnosis(Struct, frozen=True, kw_only=True):
    """The failure that matters most in a log. Sizes are bytes; what is not known is None."""

    cause: Cause
    fatal: bool = False
    """An operation failed for want of memory."""
    allocator: str | None = None
    requested_bytes: int | None = None
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    limit_bytes: int | None = None
    in_use_bytes: int | None = None
    largest_free_bytes: int | None = None
    refusals: int = 0
    """How many requests the log shows refused, fatal or not."""
    op: str | None = None
    location: str | None = None
    """Where TensorFlow's kernel asked, such as `softmax_op_gpu.cu.cc:157`."""
    peak_bytes: int | None = None
    """The most that was ever in use: the allocator's `MaxInUse`."""
    chunks: dict[int, int] = {}
    """The count of chunks in use by size, for the sizes that hold the most."""
    refused_bytes: tuple[int, ...] = ()
    """The first refused sizes, in order."""
    pool: tuple[Span, ...] = ()
    """The pool in address order, if the log lists all of it."""
    missing: tuple[str, ...] = ()
    """What the log would need for a cause to be told, when it is `unknown`."""
    pool_bytes: int | None = None
    """How much of its limit the allocator had got from the driver."""
    card_bytes: int | None = None
    card_free_bytes: int | None = None
    """What the driver had left at the failure."""
    driver_refused_bytes: int | None = None
    """The first size that the driver refused the pool."""
    program_bytes: int | None = None
    """All the buffers of the XLA program that failed."""
    buffers: tuple[tuple[str, int], ...] = ()
    """That program's largest buffers: shape and size."""
    buffer_details: tuple[Buffer, ...] = ()
    """The same buffers, with where each comes from."""
    budget_bytes: int | None = None
    """What XLA's compiler had to fit the program into, if it said that it could not."""
    platform: Platform | None = None
    """None for an NVIDIA card, and if the log does not say."""
    framework: Framework | None = None
    """None for TensorFlow, and if the log does not say."""
    hints: tuple[Hint, ...] = ()
    """Circumstances that change the advice."""
    quotes: tuple[str, ...] = ()
    """The lines that the reading rests on."""
    rounded: tuple[str, ...] = ()
    """The fields for which the log has only a rounded figure, such as 2.93GiB."""
    notes: tuple[str, ...] = ()
    """What else in the log bears on the reading."""
