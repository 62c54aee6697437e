"""What a script depends on beside its code: files and environment variables."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from repro.child.inputs import OPENED_FILES, READ_VARIABLES
from repro.child.request import Confinement
from repro.environments import Environment

_QUOTED = re.compile(r"""(?=["']([^"'\n\0]{1,255})["'])""")


class Inputs(NamedTuple):
    """Each was asked for, whether or not it exists."""

    files: list[str]
    variables: list[str]


def save_record(
    record: Path, scratch: Path, environment: Environment, confinement: Confinement
) -> None:
    """Save what the run's processes noted in `scratch`, less the files of what they ran on."""

    def read_entries(name: str) -> list[str]:
        file = scratch / name
        entries = set(file.read_bytes().split(b"\0")[:-1]) if file.exists() else ()
        return sorted(map(os.fsdecode, entries))

    excluded = (environment.python.parents[1], scratch, *confinement.driver_paths)
    prefixes = tuple(f"{directory}{os.sep}" for directory in excluded)
    mirror = f"{scratch.resolve()}/mirror"
    paths = (path.removeprefix(mirror) for path in read_entries(OPENED_FILES))
    files = [path for path in paths if not f"{path}{os.sep}".startswith(prefixes)]
    record.write_text(json.dumps(Inputs(files, read_entries(READ_VARIABLES))))


def read_record(record: Path) -> Inputs:
    """Read a job's `inputs_record`."""
    return Inputs(*json.loads(record.read_text())) if record.exists() else Inputs([], [])


def find_string_literals(sources: Iterable[Path]) -> set[str]:
    """The strings in some code, any of which may name an input."""
    return {name for file in sources for name in _QUOTED.findall(file.read_text(errors="replace"))}
