"""Let several confined runs share what they fetch, in caches that are thrown away afterwards."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from repro.measuring.confinement import discards_writes
from repro.measuring.job import Job
from repro.measuring.temporary_directory import create_temporary_directory


@contextlib.contextmanager
def share_download_cache(job: Job) -> Iterator[Job]:
    """The job, for runs that follow one another."""
    if job.downloads or not (job.network and discards_writes(job)):
        yield job
        return
    with create_temporary_directory() as scratch:
        yield replace(job, downloads=scratch / "downloads")


@contextlib.contextmanager
def attach_download_cache(
    job: Job, variables: Mapping[str, str], scratch: Path
) -> Iterator[dict[str, str]]:
    """Move the caches into the one folder that a run can really write to, and name them."""
    if not job.downloads:
        yield {}
        return
    caches = _locate_user_caches(variables)
    if not job.downloads.exists():
        job.downloads.mkdir()
        for name, own in caches.items():
            if own.is_dir():  # Links, through which a confined run can read but not write.
                shutil.copytree(own, job.downloads / name, symlinks=True, copy_function=_link_file)
    here = job.downloads.rename(scratch / "downloads")
    try:
        yield {name: str(here / name) for name in caches}
    finally:
        here.rename(job.downloads)


def _locate_user_caches(variables: Mapping[str, str]) -> dict[str, Path]:
    def given(name: str, default: Path) -> Path:
        return Path(variables.get(name) or default).expanduser().absolute()

    cache = given("XDG_CACHE_HOME", Path("~/.cache"))
    usual = {
        "HF_HUB_CACHE": given("HF_HOME", cache / "huggingface") / "hub",
        "HF_XET_CACHE": given("HF_HOME", cache / "huggingface") / "xet",
        "KERAS_HOME": Path("~/.keras"),
        "KAGGLEHUB_CACHE": Path("~/.cache/kagglehub"),
        "TFHUB_CACHE_DIR": Path("/tmp/tfhub_modules"),
        "TFDS_DATA_DIR": Path("~/tensorflow_datasets"),
    }
    return {name: given(name, default) for name, default in usual.items()}


def _link_file(source: str, link: str) -> None:
    if not source.endswith((".lock", ".incomplete")):
        Path(link).symlink_to(source)
