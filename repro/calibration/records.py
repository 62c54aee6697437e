"""What a driver and its libraries answered. Sizes are bytes."""

from typing import Any, Literal

from msgspec import Struct

from repro.measuring.cards import Card

Pass = Literal["forward", "backward_data", "backward_filter"]
Layout = Literal["NCHW", "NHWC"]


class Engine(Struct, frozen=True, array_like=True):
    """One way in which cuDNN offers to compute a convolution."""

    number: int
    workspace_bytes: int
    family: Literal["fft", "winograd", "other"]


class Offers(Struct, frozen=True):
    """For one pass of one convolution."""

    engines: tuple[Engine, ...]
    """As TensorFlow 2 asks for them, in the order of cuDNN's heuristics."""
    fastest_bytes: int | None
    """The workspace of the engine that ran fastest, which an autotuner keeps."""
    algorithms: dict[int, int]
    """The workspace of each numbered algorithm, as TensorFlow 1 asks for them."""


class Answers(Struct, frozen=True, kw_only=True):
    card: Card
    driver: str | None
    cuda: tuple[int, int]
    libraries: dict[str, int] = {}
    """The versions of those that were found."""
    attributes: dict[str, int]
    sizes: dict[str, int]
    """Each figure that is a single size, by what it is."""
    convolutions: dict[str, Offers] = {}


class LibraryWorkspaces(Struct, frozen=True):
    version: int
    sizes: dict[str, int]
    """By a description of the call."""


class UnmodelledFigures(Struct, frozen=True):
    """What only a real card answers."""

    cudnn_device_properties: dict[str, Any] | None = None
    workspaces: dict[str, LibraryWorkspaces] = {}
    """By library."""


class SideBySide(Struct, frozen=True):
    """One script on the card and on `sim`. Each pair is in that order."""

    script: str
    tensorflow: str | None
    outcomes: tuple[str, str]
    needed_bytes: tuple[int | None, int | None]
    peak_bytes: tuple[int | None, int | None]


class Calibration(Answers, frozen=True, kw_only=True):
    format: Literal[1] = 1
    date: str
    unmodelled: UnmodelledFigures = UnmodelledFigures()
    scripts: tuple[SideBySide, ...] = ()
