"""The commands that start no TensorFlow, each on a large input beside a small one."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.explain import training, write
from benchmarks.report import write_nights
from benchmarks.timing import REPRO, Row, seconds

VARIANT = """
[variants.remedy_{number}]
role = "remedy"
expect = {{ outcome = "fits", peak = "7 GiB", steps = 1 }}
"""
COMMANDS = (
    ("list", "cases"),
    ("doctor", "cases", "--device=sim"),
    ("run", "cases", "--", "--collect-only"),
    ("accept", "cases", "--run-id=pinned-{last}"),
    ("compare", "pinned-0", "pinned-{last}", "--test=generated_0:remedy_2@current/sim"),
    ("new", "train.py", "--log=train.log", "--into=new"),
    ("explain", "complaints.log"),
    ("prune", "--keep=1"),
)


def complaint(rng: random.Random) -> str:
    return f"worker {rng.randrange(99)} failed: out of memory in shard {rng.randrange(10**6)}\n"


def rows() -> Iterator[Row]:
    small = _times(cases=1, nights=1, log_bytes=5000)
    large = _times(cases=200, nights=365, log_bytes=10**7)
    for command, times in zip(COMMANDS, zip(small, large, strict=True), strict=True):
        yield f"`{command[0]}`, on the large input", "the small input", *times


def _times(cases: int, nights: int, log_bytes: int) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "train.py").touch()
        write(root / "train.log", training, log_bytes)
        write(root / "complaints.log", complaint, log_bytes)
        write_nights(root / "results", nights)
        variants = "".join(VARIANT.format(number=number) for number in range(2, 12))
        for number in range(cases):
            (folder := root / "cases" / f"generated_{number}").mkdir(parents=True)
            head = 'title = "Generated"\nworkload = "../../train.py"\ncap = "8 GiB"\n'
            (folder / "case.toml").write_text(head + variants)
        return [
            seconds([*REPRO, *(word.format(last=nights + 6) for word in command)], cwd=root)
            for command in COMMANDS
        ]
