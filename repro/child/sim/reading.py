"""Give Python an invented value whenever it reads one that no kernel really computed."""

import itertools
import os
import sys
import traceback
from pathlib import Path
from typing import Any, Optional

from .. import scenarios
from ..patching import wrap_attribute
from ..trace.frames import find_caller
from . import values


class Reader:
    def __init__(self, reads_file: Path):
        self._ticks = itertools.count()
        self._reads = os.open(str(reads_file), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.latest: Optional[str] = None
        """Where the script last read one."""
        self.survived: Optional[str] = None
        """An error since then that the script printed and outlived."""

    def watch_tracebacks(self) -> None:
        @wrap_attribute(traceback, "print_exception")
        def notice(original: Any, *args: Any, **options: Any) -> Any:
            error = sys.exc_info()[1]
            if self.latest and isinstance(error, Exception):
                self.survived = f"{type(error).__name__}: {error}"
            return original(*args, **options)

    def read(self, tensor: Any, found: Any) -> Any:
        """What Python gets in place of `found`, which TensorFlow had for the tensor."""
        if not values.is_computed(tensor) or values.is_opaque(tensor):
            return found
        self.latest = Path(find_caller().source or self.latest or "a library").name
        os.write(self._reads, os.fsencode(self.latest + "\n"))
        return self.generate_value(tensor, found)

    def generate_value(self, tensor: Any, found: Any) -> Any:
        import numpy as np  # Not before the script, which may set its variables.

        from .synthetic_values import generate_array

        if not isinstance(found, (np.ndarray, np.generic)) or values.holds_its_value(tensor, found):
            return found
        # An eager tensor reads the same each time. One in a graph changes with each run.
        tick = getattr(tensor, "_repro_tick", None)
        if tick is None:
            tick = next(self._ticks)
            if hasattr(tensor, "_numpy"):
                tensor._repro_tick = tick
        made = generate_array(scenarios.current, tick, found, values.get_index_range(tensor))
        return made if isinstance(found, np.ndarray) else made[()]
