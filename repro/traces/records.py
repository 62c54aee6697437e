"""What a trace shows, in the form that is printed and stored."""

from typing import Literal

from msgspec import Struct

Kind = Literal["weights", "optimizer", "activations", "gradients", "input", "workspace", "unknown"]
AUTOTUNER = "XLA's autotuner"
CHOSEN = "the algorithms that XLA chose"


class Holder(Struct, frozen=True, kw_only=True, gc=False):
    """A group of like tensors. One with no `op` is all the smaller holders of its kind."""

    bytes: int
    count: int = 1
    kind: Kind
    op: str | None = None
    layer: str | None = None
    """A `*` stands for a number that differs within the group."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    source: str | None = None
    """The user's own line, such as `train.py:12`."""
    refused: bool = False
    """It was asked for and not granted."""
    in_xla: bool = False
    """It is a part of the one block in which an XLA program keeps its buffers."""


class HolderChange(Holder, frozen=True, kw_only=True):
    """`bytes` is the difference. The other fields are from after, if the holder is still there."""

    before_bytes: int
    after_bytes: int


class Leak(Struct, frozen=True, kw_only=True):
    bytes_per_step: int
    steps: int
    """How many steps the loop took."""
    full_at_step: int | None
    holder: Holder | None


class Band(Struct, frozen=True):
    label: str
    kind: Kind
    sizes: tuple[int, ...]


class Timeline(Struct, frozen=True, kw_only=True):
    """The fullest moment of each stretch of a run. A place is a number of events from its start."""

    events: int
    allocations: int
    peak_bytes: int
    places: tuple[int, ...]
    bands: tuple[Band, ...]
    refusals: tuple[int, ...]
    optional_refusals: tuple[int, ...]


class Refusal(Struct, frozen=True, kw_only=True):
    requested_bytes: int
    in_use_bytes: int
    optional: bool
    op: str | None
    shape: tuple[int, ...] | None
    dtype: str | None
    may_be_a_trial: bool
    """Its op tries algorithms, and some builds do not mark those requests as optional."""


class Summary(Struct, frozen=True, kw_only=True):
    """All that a trace shows."""

    needed_bytes: int
    required_bytes: int
    sizes_vary: bool
    growing: bool
    """The need last rose in the final quarter of the run's events."""
    holders: tuple[Holder, ...]
    workspaces: tuple[Holder, ...]
    phase: str | None
    leak: Leak | None
    timeline: Timeline
    refusal: Refusal | None
    """The first that was required; or else the last that was optional."""
    host_refused_bytes: int | None
    gaps: tuple[str, ...]
    """What this release could not tell."""
