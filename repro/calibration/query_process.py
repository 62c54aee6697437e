"""Run the questions in a process of their own, against the real libraries or the stand-in."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from repro.calibration.records import Answers, UnmodelledFigures
from repro.errors import ReproError
from repro.measuring import process
from repro.measuring.cards import Card
from repro.measuring.devices import standin
from repro.measuring.devices.device_context import join_search_path
from repro.measuring.temporary_directory import create_temporary_directory

TIMEOUT_SECONDS = 290
_QUESTIONS, _UNMODELLED = "repro.calibration.queries", "repro.calibration.unmodelled"


def query_real_card() -> Answers:
    return _query_card(_QUESTIONS, Answers)


def query_unmodelled_figures() -> UnmodelledFigures:
    return _query_card(_UNMODELLED, UnmodelledFigures)


def _query_card[Record](module: str, record_type: type[Record]) -> Record:
    """Libraries are looked for on the caller's path, and in NVIDIA's wheels here."""
    wheels = [
        directory for entry in sys.path for directory in sorted(Path(entry).glob("nvidia/*/lib"))
    ]
    path = join_search_path(os.environ.get("LD_LIBRARY_PATH"), *wheels)
    with create_temporary_directory() as scratch:
        return _run_queries(module, record_type, scratch, {"LD_LIBRARY_PATH": path})


def query_standin(card: Card) -> Answers:
    cuda, cudnn = (12, 5), (9, 3)
    with create_temporary_directory() as scratch:
        variables = standin.install_driver(scratch, [card], cuda, cudnn)
        # Also under the newest name, or a real one would be found first.
        standin.create_library_aliases(
            scratch, [*standin.list_toolkit_names(cuda, cudnn), "libcublasLt.so.13"]
        )
        variables["CUDA_VISIBLE_DEVICES"] = standin.get_card_uuid(0)
        return _run_queries(_QUESTIONS, Answers, scratch, variables)


def _run_queries[Record](
    module: str, record_type: type[Record], scratch: Path, variables: Mapping[str, str]
) -> Record:
    answers, log = scratch / "answers.json", scratch / "log"
    process_result = process.run_process(
        [sys.executable, "-m", module, answers],
        variables={**os.environ, **variables},
        directory=scratch,
        log=log,
        timeout_seconds=TIMEOUT_SECONDS,
    )
    if process_result.timed_out:
        raise ReproError(f"the card had not answered after {TIMEOUT_SECONDS} s; is it busy?")
    if process_result.status:
        ending = log.read_text(errors="replace").splitlines()[-1:] or [
            f"status {process_result.status}"
        ]
        raise ReproError(f"the card could not be asked: {ending[0]}")
    return msgspec.json.decode(answers.read_bytes(), type=record_type)
