"""pip's index settings, from its environment variables and configuration files."""

import configparser
import os
import sys
from pathlib import Path

import platformdirs
from msgspec import Struct

from repro.errors import InvalidInputError
from repro.files import read_text


class PipSettings(Struct, frozen=True, kw_only=True):
    index_url: str | None
    extra_index_urls: tuple[str, ...]
    find_links: tuple[str, ...]
    no_index: bool
    cert: str | None


def read_pip_settings() -> PipSettings:
    parser = _read_configuration_files()

    def get_value(name: str) -> str:
        file_values = (
            parser.get(section, spelling, fallback="")
            for section in ("install", "global")
            for spelling in (name.replace("_", "-"), name)
        )
        return (os.getenv(f"PIP_{name.upper()}") or next(filter(None, file_values), "")).strip()

    def get_locations(name: str) -> tuple[str, ...]:
        """pip skips a local path that does not exist, whereas uv would fail."""
        locations = map(os.path.expanduser, get_value(name).split())
        return tuple(location for location in locations if _may_exist(location))

    return PipSettings(
        index_url=get_value("index_url") or None,
        extra_index_urls=get_locations("extra_index_url"),
        find_links=get_locations("find_links"),
        no_index=parser.BOOLEAN_STATES.get(get_value("no_index").lower(), False),
        cert=os.path.expanduser(get_value("cert")) or None,  # noqa: PTH111
    )


def _may_exist(location: str) -> bool:
    if location.startswith("file:///"):
        return Path.from_uri(location).exists()
    return "://" in location or Path(location).exists()


def _read_configuration_files() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    explicit_file = os.getenv("PIP_CONFIG_FILE")
    if explicit_file == os.devnull:
        return parser
    directories = [
        platformdirs.site_config_path("pip"),
        Path("/etc"),
        Path.home() / ".pip",
        platformdirs.user_config_path("pip"),
        Path(sys.prefix),
    ]
    for file in [*(directory / "pip.conf" for directory in directories), Path(explicit_file or "")]:
        if os.access(file, os.R_OK) and file.is_file():
            try:
                parser.read_string(read_text(file))
            except configparser.Error as error:  # Its message quotes the line, with any password.
                problem = type(error).__name__
                raise InvalidInputError(
                    f"{file} is not a valid pip configuration: {problem}"
                ) from None
    return parser
