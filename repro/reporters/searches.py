"""What several runs of one script add up to, in words."""

import textwrap
from collections.abc import Sequence

from repro.output import format_columns, sanitize_text
from repro.search.largest import Search
from repro.search.remedies import Tried
from repro.search.smallest import Smallest
from repro.sizes import format_size


def describe_largest(name: str, search: Search) -> str:
    best = search.largest
    if search.ignored:
        return f"No answer: every {name} gave the same peak. Does the script read it?"
    if not search.confirmed:
        known = [f"{best} fits"] if best else []
        known += [f"{value} does not fit" for value in search.values("oom")[:1]]
        known += [f"{search.unanswered[0]} could not be measured"]
        return f"No answer for {name}: {', '.join(known)}."
    if best == search.high:
        return f"The whole range fits: {name}={best} does, and nothing larger was tried."
    edge = search.edge.largest
    if edge is None:
        return f"No {name} fits: even {search.low} runs out of memory."
    if edge == best:
        return f"The largest {name} that fits is {edge}; {edge + 1} runs out of memory."
    sure = f"The largest {name} that surely fits is {best}" if best else f"No {name} surely fits"
    beyond = f", and {edge + 1} runs out of memory" * (edge + 1 in search.values("oom"))
    return f"{sure}. Up to {edge} is too close to call{beyond}."


def describe_smallest(search: Smallest) -> str:
    if not search.pool_bytes:
        why = f"the last run's outcome is {search.last.outcome}"
        return f"No answer for the smallest pool: {why}."
    text = f"The smallest pool that surely fits is {format_size(search.pool_bytes)}."
    if failed := [pool for pool, run in search.tested.items() if run.outcome == "oom"]:
        text += f" In {format_size(failed[-1])} it runs out of memory."
    if not search.cards:
        return f"{text}\nNo listed card has that much."
    cards = f"These cards have that much, smallest first: {', '.join(search.cards)}."
    caution = "Workspaces differ from card to card, so confirm your choice with --card."
    return f"{text}\n{textwrap.fill(cards, 100)}\n{caution}"


def describe_remedies(tried: Sequence[Tried]) -> str:
    if not tried:
        return "No remedy that needs no change of code suits this run, so none was tried."
    rows = [("Remedy", "Outcome", "Need", "Cost", "Line to add")]
    notes = []
    for remedy, measurement in tried:
        need = format_size(measurement.needed_bytes) if measurement.needed_bytes else ""
        if not need and measurement.outcome in ("fits", "close"):
            need = f"peak {format_size(measurement.peak_bytes)}"
        rows.append((remedy.name, measurement.outcome, need, remedy.cost, remedy.line))
        if measurement.reason:
            notes.append(f"With {remedy.name}: {measurement.reason.splitlines()[0][:200]}")
    return sanitize_text("\n".join(["Each remedy was run alone", format_columns(rows), *notes]))
