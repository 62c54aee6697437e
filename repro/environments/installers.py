"""The two installers: uv for Python packages, and rattler for what only conda-forge has."""

import asyncio
import os
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

from repro.environments import cache
from repro.environments.index import get_index_configuration
from repro.environments.redaction import redact_credentials
from repro.environments.uv_process import run_uv
from repro.errors import ReproError


def uv(
    *arguments: str | Path,
    purpose: str,
    lines: Sequence[str] = (),
    cancelled: threading.Event | None = None,
    pip_index_strategy: str | None = None,
) -> str:
    """Run uv on the configured indexes, with `lines` as its standard input.

    `pip_index_strategy` is uv's index strategy, if the extra indexes come from pip's settings.
    """
    indexes = get_index_configuration()
    variables = os.environ | indexes.variables
    if pip_index_strategy and indexes.uses_pip_strategy:
        variables["UV_INDEX_STRATEGY"] = pip_index_strategy
    if arguments[0] == "pip":
        arguments += indexes.options
    return run_uv(arguments, variables, purpose=purpose, lines=lines, cancelled=cancelled)


def install_from_conda_forge(
    specs: Sequence[str], prefix: Path, only: Collection[str] = ()
) -> None:
    """Install into `prefix` the specs and their dependencies, or `only` those named."""
    import rattler

    async def install(downloads: Path) -> None:
        records = await rattler.solve(
            [os.getenv("REPRO_CONDA_FORGE") or "conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            [record for record in records if not only or record.name.normalized in only],
            prefix,
            cache_dir=downloads / "packages",
            execute_link_scripts=False,
            show_progress=False,
        )

    with cache.acquire_downloads() as downloads:
        try:
            asyncio.run(install(downloads / "conda"))
        except Exception as error:  # rattler's errors have no common base
            reason = redact_credentials(str(error))
            raise ReproError(f"conda-forge did not give {', '.join(specs)}: {reason}") from None
