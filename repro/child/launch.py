"""The child's first file: `python launch.py MODULE FILE.json` calls that module's `main`."""

import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

PACKAGE = "_repro_child"
HERE = Path(__file__).resolve().parent


def restrict_bytecode_writes() -> None:
    """The probe and the bundled cases lie in the harness's installation, which must not change."""
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, *rest: Any, **options: Any) -> None:
        if path.startswith((sys.prefix, sys.base_prefix)) and PACKAGE not in self.name:
            write(self, path, *rest, **options)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


def load_module(name: str) -> Any:
    restrict_bytecode_writes()
    spec = importlib.util.spec_from_file_location(PACKAGE, str(HERE / "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(PACKAGE + "." + name)


def join(request: str) -> None:
    """Called as a Python that the program started begins."""
    load_module("probe").join(Path(request))


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]
    load_module(sys.argv[1]).main(Path(sys.argv[2]))
