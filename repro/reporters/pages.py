"""A report or a measurement, as HTML or Markdown. Every value is escaped on its way in."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from repro.logs import explain
from repro.measuring.measurement import Measurement
from repro.output import strip_control_characters
from repro.reporters import charts, holders, timeline
from repro.reporters.changes import STATUS_WORDS
from repro.reporters.report import Report
from repro.results import Result, Run
from repro.results.store import find_log_file, read_timeline
from repro.sizes import KIB, format_size

TEMPLATES = Path(__file__).with_name("templates")
LOG_LINES = 30
LONGEST_TEXT = 2000
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|#&~$@]|(?<![^\W_])_|_(?![^\W_])"
    r"|(?:^|(?<=^ ))[-+=]|(?<=\d)[.)](?= |$)"  # These would start a list.
)


def render_html(report: Report) -> str:
    return _render_template("report.html", _truncate_text, report=report)


def render_measurement_html(measurement: Measurement, answer: str) -> str:
    lines = answer.splitlines()
    return _render_template(
        "measurement.html", _truncate_text, measurement=measurement, lines=lines
    )


def render_markdown(report: Report) -> str:
    return _render_template("report.md", escape_markdown, report=report)


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return _MARKDOWN.sub(r"\\\g<0>", re.sub(r"\s+", " ", _truncate_text(text)))


def _render_template(name: str, clean: Callable[[str], str], **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=name.endswith(".html"),
        finalize=lambda value: clean(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=format_size,
        when=_format_time,
        share=_compute_percent,
        reading=_format_peak,
        code=_format_code_span,
        block=_format_code_block,
    )
    environment.filters["with_device"] = lambda result: f"{result.name} on {result.device}"
    environment.globals.update(
        charts=charts, explain=explain, log_ending=_read_log_ending, words=STATUS_WORDS
    )
    environment.globals.update(
        holders=holders, timeline_of=read_timeline, timeline_picture=timeline.draw_timeline
    )
    return environment.get_template(name).render(values)


def _truncate_text(text: str) -> str:
    return strip_control_characters(text[:LONGEST_TEXT]) + "…" * (len(text) > LONGEST_TEXT)


def _format_time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _compute_percent(part: int | None, whole: int | None) -> float:
    return round(min(100, 100 * part / whole), 2) if part and whole else 0


def _format_peak(result: Result) -> str:
    if result.verdict in ("skipped", "error"):
        return "skipped" if result.verdict == "skipped" else "no answer"
    if result.outcome == "oom":
        return f"OOM, {result.diagnosis.cause}" if result.diagnosis else "OOM"
    return format_size(result.peak_bytes) + ", over the cap" * (result.outcome == "cap_exceeded")


def _format_code_span(text: str) -> Markup:
    """A Markdown code span, for a name. What would break out of one is plain text instead."""
    return Markup(f"`{text}`" if re.fullmatch(r"[\w.:@+-]{1,200}", text) else escape_markdown(text))


def _format_code_block(text: str) -> Markup:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return Markup(f"{fence}\n{strip_control_characters(text)}\n{fence}")


def _read_log_ending(run: Run, result: Result) -> list[str]:
    with suppress(OSError):
        if path := find_log_file(run, result):
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - 64 * KIB))
                return file.read().decode(errors="replace").splitlines()[-LOG_LINES:]
    return []
