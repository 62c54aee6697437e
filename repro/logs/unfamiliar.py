"""Errors about memory in words that no message describes, so that none passes for a clean log."""

from dataclasses import dataclass, field
from typing import Literal

from repro.logs import lines
from repro.logs.lines import Match

Sort = Literal["status", "shortage", "gpu_call"]
"""From the vaguest: some resource is exhausted, memory is, or a GPU call said that memory is."""

_LONGEST_LINE = 400
_LINE_ENDS = ("\n", "\r", ".cc:", "Traceback (")


@dataclass
class Unfamiliar:
    line_is_known: bool = False
    """A known message is on the current line, and says more than these words do."""
    _last: dict[Sort, Match] = field(default_factory=dict)
    _on_line: tuple[Sort, Match] | None = None

    @property
    def errors(self) -> dict[Sort, str]:
        """The last line of each sort."""
        return {sort: lines.quote_message(match) for sort, match in self._last.items()}

    def __bool__(self) -> bool:
        return bool(self._last)

    def status(self, match: Match) -> None:
        if not self._on_line and lines.is_status(match):
            self._on_line = "status", match

    def shortage(self, match: Match) -> None:
        if not self.line_is_known and lines.is_memory_error(match):
            sort: Sort = "gpu_call" if lines.is_from_a_gpu_call(match) else "shortage"
            self._on_line = sort, match

    def forget_statuses(self) -> None:
        """What was exhausted has turned out to be harmless, or not memory."""
        self._last.pop("status", None)

    def skip_text(self, text: str) -> None:
        """Take the text between two messages. In a log of one line, distance parts the lines."""
        if len(text) > _LONGEST_LINE or any(end in text for end in _LINE_ENDS):
            self.end_line()

    def end_line(self) -> None:
        if self._on_line and not self.line_is_known:
            sort, match = self._on_line
            self._last[sort] = match
        self._on_line, self.line_is_known = None, False
