"""Start each kind of program as its user would."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import List

from .request import Request


def start_program(request: Request) -> None:
    name, args = request.script, request.args
    sys.argv[:] = [name, *args]
    sys.path[:0] = request.import_paths
    if request.form == "module":
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    elif request.form == "command":
        if not shutil.which(name):
            raise ModuleNotFoundError(f"{name} is no file here, and no command of the environment")
        _run_command([name, *args])
    elif name.endswith(".ipynb"):
        from . import notebooks

        sys.path.insert(0, str(Path.cwd()))
        notebooks.run_notebook(Path(name), args)
    elif _find_shell(Path(name)):
        _run_command([*_find_shell(Path(name)), name, *args])
    else:
        sys.path.insert(0, str(Path(name).resolve().parent))
        runpy.run_path(name, run_name="__main__")


def _find_shell(file: Path) -> List[str]:
    """Nothing for a Python script."""
    with file.open("rb") as text:
        first = os.fsdecode(text.readline(256))
    if file.suffix != ".py" and first.startswith("#!") and "python" not in first:
        return shlex.split(first[2:])
    return ["bash"] if file.suffix in (".sh", ".bash") else []


def _run_command(command: List[str]) -> None:
    sys.exit(subprocess.call(command))
