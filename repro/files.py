"""Reading the text files that users write, and writing files whole or not at all."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec

from repro.errors import InvalidInputError, ReproError
from repro.sizes import MIB

MAX_TEXT_BYTES = 16 * MIB


def read_text(file: Path, *, utf_16_too: bool = False, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, with or without the mark that Windows adds. Every error names the file."""
    try:
        with file.open("rb") as stream:
            data = stream.read(most_bytes + 1)
        if len(data) > most_bytes:
            raise InvalidInputError(
                f"{file}: is over {most_bytes // MIB} MiB, too large to be the right file"
            )
        return data.decode(json.detect_encoding(data) if utf_16_too else "utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(
            f"{file}: is not UTF-8 text; save it as UTF-8, not UTF-16"
        ) from None
    except OSError as error:
        raise InvalidInputError(f"cannot read {file}: {error.strerror}") from None


def decode_json[Record](text: str | bytes, record_type: type[Record]) -> Record:
    """Raise msgspec.DecodeError for any bad input, too deep a nesting included."""
    try:
        return msgspec.json.decode(text, type=record_type)
    except (RecursionError, UnicodeError) as error:
        raise msgspec.DecodeError(str(error)) from None


def write_atomically(file: Path, content: bytes) -> None:
    """Replace the file's content. A symbolic link stays one, and the mode is kept."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        with contextlib.suppress(OSError):  # It may be new, or on a disk that has no modes.
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_output(path: Path, text: str) -> None:
    """Write a file that the user named, whole or not at all: a full disk leaves the old one."""
    content = text.encode(errors="replace")
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            path.write_bytes(content)
        else:
            write_atomically(path, content)
    except OSError as error:
        raise ReproError(f"cannot write {path}: {error.strerror}") from None


def stat_files(directory: Path) -> Iterator[os.stat_result]:
    for parent, _, names in os.walk(directory):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                yield os.lstat(f"{parent}/{name}")


def sum_file_sizes(directory: Path) -> int:
    return sum(file.st_size for file in stat_files(directory))
