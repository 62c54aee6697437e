"""`since` in a manifest: what a variant must show from a given release of TensorFlow on."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from packaging.version import Version

from repro.environments.versions import has_reached, is_series, parse_version
from repro.errors import InvalidInputError
from repro.sizes import require_memory
from repro.suite.manifest import (
    OverrideTable,
    Size,
    Table,
    convert_table,
    parse_expectation,
    parse_size_value,
    prefix_errors,
)


class _SinceTable(Struct, kw_only=True):
    summary: str | None = None
    not_reproduced: str | None = None
    host_memory: Size | None = None
    expect: Table = {}
    expect_on_sim: Table = {}


class VersionOverride(NamedTuple):
    first: Version
    field: str
    changes: dict[str, Any]
    """The fields of a trial that take new values."""


def read_since(
    levels: Mapping[str, OverrideTable], names: Mapping[str, int]
) -> tuple[VersionOverride, ...]:
    """The levels' tables for one release are merged. They inherit no earlier expectation."""
    found: dict[Version, dict[str, _SinceTable]] = {}
    for where, level in levels.items():
        for release, table in level.since.items():
            with prefix_errors(place := f'{where}.since."{release}"'):
                of_release = found.setdefault(parse_first_build(release), {})
                of_release[place] = convert_table(table, _SinceTable)
    return tuple(_build_override(first, tables, names) for first, tables in sorted(found.items()))


def find_override(since: Iterable[VersionOverride], tensorflow: str) -> VersionOverride | None:
    reached = [later for later in since if has_reached(tensorflow, later.first)]
    return reached[-1] if reached else None


def parse_first_build(release: str) -> Version:
    """A series starts with its first nightly."""
    if "." not in release:
        raise InvalidInputError('name a release, in quotes, such as "2.23"')
    version = parse_version(release)
    return Version(f"{version}.dev1") if is_series(release) else version


def _build_override(
    first: Version, tables: dict[str, _SinceTable], names: Mapping[str, int]
) -> VersionOverride:
    expect = {f"{place}.expect": table.expect for place, table in tables.items()}
    on_sim = {f"{place}.expect_on_sim": table.expect_on_sim for place, table in tables.items()}
    changes: dict[str, Any] = {
        key: text
        for table in tables.values()
        for key in ("summary", "not_reproduced")
        if (text := getattr(table, key)) is not None
    }
    for place, table in tables.items():
        if (given := table.host_memory) is not None:
            with prefix_errors(f"{place}.host_memory"):
                changes["host_memory_bytes"] = require_memory(
                    parse_size_value(given, names), repr(given)
                )
    changes["expect"] = parse_expectation(expect, names)
    changes["expect_on_sim"] = parse_expectation(expect | on_sim, names)
    return VersionOverride(first, next(iter(tables)), changes)
