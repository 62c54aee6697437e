"""What a device gives one run."""

from pathlib import Path

from msgspec import Struct

from repro.child.request import EntryPoints
from repro.environments import Environment


class DeviceContext(Struct, frozen=True, kw_only=True):
    environment: Environment
    variables: dict[str, str]
    """What the child needs in order to see this device and no other."""
    card_uuid: str | None = None
    card_name: str | None = None
    card_bytes: int | None = None
    """What the workload's memory fraction applies to."""
    driver: str | None = None
    standin: Path | None = None
    """The folder of the stand-in libraries, on `sim`."""
    flags: dict[str, str] = {}
    """Text that must stay in these variables, such as where XLA finds its compiler."""
    traced: bool = False
    static_runtime: EntryPoints = {}

    def list_tool_directories(self) -> list[Path]:
        """Ahead of the caller's PATH, where XLA could find a `ptxas` of another CUDA."""
        environment = self.environment
        return [environment.python.parent, environment.site_packages / "nvidia/cuda_nvcc/bin"]


def join_search_path(*directories: Path | str | None) -> str:
    return ":".join(str(directory) for directory in directories if directory)
