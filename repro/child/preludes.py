"""Add a remedy's line to a program, without changing its files."""

import functools
import sys
from typing import Dict

from .patching import AfterImport


def install_preludes(preludes: Dict[str, str]) -> None:
    for package, code in preludes.items():
        AfterImport(package, functools.partial(_run_prelude, package, code))


def _run_prelude(package: str, code: str) -> None:
    exec(code, {"keras": sys.modules[package]})
