"""The folder in which XLA describes each program that it compiles."""

from functools import partial
from pathlib import Path

from repro.traces.xla import ASSIGNMENT, LIVE_RANGES, Program


class Dumps:
    def __init__(self, directory: Path) -> None:
        self._folder = directory
        self._known: dict[object, Program] = {}

    def list_programs(self) -> list[Program]:
        """Newest first. One whose files were still being written is read again."""
        found: dict[object, Program] = {}
        for file in sorted(self._folder.glob(f"*{ASSIGNMENT}"), reverse=True):
            stem = str(file).removesuffix(ASSIGNMENT)
            lives = Path(stem + LIVE_RANGES)
            key = stem, file.stat().st_size, lives.exists() and lives.stat().st_size
            found[key] = self._known.get(key) or Program(file.name, partial(_read_dump, stem))
        self._known = found
        return list(found.values())


def _read_dump(stem: str, ending: str) -> str:
    file = Path(stem + ending)
    return file.read_text(errors="replace") if file.exists() else ""
