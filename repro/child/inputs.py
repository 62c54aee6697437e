"""Record the environment variables that a script reads, and have the hooks record its files."""

import os
from typing import Any, Set

from .patching import wrap_attribute

READ_VARIABLES, OPENED_FILES = "read_variables", "opened_files"
"""Files in the scratch directory. Each entry ends with a NUL."""


def record_inputs(scratch: str) -> None:
    os.environ["REPRO_OPENED_FILES"] = f"{scratch}/{OPENED_FILES}"  # For hooks/opened_files.c.
    # Written at once, since the script may crash.
    record = os.open(f"{scratch}/{READ_VARIABLES}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    seen: Set[bytes] = set()

    @wrap_attribute(type(os.environ), "__getitem__")
    def get_variable(original: Any, environ: Any, name: Any) -> Any:
        if os.fsencode(name) not in seen:
            seen.add(os.fsencode(name))
            os.write(record, os.fsencode(name) + b"\0")
        return original(environ, name)
