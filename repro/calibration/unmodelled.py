"""Query a real card for the figures that the stand-in does not model, and write them to a file."""

import contextlib
import sys
from pathlib import Path

import msgspec

from repro.calibration.cudnn import Cudnn
from repro.calibration.cufft import Cufft
from repro.calibration.cusolver import Cusolver
from repro.calibration.driver import Driver
from repro.calibration.library import LibraryCallError, load_first
from repro.calibration.records import LibraryWorkspaces, UnmodelledFigures


def query_figures() -> UnmodelledFigures:
    Driver().start_context()
    properties = None
    with contextlib.suppress(LibraryCallError):  # Releases before 9.8 have no such record.
        cudnn = load_first(Cudnn, "libcudnn.so", 9)
        properties = cudnn.query_device_properties() if cudnn else None
    libraries = {
        "cuFFT": load_first(Cufft, "libcufft.so", 12, 11, 10),
        "cuSOLVER": load_first(Cusolver, "libcusolver.so", 12, 11),
    }
    workspaces = {
        name: LibraryWorkspaces(library.version, dict(library.list_workspaces()))
        for name, library in libraries.items()
        if library
    }
    return UnmodelledFigures(properties, workspaces)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(query_figures()))
