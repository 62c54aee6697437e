"""Which of the caller's variables a new case gets, since a case runs without the rest."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from repro.measuring.variables import TENSORFLOW_SETTINGS, is_storable

# These describe the machine or the shell, and a run sets its own.
_OF_THE_MACHINE = re.compile(
    r"_|PATH|HOME|USER(NAME)?|LOGNAME|HOSTNAME|(OLD)?PWD|SHELL|TERM|COLORTERM|COLUMNS|LINES|LANG"
    r"|LANGUAGE|TE?MP(DIR)?|DISPLAY|VIRTUAL_ENV|KERAS_HOME|CUDA_VISIBLE_DEVICES|\w*_PROXY"
    r"|(LC|LD|XDG|SSH|SSL|CONDA|REPRO|TF_CPP)_\w*|\w*_CA_BUNDLE|PYTHON\w*",
    re.IGNORECASE,
)


class CaseVariables(NamedTuple):
    stored: dict[str, str]
    inherited: list[str]
    """The names of those that may hold a secret."""


def select_variables(requested: Iterable[str], explicit: Iterable[str]) -> CaseVariables:
    """The script asks for the `requested` names. The user chose to store the `explicit` ones."""
    candidates = os.environ.keys() & {*requested, *TENSORFLOW_SETTINGS}
    names = sorted(name for name in candidates if not _OF_THE_MACHINE.fullmatch(name))
    storable = [name for name in names if is_storable(name, os.environ[name])]
    stored = {name: os.environ[name] for name in (*storable, *explicit)}
    return CaseVariables(stored, [name for name in names if name not in stored])
