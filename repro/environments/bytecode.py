"""Compile packages ahead of their first run, since a confined run could not keep the result."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from repro import host
from repro.environments import cache
from repro.errors import ReproError

_COMPILER = Path(__file__).with_name("inside") / "compiler.py"
# These are left to compile if and when they are imported.
_RARELY_IMPORTED = re.compile(
    r"/(tests?|include|contrib|distutils|f2py|lexers|_vendor)/|_test\.py$"
)
_MOST_PROCESSES = 8


def compile_under(directory: Path, python: Path) -> None:
    """On every core. A text that another environment has compiled is not compiled again."""
    files = [
        file
        for file in directory.rglob("*.py")
        if not _RARELY_IMPORTED.search(str(file).removeprefix(str(directory))) and file.is_file()
    ]
    files.sort(key=os.path.getsize)
    count = min(host.count_cores(), _MOST_PROCESSES)
    shares = filter(None, (files[first::count] for first in range(count)))

    def compile_share(share: list[Path]) -> None:
        names = b"\0".join(map(bytes, share))
        command = (python, "-I", "-S", _COMPILER, earlier)
        if (done := subprocess.run(command, input=names, capture_output=True)).returncode:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ReproError(f"could not compile {directory}: {why or 'the compiler was stopped'}")

    with cache.acquire_downloads() as downloads, ThreadPoolExecutor(count) as threads:
        (earlier := downloads / "bytecode").mkdir(parents=True, exist_ok=True)
        list(threads.map(compile_share, shares))
