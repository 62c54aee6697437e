"""Results in the terminal: a line as each ends, the details of a failure, and the summary."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from repro.output import sanitize_text
from repro.reporters import holders
from repro.reporters.changes import GROWTH_LOCATIONS
from repro.results import Result
from repro.results.comparing import find_deciding_figure
from repro.sizes import format_size

COLOURS = {"passed": "green", "failed": "bold red", "error": "bold red", "skipped": "yellow"}
HEADINGS = ("case / variant", "TensorFlow", "device", "outcome", "peak", "cap", "verdict")


def format_progress_line(result: Result, done: int, planned: int) -> str:
    took = f" ({result.seconds:.0f} s)" if result.seconds else ""
    return f"[{done:>{len(str(planned))}}/{planned}] {result.verdict:<7} {result.name}{took}"


def format_failure(result: Result, directory: Path) -> str:
    lines = list(result.reasons)
    if result.comparison == "no_longer_reproduces":
        lines.append(f"The failure no longer reproduces on TensorFlow {result.tensorflow}.")
    if result.comparison == "grew" and result.first_peak_bytes:
        lines.append("If the growth is meant, run `repro accept`.")
    if result.changes:
        lines += ["The holders that changed most:", *map(holders.format_change, result.changes)]
    else:
        lines += filter(None, [holders.format_table(result, count=5)])
    lines += holders.list_notes(result)
    if result.attempts > 1:
        lines.append(f"This was the last of {result.attempts} attempts.")
    if result.log:
        lines.append(f"log:   {_format_path(directory / result.log)}")
    lines.append(f"rerun: {result.rerun}")
    return sanitize_text("\n".join(lines))


def format_summary(
    results: Sequence[Result], directory: Path, unrun: int = 0, colour: bool = False
) -> str:
    results = sorted(results, key=get_display_key)
    console = Console(file=io.StringIO(), width=500, force_terminal=colour, no_color=not colour)
    with console.capture() as table:
        console.print(_build_table(results) if results else "No test ended.")
    lines = [line.rstrip() for line in table.get().splitlines()]
    return "\n".join(
        [
            *lines,
            "",
            *map(sanitize_text, _list_notes(results)),
            *_list_totals(results, directory, unrun),
        ]
    )


def get_display_key(result: Result) -> tuple[object, ...]:
    role = (result.role != "reported", result.role != "remedy")
    return (result.case, role, result.variant, result.environment != "reported", result.environment)


def _build_table(results: Sequence[Result]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in HEADINGS:
        table.add_column(heading, justify="right" if heading in ("peak", "cap") else "left")
    case = None
    for result in results:
        if result.case != case:
            table.add_row(Text(case := result.case, "bold"))
        labels = [
            result.role if result.role != result.variant else None,
            "scaled" if result.scaled else None,
        ]
        label = ", ".join(filter(None, labels))
        troubled = result.diagnosis and result.diagnosis.cause != "none"
        cause = f" ({result.diagnosis.cause})" if result.diagnosis and troubled else ""
        ran = result.seconds is not None or result.outcome != "unknown"
        table.add_row(
            Text.assemble(f"  {result.variant}", (f" ({label})" if label else "", "dim")),
            Text(result.tensorflow or result.environment),
            result.device,
            result.outcome + cause if ran else "-",
            format_size(result.peak_bytes) if result.peak_bytes else "-",
            format_size(result.cap_bytes) if result.cap_bytes else "-",
            Text.assemble((result.verdict, COLOURS[result.verdict]), _format_remarks(result)),
        )
    return table


def _format_remarks(result: Result) -> str:
    remarks = ["not reproduced"] if result.not_reproduced else []
    if result.comparison == "no_longer_reproduces":
        remarks.append("no longer reproduces")
    elif result.comparison == "unconfirmed":
        remarks.append("growth not confirmed")
    elif result.comparison in ("grew", "improved") and result.baseline and result.peak_bytes:
        figure, before, now = find_deciding_figure(result, result.baseline)
        amount = GROWTH_LOCATIONS.get(figure) or f"{abs(now / before - 1):.1%}"
        remarks.append(f"{result.comparison} {amount}")
    remarks += [f"{result.attempts} attempts"] * (result.attempts > 1)
    return "".join(f", {remark}" for remark in remarks)


def _list_notes(results: Sequence[Result]) -> Iterator[str]:
    skipped: dict[str, list[str]] = {}
    for result in results:
        if result.verdict == "skipped":
            skipped.setdefault("; ".join(result.reasons), []).append(result.name)
        elif result.not_reproduced:
            yield f"{result.name} is not reproduced: {result.not_reproduced}"
        pool = result.pool_bytes or result.cap_bytes
        if (
            pool
            and result.expectation
            and (idle := result.expectation.describe_vacuous_budget(pool))
        ):
            yield f"Warning: {result.name}: {idle}."
        if result.comparison == "improved" and result.baseline:
            before, now = map(format_size, find_deciding_figure(result, result.baseline)[1:])
            yield f"{result.name} improved from {before} to {now}; `repro accept` keeps the gain."
    for reason, names in skipped.items():
        yield f"Skipped {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {reason}"
    new = Counter(result.device_kind for result in results if result.comparison == "no_baseline")
    for kind, count in new.items():
        yield f"No baseline on {kind} for {count}: held to budgets only, until `repro accept`."


def _list_totals(results: Sequence[Result], directory: Path, unrun: int) -> Iterator[str]:
    places = Counter(result.device for result in results if result.verdict in ("passed", "failed"))
    verdicts = Counter(result.verdict for result in results)
    counts = [f"{places['gpu']} ran on a GPU", f"{places['sim']} simulated"]
    counts.append(f"{verdicts['skipped']} skipped")
    for count, words in ((verdicts["error"], "without an answer"), (unrun, "not run")):
        if count:
            counts.append(f"{count} {words}")
    yield ", ".join(counts) + "."
    if not verdicts.keys() - {"skipped"}:
        yield "Nothing ran, so nothing was shown."
    yield f"Results: {_format_path(directory)}"


def _format_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
