"""A bisection's findings in words: a table, the conclusion, and text for an upstream issue."""

import shlex
import textwrap
from collections.abc import Iterator

from repro.environments.versions import (
    DISTRIBUTIONS,
    format_version,
    get_cuda_versions,
    strip_channel,
)
from repro.measuring.measurement import Measurement
from repro.reporters import holders
from repro.reporters.pages import escape_markdown
from repro.search.bisection.axis import TENSORFLOW
from repro.search.bisection.dependency_attribution import Crossing
from repro.search.bisection.findings import Boundary, Findings
from repro.sizes import format_size
from repro.traces.grouping import find_largest_changes
from repro.traces.records import HolderChange

_COLUMNS = ("Python", "Outcome", "Peak", "Need", "Host peak", "Note")
_DEVICES = {
    "sim": "Measured on a simulated GPU, not on hardware: TensorFlow's GPU build on a stand-in "
    "CUDA driver, where allocations are TensorFlow's own and kernels do not run.",
    "gpu": "Measured on {card}, driver {driver}.",
    "cpu": "Measured on the CPU; these figures say nothing about GPU memory.",
}
_CAUSES = {
    "tensorflow": "TensorFlow is the cause, not Keras",
    "keras": "Keras is the cause, not TensorFlow",
    "both": "It takes the changes of both TensorFlow and Keras",
    "either": "TensorFlow and Keras each cause it, even without the other",
    "unknown": "TensorFlow or Keras may be the cause, since neither crossed pair ran",
}
_COMPARE = "https://github.com/{}/compare/{}...{}"
_NO_COMMIT = "none recorded"
_NOTE_LENGTH = 70
# Named with their versions; other packages only by name.
_SUSPECTS = ("Python ", "CUDA ", "cuDNN ", "keras ", "tf-keras ", "numpy ")


def list_columns(findings: Findings) -> tuple[str, ...]:
    return findings.subject, *_COLUMNS


def list_rows(findings: Findings) -> Iterator[tuple[str, ...]]:
    marks: dict[str, str] = {boundary.after: boundary.direction for boundary in findings.changes}
    marks |= {boundary.after: "flaky" for boundary in findings.flaky}
    marks |= dict.fromkeys(findings.crossed, "crossed")
    for version, measurement in (findings.sort_answers() | findings.crossed).items():
        unknown = findings.criterion.explain_unknown(measurement)
        notes = [unknown and unknown.partition("\n")[0][:_NOTE_LENGTH], marks.get(version)]
        if again := findings.repeats.get(version):
            notes.append(f"repeat: {findings.criterion.reading(again)}")
        figures = measurement.peak_bytes, measurement.needed_bytes, measurement.host_peak_bytes
        sizes = (format_size(size) if size else "-" for size in figures)
        python = measurement.setup.python or "-"
        yield version, python, measurement.outcome, *sizes, "; ".join(filter(None, notes))


def format_conclusion(findings: Findings) -> list[str]:
    lines = [line for change in findings.changes for line in _describe_change(findings, change)]
    lines += [
        f"Flaky: {boundary.before} and {boundary.after} differed, but not in a repeat."
        for boundary in findings.flaky
    ]
    if problem := findings.explain_no_answer():
        failures = filter(
            None, map(findings.criterion.explain_unknown, findings.sort_answers().values())
        )
        return [*lines, f"No answer: {problem}.", *list(dict.fromkeys(failures))[-1:]]
    (first, oldest), *_, (last, newest) = findings.answers.items()
    criterion = findings.criterion
    both = f"{criterion.reading(oldest)} on {first}, {criterion.reading(newest)} on {last}"
    if not lines and criterion.differ(oldest, newest):
        lines.append(
            f"A drift in {criterion.by} ({both}), with no step of more than "
            f"{criterion.threshold()}. A lower --threshold finds the steps."
        )
    elif not lines:
        beyond = "" if criterion.by == "outcome" else f" of more than {criterion.threshold()}"
        lines.append(f"No change in {criterion.by}{beyond}: {both}.")
        if findings.tested.keys() <= {first, last} and len(findings.span) > 2:
            lines.append("Only the ends were run; --scan also finds a change that was undone.")
    if (first, last) != (findings.span[0], findings.span[-1]):
        lines.append(f"This covers {first} to {last} only: the versions beyond gave no answer.")
    return lines


def list_other_changes(findings: Findings, boundary: Boundary) -> list[str]:
    """What else differs across a boundary. It may be the cause."""
    before, after = (
        _list_components(findings.tested[v]) for v in (boundary.before, boundary.after)
    )
    return [
        f"{name} {before.get(name, 'absent')} -> {after.get(name, 'absent')}"
        for name in before | after
        if before.get(name) != after.get(name) and name != strip_channel(findings.subject)
    ]


def list_holder_changes(findings: Findings, boundary: Boundary) -> list[HolderChange]:
    before, after = (findings.tested[v].all_holders for v in (boundary.before, boundary.after))
    return find_largest_changes(before, after)


def get_commits(findings: Findings, change: Boundary) -> tuple[str | None, str | None]:
    """Of the closest two builds of TensorFlow, as their wheels record them."""
    known = findings.commits if findings.subject == TENSORFLOW else {}
    before, after = (commit.hash if (commit := known.get(v)) else None for v in change.closest)
    return before, after


def compare_link(findings: Findings, change: Boundary) -> str | None:
    if findings.subject == "keras":  # Its wheels record no commit, but each release has a tag.
        return _COMPARE.format("keras-team/keras", f"v{change.before}", f"v{change.after}")
    before, after = get_commits(findings, change)
    differ = before and after and before != after
    return _COMPARE.format("tensorflow/tensorflow", before, after) if differ else None


def format_log_paths(findings: Findings) -> Iterator[str]:
    for version, log in findings.logs.items():
        yield f"  {version}: {shlex.quote(str(log))}"
        if again := findings.repeat_logs.get(version):
            yield f"  {version}, again: {shlex.quote(str(again))}"


def format_issue(findings: Findings, subject: str, command: str) -> str:
    """Markdown that stands on its own."""
    sample = next(iter(findings.answers.values()))
    head = list_columns(findings)
    table = [head, ["---"] * len(head), *(map(escape_markdown, row) for row in list_rows(findings))]
    links = {link for boundary in findings.changes if (link := compare_link(findings, boundary))}
    lines = (line.strip() for line in format_conclusion(findings))
    device = _DEVICES[sample.device].format(card=sample.setup.card, driver=sample.setup.driver)
    if sample.cap_bytes:
        device += f" Memory was capped at {format_size(sample.cap_bytes)}."
    estimates = dict.fromkeys(
        e for measurement in findings.answers.values() for e in measurement.estimates
    )
    if estimates:
        device += f" Modelled, not observed: {'; '.join(estimates)}."
    return "\n\n".join(
        [
            f"### The memory use of {escape_markdown(subject)} changes between "
            f"{findings.subject} versions",
            *(line if line.split()[-1] in links else escape_markdown(line) for line in lines),
            "\n".join(f"| {' | '.join(row)} |" for row in table),
            escape_markdown(device),
            "To reproduce, with tf-oom-repro:",
            textwrap.indent(command, "    ", lambda _: True),
        ]
    )


def _describe_change(findings: Findings, change: Boundary) -> Iterator[str]:
    before, after = (
        findings.criterion.reading(findings.tested[v]) for v in (change.before, change.after)
    )
    where = "by" if change.undecided else "in"
    yield (
        f"{change.direction.capitalize()} {where} {findings.named(change.after)}: "
        f"{findings.criterion.by} went from {before} on {change.before} to {after}. "
        "A repeat confirmed it."
    )
    if findings.subject != TENSORFLOW:
        yield f"  TensorFlow was {findings.tested[change.after].tensorflow} throughout."
    if change.undecided:
        yield f"  It may have come in {', '.join(change.undecided)}, for which there is no answer."
    if narrowed := change.narrowed:
        yield f"  Among candidates and nightlies, between {narrowed.before} and {narrowed.after}."
    if findings.subject == TENSORFLOW:
        sides = zip(get_commits(findings, change), change.closest, strict=True)
        yield f"  Commits: {', '.join(f'{c or _NO_COMMIT} in {version}' for c, version in sides)}."
    if link := compare_link(findings, change):
        yield f"  Compare: {link}"
    if change.crossing:
        yield from _describe_crossing(findings, change.crossing)
    if moved := list_holder_changes(findings, change):
        yield "  The holders that changed most:"
        yield from (f"    {holders.format_change(other)}" for other in moved)
    others = list_other_changes(findings, narrowed or change)
    if others := [each for each in others if not (change.crossing and each.startswith("keras "))]:
        named = [each for each in others if each.startswith(_SUSPECTS)]
        rest = [each.split()[0] for each in others if each not in named]
        listed = "; ".join(filter(None, [", ".join(named), ", ".join(rest)]))
        yield f"  These changed too, and may be the cause: {listed}."


def _describe_crossing(findings: Findings, crossing: Crossing) -> Iterator[str]:
    criterion = findings.criterion
    pairs = {n: findings.crossed[n] for n in (crossing.only_keras, crossing.only_tensorflow)}
    readings = [
        f"{'no answer' if criterion.explain_unknown(run) else criterion.reading(run)} on {name}"
        for name, run in pairs.items()
    ]
    partly = sum(not criterion.explain_unknown(measurement) for measurement in pairs.values()) == 1
    doubt = ", as far as one crossed pair can tell" * partly
    yield f"  {_CAUSES[crossing.cause]}{doubt}: {'; '.join(readings)}."
    (name, first), (other, last) = crossing.keras_before, crossing.keras_after
    if crossing.cause == "keras" and name == other:
        yield f"  To find its release, bisect with --package {name} --from {first} --to {last}."


def _list_components(measurement: Measurement) -> dict[str, str]:
    parts = {"Python": measurement.setup.python or "unknown"}
    if measurement.device != "cpu" and measurement.tensorflow:
        parts |= zip(
            ("CUDA", "cuDNN"),
            map(format_version, get_cuda_versions(measurement.tensorflow)),
            strict=True,
        )
    packages = measurement.setup.packages.items()
    return parts | {strip_channel(n): v for n, v in packages if n not in DISTRIBUTIONS}
