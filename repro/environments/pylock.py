"""Resolve requirements with uv, and read the files and upload times from its pylock.toml output."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from repro.environments.installers import uv


class LockedFile(msgspec.Struct, rename="kebab"):
    name: str = ""
    url: str = ""
    path: str = ""
    upload_time: datetime | None = None
    hashes: dict[str, str] = {}

    @property
    def filename(self) -> str:
        return self.name or (self.path or unquote(urlsplit(self.url).path)).rpartition("/")[2]


class LockedPackage(msgspec.Struct):
    name: str
    version: str = ""
    wheels: list[LockedFile] = []
    sdist: LockedFile | None = None

    @property
    def digests(self) -> set[str]:
        files = filter(None, [*self.wheels, self.sdist])
        return {file.hashes["sha256"] for file in files if "sha256" in file.hashes}

    @property
    def first_upload_time(self) -> datetime | None:
        files = filter(None, [*self.wheels, self.sdist])
        return min((file.upload_time for file in files if file.upload_time), default=None)


class _Lock(msgspec.Struct):
    packages: list[LockedPackage] = []


def lock_requirements(
    lines: Sequence[str], *options: str | Path, purpose: str, pip_index_strategy: str | None = None
) -> list[LockedPackage]:
    output = uv(
        *("pip", "compile", "-", "--format=pylock.toml", "--no-header", *options),
        lines=lines,
        purpose=purpose,
        pip_index_strategy=pip_index_strategy,
    )
    return msgspec.toml.decode(output, type=_Lock).packages
