"""What the harness asks of the probe. It travels as JSON, so paths are text."""

from typing import Dict, List, NamedTuple, Optional, Tuple

EntryPoints = Dict[str, List[Tuple[str, int]]]

PROCESSES, MAIN = "processes", "main"
"""In the scratch folder, each process has a folder for its report, its ring and XLA's dumps."""


class Confinement(NamedTuple):
    scratch: str
    discards_writes: bool
    network_gate: Optional[int]
    """The socket of the harness's gate, if the network is to be closed."""
    program_directory: str
    driver_paths: List[str]
    """The files and directories that a real driver must still write to."""


class Request(NamedTuple):
    device: str
    script: str
    form: str
    args: List[str]
    import_paths: List[str]
    preludes: Dict[str, str]
    """Code to run as soon as each of these packages is imported."""
    cap_bytes: Optional[int]
    card_bytes: Optional[int]
    """What the script's memory fraction applies to."""
    kept: Dict[str, str]
    """Variables that the script may not change."""
    flags: Dict[str, str]
    """Text that must stay in these variables, whatever the script sets them to."""
    meter: Tuple[int, ...]
    """The descriptors through which to ask the meter for a reading, and to get its answer."""
    scratch: str
    records_inputs: bool
    ring_bytes: int
    """The size of the file for the trace; zero if this installation has no hooks."""
    confinement: Confinement
    standin: Optional[str]
    scenario: Tuple[str, float, bool, bool]
    static_runtime: EntryPoints
