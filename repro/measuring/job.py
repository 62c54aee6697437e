"""What to run, where, and under which limit."""

from pathlib import Path
from threading import Event
from typing import Literal

from msgspec import Struct

from repro.environments import Recipe
from repro.measuring.cards import Card

DeviceName = Literal["gpu", "sim", "cpu"]
Form = Literal["file", "module", "command"]

DEFAULT_TIMEOUT_SECONDS = 900.0


class Job(Struct, frozen=True, kw_only=True):
    script: Path
    """A Python script, a notebook or a shell script; or the name of a module or a command."""
    form: Form = "file"
    args: tuple[str, ...] = ()
    environment: Recipe | Path
    """What to build, or the interpreter of an environment that the user keeps."""
    device: DeviceName
    card: Card | None = None
    """The card to simulate. On `gpu`, the card that the workload's memory fraction applies to."""
    cap_bytes: int | None = None
    exact_cap: bool = False
    """Keep a cap of an odd number of MiB, which some releases do not enforce."""
    fills_pool: bool = False
    """It is meant to come near its limit, so a close call on `sim` is `fits`."""
    gpu_uuid: str | None = None
    """The real card to use; the first visible one by default."""
    variables: dict[str, str] = {}
    preludes: dict[str, str] = {}
    """Code to run as soon as each of these packages is imported."""
    inherit_variables: bool = False
    """Pass the caller's environment on, as a user's script expects. Cases run in a known one."""
    import_paths: tuple[Path, ...] = ()
    directory: Path | None = None
    """The working directory; a scratch folder by default."""
    trusted: bool = False
    """It is known to write only to its scratch folder, and to decide nothing by computed
    values. So it needs neither confinement nor runs with contrasting values."""
    has_side_effects: bool = False
    """It is the user's program, unaltered and run once. Off `sim`, it is then not confined."""
    contrasts: bool = True
    """Without them, a `fits` on `sim` is only a guess, which a search must confirm."""
    gives_way: Event | None = None
    """Beside another run on `sim`, it stops once this is set, or the host's memory is short."""
    downloads: Path | None = None
    """Where several confined runs keep the models and data that they fetch."""
    network: bool = False
    """Let a confined script reach more than its own servers."""
    inputs_record: Path | None = None
    """Where to note the files and variables that the script asks for; see `inputs.py`."""
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
