"""A test that bears the mark `gpu_memory`, as a case with one trial."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from repro.measuring.cards import find_card
from repro.results.expectation import Budget, Expectation
from repro.sizes import require_memory
from repro.suite import manifest
from repro.suite.case import DEFAULT_HOST_MEMORY, OWN, Case, Trial
from repro.suite.manifest import Seconds, Size, prefix_errors

_RUNNER = "repro.suite.one_test"


class Mark(Struct, kw_only=True):
    cap: Size
    peak: Size | None = None
    need: Size | None = None
    required: Size | None = None
    card: str | None = None
    host_memory: Size = DEFAULT_HOST_MEMORY
    timeout: Seconds | None = None
    network: bool = False
    fills_pool: bool = False


def create_marked_case(
    settings: Mapping[str, object], file: Path, test_id: str, directory: Path, options: list[str]
) -> Case:
    """`test_id` is pytest's, and `options` are those that the test's own pytest gets."""
    mark = manifest.convert_table(dict(settings), Mark)
    sizes = {}
    for key in ("cap", *manifest.BUDGETS, "host_memory"):
        if (value := getattr(mark, key)) is not None:
            with prefix_errors(key):
                sizes[key] = require_memory(manifest.parse_size_value(value, {}), repr(value))
    peak, need, required = (
        Budget.of(str(getattr(mark, key)), sizes[key], 0) if key in sizes else None
        for key in manifest.BUDGETS
    )
    expect = Expectation(outcome=("fits",), budget=peak, need=need, required=required)
    module, _, test = test_id.partition("::")
    name = re.sub(r"[^A-Za-z0-9_-]", "-", module.removesuffix(".py"))
    trial = Trial(
        case=name,
        variant=_sanitize_test_name(test),
        environment=OWN,
        role="remedy",
        summary=f"{os.path.relpath(file, directory)}::{test}",
        tensorflow="",
        interpreter=Path(sys.executable),
        workload=Path(_RUNNER),
        form="module",
        args=(str(file), test, *options),
        directory=directory,
        card=find_card(mark.card, file.parent) if mark.card else None,
        cap_bytes=sizes["cap"],
        fills_pool=mark.fills_pool,
        host_memory_bytes=sizes["host_memory"],
        timeout_seconds=mark.timeout,
        network=mark.network,
        expect=expect,
        expect_on_sim=expect,
    )
    return Case(name=name, folder=file, title=module, source=None, sizes={}, trials=(trial,))


def _sanitize_test_name(test: str) -> str:
    """One that a file and a selector can hold. No two tests get the same."""
    if re.fullmatch(r"\w{1,64}", test, re.ASCII):
        return test
    readable = re.sub(r"\W+", "-", test, flags=re.ASCII).strip("-")[:57]
    return f"{readable}-{hashlib.sha256(ascii(test).encode()).hexdigest()[:6]}"
