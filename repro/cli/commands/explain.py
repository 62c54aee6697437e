"""`repro explain`: say why a log ran out of memory."""

import argparse
import gzip
import re
import sys
import zlib
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from repro.errors import Exit, InvalidInputError
from repro.logs import Diagnosis, render
from repro.logs.reader import diagnose_stream
from repro.output import print_json, print_progress

_GZIP = b"\x1f\x8b"
_NEVER_IN_TEXT = re.compile(rb"[\x10-\x1a\x1c-\x1f]")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a saved log or notebook; - for standard input")
    parser.add_argument("--json", action="store_true", help="print the diagnosis as JSON")


def run(options: argparse.Namespace) -> Exit:
    name = "standard input" if options.log == "-" else options.log
    try:
        if options.log == "-":
            if sys.stdin.isatty():
                print_progress("Paste the log, then press Ctrl-D.")
            diagnosis = _diagnose_input(cast(BufferedReader, sys.stdin.buffer), name)
        else:
            with Path(options.log).open("rb") as stream:
                diagnosis = _diagnose_input(stream, name)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or error}"
        ) from None
    if options.json:
        print_json(diagnosis)
    else:
        print(render(diagnosis))
    return Exit.OK


def _diagnose_input(stream: BufferedReader, name: str) -> Diagnosis:
    """An empty file or a screenshot is no evidence that memory was enough."""
    head = stream.peek()
    if not head:
        raise InvalidInputError(
            f"{name} is empty; TensorFlow logs to standard error, so save it with 2>&1"
        )
    if head.startswith(_GZIP):
        return _read_gzip(stream)
    diagnosis = diagnose_stream(stream)
    if diagnosis.cause == "none" and len(_NEVER_IN_TEXT.findall(head)) > len(head) / 50:
        raise InvalidInputError(f"{name} is not text; if it is an archive, unpack it first")
    return diagnosis


def _read_gzip(stream: BufferedReader) -> Diagnosis:
    unpacked = _Unpacked(stream)
    diagnosis = diagnose_stream(BufferedReader(unpacked))
    if not unpacked.cut_off:
        return diagnosis
    note = "The gzip file is cut off, and was read as far as it goes. A failure may come later."
    return replace(diagnosis, notes=(*diagnosis.notes, note))


class _Unpacked(RawIOBase):
    """A gzip stream that may end early, as it does when its writer is killed."""

    def __init__(self, stream: BufferedReader) -> None:
        self._packed = gzip.GzipFile(fileobj=stream)
        self.cut_off = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._packed.readinto1(buffer)
        except EOFError:
            if not self._packed.tell():
                raise
            self.cut_off = True
            return 0
