"""Diagnose a log, in one pass and in bounded memory."""

from pathlib import Path
from typing import IO

from repro.logs.classifier import classify_log
from repro.logs.diagnosis import Diagnosis
from repro.logs.evidence import Evidence
from repro.logs.text import read_blocks


def diagnose(path: Path) -> Diagnosis:
    with path.open("rb") as stream:
        return diagnose_stream(stream)


def diagnose_stream(stream: IO[bytes]) -> Diagnosis:
    return classify_log(Evidence().read(read_blocks(stream)))
