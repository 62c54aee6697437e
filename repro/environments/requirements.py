"""Requirements, and pip's files of them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repro.environments.redaction import redact_credentials
from repro.environments.versions import DISTRIBUTIONS
from repro.errors import InvalidInputError
from repro.files import read_text
from repro.output import print_progress
from repro.sizes import MIB

_FILE_NAME = re.compile(r"[^;@]*(/[^;@]*|\.(txt|in|toml|ya?ml|lock))", re.IGNORECASE)
_REMARKS = re.compile(r"(^|\s)#.*|\s--hash[=\s]\S+")
_INCLUDE = re.compile(r"(?:-r|--requirement[=\s])\s*(.+)")
_SOURCE_OPTION = re.compile(r"-[if]|--((extra-)?index-url|find-links|trusted-host)\b")
# conda's packages appear in `pip freeze` with the folder that they were built in.
_LOCAL_BUILD = re.compile(r"\s*@\s*file://\S+")


class ParsedRequirements(NamedTuple):
    packages: tuple[str, ...]
    tensorflow: SpecifierSet
    """Apart from the rest, because the release decides the whole environment."""


def parse_requirements(given: Iterable[str]) -> ParsedRequirements:
    packages, tensorflow = [], SpecifierSet()
    for text in given:
        for requirement in (
            _read_requirements_file(Path(text), ())
            if _is_file(text)
            else [parse_requirement(text, "--with")]
        ):
            if not is_tensorflow(requirement):
                packages.append(str(requirement))
            elif not requirement.marker or requirement.marker.evaluate():
                tensorflow &= requirement.specifier
    return ParsedRequirements(tuple(dict.fromkeys(packages)), tensorflow)


def _is_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or Path(text).is_file()


def _read_requirements_file(file: Path, including: tuple[Path, ...]) -> Iterator[Requirement]:
    if file.resolve() in including:
        raise InvalidInputError(f"{file} includes itself")
    pending = ""
    # PowerShell writes `pip freeze > requirements.txt` as UTF-16, and pip reads that.
    lines = read_text(file, utf_16_too=True, most_bytes=MIB).splitlines()
    for number, physical in enumerate([*lines, ""], start=1):
        if physical.endswith("\\") and not physical.lstrip().startswith("#"):
            pending += physical[:-1]
            continue
        line, pending = _REMARKS.sub("", pending + physical).strip(), ""
        place = f"{file}, line {number}"
        if included := _INCLUDE.fullmatch(line):
            yield from _read_requirements_file(
                file.parent / included[1].strip("'\""), (*including, file.resolve())
            )
        elif _SOURCE_OPTION.match(line):
            print_progress(
                f"{place} is passed over: packages come from pip's or uv's configured index"
            )
        elif line:
            yield parse_requirement(_LOCAL_BUILD.sub("", line), place)


def parse_requirement(text: str, place: str | None = None) -> Requirement:
    """The one parser, for options, manifests, requirements files and pin files."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        problem = "is not a package: it is not a requirement such as keras==2.3.1"
    else:
        if not requirement.url:
            return requirement
        problem = "is an address, not a package of the index"
    where = f"{place}: " if place else ""
    excerpt = redact_credentials(text)[:60]
    raise InvalidInputError(
        f"{where}{excerpt!r} {problem}. For anything else, install it yourself and give --python"
    )


def is_tensorflow(requirement: Requirement) -> bool:
    return canonicalize_name(requirement.name) in DISTRIBUTIONS


def get_exact_version(requirement: Requirement) -> str | None:
    """The version in `name==version`."""
    match list(requirement.specifier):
        case [only] if only.operator == "==" and "*" not in only.version:
            return only.version
    return None
