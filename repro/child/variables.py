"""Keep the variables that a measurement depends on, whatever the script sets."""

import os
import re
from pathlib import Path
from typing import Any, Dict

from .patching import wrap_attribute

_NO_GPU = ("", "-1")


def protect_variables(kept: Dict[str, str], flags: Dict[str, str]) -> None:
    """A script may hide the GPU and add flags, but not pick another card or silence the dump."""

    @wrap_attribute(type(os.environ), "__setitem__")
    def set_variable(original: Any, environ: Any, name: Any, value: Any) -> None:
        if name in kept and value not in _NO_GPU:
            value = kept[name]
        elif name in flags and flags[name] not in value:
            separator = os.pathsep if name.endswith("PATH") else " "
            value = separator.join(filter(None, [flags[name], value]))
        original(environ, name, value)

    for name in (*kept, *flags):  # A launcher may have changed them.
        os.environ[name] = os.environ.get(name, kept.get(name, ""))


def redirect_dumps(flags: Dict[str, str], processes: Path, own: Path) -> None:
    """XLA numbers its dumps from 1 in each process, so each needs a folder of its own."""
    anyones = re.compile(re.escape(str(processes)) + r"/[^/]+")
    for variables in (flags, os.environ):
        if "XLA_FLAGS" in variables:
            variables["XLA_FLAGS"] = anyones.sub(lambda _: str(own), variables["XLA_FLAGS"])
