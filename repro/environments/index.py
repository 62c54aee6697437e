"""The package indexes. uv reads its own configuration, and pip's settings are translated for it."""

import functools
import os
import sys
from collections.abc import Mapping

from msgspec import Struct

from repro.environments.pip_settings import PipSettings, read_pip_settings
from repro.environments.redaction import redact_credentials
from repro.environments.uv_process import run_uv


class IndexConfiguration(Struct, frozen=True, kw_only=True):
    locations: tuple[str, ...]
    """The default index, then every other source of packages. Credentials are redacted."""
    variables: dict[str, str]
    """The environment variables that give pip's settings to uv. They may contain credentials."""
    options: tuple[str, ...]
    """Likewise, the options for `uv pip`."""

    @property
    def uses_pip_strategy(self) -> bool:
        """Whether a package may come from a later index although an earlier one has its name."""
        return "UV_INDEX_STRATEGY" in self.variables


class _Sources(Struct, frozen=True):
    default: str | None
    others: tuple[str, ...]

    @property
    def locations(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.default, *self.others)))


def get_index_configuration() -> IndexConfiguration:
    return _configure_indexes(frozenset(os.environ.items()), read_pip_settings())


@functools.lru_cache(maxsize=1)  # A bisection asks for each version, and each miss runs uv.
def _configure_indexes(
    environment: frozenset[tuple[str, str]], pip: PipSettings
) -> IndexConfiguration:
    inherited = dict(environment)
    sources, public_index = _query_sources(inherited), _query_public_index()
    if inherited.get("UV_DEFAULT_INDEX") or inherited.get("UV_INDEX_URL"):
        has_uv_default = True
    else:
        has_uv_default = sources.default != public_index and not inherited.get("PIP_INDEX_URL")

    def is_public(url: str | None) -> bool:
        return (url or "").rstrip("/") == public_index.rstrip("/")

    default = None if has_uv_default else pip.index_url
    extra_indexes = () if sources.others else pip.extra_index_urls
    find_links = () if sources.others else pip.find_links
    if any(map(is_public, extra_indexes)):
        # uv searches extra indexes first, and the public index must never precede a private one.
        extra_indexes = tuple(url for url in extra_indexes if not is_public(url))
        if default:
            extra_indexes, default = (*extra_indexes, default), public_index
    translated = {
        "UV_DEFAULT_INDEX": default,
        "UV_INDEX": " ".join(extra_indexes),
        "UV_FIND_LINKS": ",".join(find_links),
        # As with pip, an extra index that has some versions of a package does not hide the rest.
        "UV_INDEX_STRATEGY": extra_indexes and "unsafe-first-match",
        "SSL_CERT_FILE": pip.cert,
    }
    no_index = pip.no_index and not has_uv_default and not sources.others
    indexes = _Sources(default or sources.default, (*sources.others, *extra_indexes))
    locations = (*(() if no_index else indexes.locations), *find_links)
    return IndexConfiguration(
        locations=tuple(map(redact_credentials, locations)),
        variables={n: value for n, value in translated.items() if value and not inherited.get(n)},
        options=("--no-index",) if no_index else (),
    )


@functools.cache
def _query_public_index() -> str:
    """The index that uv uses when it has no configuration."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    return _query_sources(variables | {"UV_NO_CONFIG": "1"}).default or ""


def _query_sources(variables: Mapping[str, str]) -> _Sources:
    """Compile no requirements, for which uv's output is only its effective index options."""
    options = ("--emit-index-url", "--emit-find-links", "--no-header", "--offline")
    output = run_uv(
        ("pip", "compile", "-", "--python", sys.executable, *options),
        variables,
        purpose="read uv's configuration",
    )
    pairs = [line.partition(" ")[::2] for line in output.splitlines()]
    return _Sources(
        next((value for option, value in pairs if option == "--index-url"), None),
        tuple(value for option, value in pairs if option in ("--extra-index-url", "--find-links")),
    )
