"""The text of a new case: its manifest and its README."""

import math
from collections.abc import Mapping

import tomlkit

from repro.logs import Diagnosis
from repro.measuring.measurement import Measurement
from repro.sizes import MIB

ATTEMPTS = 5
REMEDY = """
# To guard a remedy, have the workload print its work, as in print("work: steps=2"), and add:
#
# [variants.remedy]
# role = "remedy"
# args = []
# cost = "What it gives up"
# expect = { outcome = "fits", peak = "weights + activations", steps = 2 }
#
# with `weights` and `activations` worked out in a table [sizes].
"""


def format_settings(top: Mapping[str, object], environment: Mapping[str, object]) -> str:
    return _format_table(top) + "\n[environments.current]\n" + _format_table(environment)


def format_draft_variant(args: list[str]) -> str:
    return _format_variant("reported", "reported", args, {"expect": {"outcome": "fits"}})


def format_failing_variant(args: list[str], diagnosis: Diagnosis) -> str:
    """A variant that passes on this failure and on no other."""
    expect = {"outcome": "oom" if diagnosis.fatal else "fits", "cause": diagnosis.cause}
    signature = _get_failure_signature(diagnosis)
    # Which request finds no hole, and what workspace cuDNN wants, differ from card to card.
    tables: dict[str, object]
    if diagnosis.cause == "fragmentation":
        tables = {"attempts": ATTEMPTS, "expect": expect, "expect_on_sim": signature}
    elif diagnosis.cause == "workspace":
        tables = {"expect": expect}
    else:
        tables = {"expect": expect | signature}
    return _format_variant("reported", "reported", args, tables) + REMEDY


def _get_failure_signature(diagnosis: Diagnosis) -> dict[str, object]:
    """Among many like tensors, thread order decides which is refused, so that one is not named."""
    requested, signature = diagnosis.requested_bytes, dict[str, object]()
    if diagnosis.cause == "fragmentation" and (kernel := diagnosis.location):
        return {"location": kernel.partition(":")[0]}
    if diagnosis.chunks and 10 * (requested or 0) < (diagnosis.limit_bytes or 0):
        # A size that occurs once may be a leftover hole that some tensor was handed whole.
        return {
            "chunks": [max(diagnosis.chunks, key=lambda size: size * (diagnosis.chunks[size] - 1))]
        }
    if requested:
        exact = "requested_bytes" not in diagnosis.rounded
        signature["requested_bytes"] = requested if exact else {"near": requested, "within": "1%"}
    if diagnosis.shape is not None:
        signature["shape"] = diagnosis.shape
    return signature or ({"op": diagnosis.op} if diagnosis.op else {})


def format_fitting_variant(args: list[str], measurement: Measurement) -> str:
    sizes = {"peak": measurement.peak_bytes, "need": measurement.needed_bytes}
    budgets = {key: f"{math.ceil(size / MIB)} MiB" for key, size in sizes.items() if size}
    expect = {"outcome": "fits", **budgets, "work": measurement.work}
    advice = (
        f"# These budgets are what it took on {measurement.device}. Arithmetic would be better.\n"
    )
    if not measurement.work:
        advice += '# For role = "remedy", print the work, as in "work: steps=2", and expect it.\n'
    if measurement.close_call:
        advice += "# It nearly fills its pool, so sim cannot promise that it fits a real card.\n"
    role = "remedy" if measurement.work else "reported"
    tables = {"fills_pool": measurement.close_call, "expect": expect}
    return _format_variant("fits", role, args, tables) + advice


def format_readme(name: str, symptom: str) -> str:
    indented = "\n".join(f"    {line}".rstrip() for line in symptom.splitlines())
    return f"# {name}\n\n## Symptom\n\n{indented}\n"


def _format_variant(name: str, role: str, args: list[str], tables: Mapping[str, object]) -> str:
    return f"\n[variants.{name}]\n" + _format_table({"role": role, "args": args, **tables})


def _format_table(table: Mapping[str, object]) -> str:
    return tomlkit.dumps({key: _convert_to_inline(value) for key, value in table.items() if value})


def _convert_to_inline(value: object) -> object:
    """A table on one line, as the bundled manifests have them."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _convert_to_inline(each) for key, each in value.items() if each != {}})
    return table
