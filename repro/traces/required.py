"""The required bytes: the most that is in use at once by requests whose refusal is fatal."""

import numpy as np

from repro.traces.events import Numbers


class RequiredBytes:
    """Counts every request that is not optional in full, and the operands of XLA's autotuner.

    The autotuner marks its operands and its candidates' workspaces alike as optional. It skips a
    candidate whose workspace is refused, but it fails without the operands. The operands are what
    it still holds when it has released one candidate's buffers and requests the next one's.
    If it never does so, as for a matrix product in older releases, all that it held counts.
    """

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._mandatory_bytes = self._autotuner_bytes = self._last_change = 0
        self._trial_bytes = 0
        """The most that was in use during the current trial."""
        self._has_candidates = False

    def add(self, mandatory_changes: Numbers, autotuner_changes: Numbers) -> None:
        """Both have an entry for each event: the bytes that it allocates, or minus those freed."""
        mandatory = self._mandatory_bytes + mandatory_changes.cumsum()
        self._mandatory_bytes = int(mandatory[-1])
        self.peak_bytes = max(self.peak_bytes, int(mandatory.max()))
        indexes = np.flatnonzero(autotuner_changes)
        changes = autotuner_changes[indexes].tolist()
        for mandatory_bytes, change in zip(mandatory[indexes].tolist(), changes, strict=True):
            self._add_autotuner_change(mandatory_bytes, change)

    def _add_autotuner_change(self, mandatory_bytes: int, change: int) -> None:
        held_bytes = mandatory_bytes + self._autotuner_bytes
        if self._autotuner_bytes and self._last_change < 0 < change:  # The next candidate begins.
            self.peak_bytes, self._has_candidates = max(self.peak_bytes, held_bytes), True
        self._trial_bytes = max(self._trial_bytes, held_bytes + change)
        self._autotuner_bytes, self._last_change = self._autotuner_bytes + change, change
        if not self._autotuner_bytes:  # The trial has ended.
            if not self._has_candidates:
                self.peak_bytes = max(self.peak_bytes, self._trial_bytes)
            self._trial_bytes, self._has_candidates = 0, False
