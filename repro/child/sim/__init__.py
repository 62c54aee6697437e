"""What the probe does on `sim` alone, where kernels compute nothing."""

import re
from pathlib import Path
from typing import Any, Callable, Dict, NoReturn, Optional

from .. import scenarios
from ..legacy.static_runtime import redirect_entry_points
from ..records import Reason
from ..request import Request
from .notes import Notebook
from .reading import Reader

_NEVER_FROM_VALUES = re.compile("(Import|ModuleNotFound|Name|Syntax|Indentation)Error")


class Simulator:
    def __init__(self, request: Request, give_up: Callable[[Reason], NoReturn]):
        self._request = request
        self._notebook = Notebook(Path(request.standin or "", "estimates"), give_up)
        scenarios.current = scenarios.Scenario(*request.scenario)
        self._reader = Reader(Path(request.scratch, "reads"))

    def install(self) -> None:
        """Call once TensorFlow is imported."""
        from . import callbacks, eager, functions, graphs

        redirect_entry_points(self._request.static_runtime)
        self._reader.watch_tracebacks()
        functions.install_patches()
        callbacks.install_patches(self._reader)
        graphs.install_patches(self._notebook, self._reader)
        eager.install_patches(self._notebook, self._reader)

    def review(self, error: Optional[str]) -> Dict[str, Any]:
        """The script's error, if it is one that a real card might not have given, and why."""
        error = error or self._reader.survived
        if error and self._reader.latest and not _NEVER_FROM_VALUES.match(error):
            reason = Reason("synthetic_value_error", error, self._reader.latest)
            return {"error": error, "suspect": reason}
        return {}
