"""What the simulator has to say about a run."""

from pathlib import Path
from typing import Any, Callable, Dict, List, NoReturn, Set, Union

from ..patching import get_attached
from ..records import Estimate, Reason
from ..trace.frames import format_user_location

Note = Union[Estimate, Reason]
"""With a reason, there is no bound, and the outcome is unknown."""


def create_unbounded_reason(what: str) -> Reason:
    return Reason("value_dependent", f"{what}{format_user_location()}")


def get_graph_notes(graph: Any) -> Dict[Note, List[str]]:
    """Each note, with the names of the operations that it holds for, if they run."""
    notes: Dict[Note, List[str]] = get_attached(graph, "notes", dict)
    return notes


class Notebook:
    def __init__(self, estimates_file: Path, give_up: Callable[[Reason], NoReturn]):
        self._file = estimates_file
        self._give_up = give_up
        self._written: Set[Note] = set()

    def add(self, note: Note) -> None:
        if isinstance(note, Reason):
            self._give_up(note)
        if note not in self._written:
            self._written.add(note)
            with self._file.open("a") as file:
                print(*note, file=file)
