"""The options that the commands and pytest share: `--device` is pytest's `--repro-device`."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not a shard; write 1/3, 2/3 and 3/3")
    return int(match[1]), int(match[2])


def parse_run_id(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", text):
        raise ArgumentTypeError(f"{text!r} cannot name a run; use ASCII letters, digits, . _ and -")
    return text


def seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ValueError
    return float(text)


OPTIONS: dict[str, dict[str, Any]] = {
    "tf": {
        "metavar": "VERSION",
        "help": "only this environment (reported, current); or the current workload on"
        " latest, nightly, a version or a local FILE.whl",
    },
    "python": {
        "metavar": "PATH",
        "help": "run the current workload, or that of --tf ENVIRONMENT, on this interpreter",
    },
    "device": {
        "choices": ("auto", "gpu", "sim", "cpu"),
        "default": "auto",
        "help": "auto, the default, is gpu where a usable card is present, else sim",
    },
    "results": {
        "metavar": "DIR",
        "type": Path,
        "default": Path("results"),
        "help": "where runs are stored (default: ./results)",
    },
    "baselines": {
        "metavar": "DIR",
        "type": Path,
        "help": "where baselines are (default: with the cases)",
    },
    "run-id": {
        "metavar": "NAME",
        "type": parse_run_id,
        "help": "add to the run of this name, so that shards and devices make one run",
    },
    "shard": {
        "metavar": "I/N",
        "type": parse_shard,
        "help": "run only part I of N of the cases' tests",
    },
    "wait": {
        "metavar": "SECONDS",
        "type": seconds,
        "default": 1800.0,
        "help": "how long to wait for a busy card or host (default: 1800)",
    },
}


CASES: dict[str, Any] = {
    "nargs": "*",
    "metavar": "CASE[:VARIANT][@ENVIRONMENT]",
    "help": "a bundled case, or a path to your own; all bundled cases by default",
}


def get_destination(name: str) -> str:
    return f"repro_{name.replace('-', '_')}"


def add_options(add: Callable[..., object], prefix: str) -> None:
    for name, settings in OPTIONS.items():
        add(prefix + name, dest=get_destination(name), **settings)
