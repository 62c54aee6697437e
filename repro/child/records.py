"""What the probe tells the harness about a run. repro/measuring/messages.py has the sentences."""

from typing import NamedTuple


class Reason(NamedTuple):
    """Why a run has no answer."""

    code: str
    subject: str = ""
    """What the sentence for `code` is about, such as an op and the line that runs it."""
    detail: str = ""


class Estimate(NamedTuple):
    """Something that the simulator modelled or assumed, and did not observe."""

    kind: str
    subject: str = ""
