"""One script's measurement, in words."""

import re
from pathlib import Path

from repro.logs import render
from repro.measuring.measurement import Measurement
from repro.measuring.messages import VALUE_REASONS
from repro.output import sanitize_text
from repro.reporters import holders
from repro.sizes import MIB, format_size

LAST_LINES = 12
_USUAL_OUTSIDE_BYTES = {"sim": 64 * MIB, "gpu": 512 * MIB}
"""Libraries load their kernels beside the pool. More than this is the script's doing."""
_LOG_NOISE_PATTERN = re.compile(
    r"[IWE]\d{4} |\d{4}-\d\d-\d\d \S+: [IWE] |WARNING: All log|[\s^~]*$"
)
_LIBRARY_FRAME = re.compile(r'^  File ".*/(site-packages|lib/python3[.\d]*)/.*\n(    .*\n)*', re.M)
_HEADLINES = {
    "fits": "fits",
    "close": "is too close to call",
    "oom": "runs out of memory",
    "cap_exceeded": "went over the cap, which this TensorFlow did not enforce",
    "unknown": "may or may not fit",
    "timeout": "did not finish, so there is no answer",
    "crashed": "failed, and not for lack of memory",
}


def describe_measurement(subject: str, measurement: Measurement, log: Path) -> str:
    headline = f"{subject} {_HEADLINES[measurement.outcome]}"
    if measurement.outcome == "fits" and measurement.peak_bytes:
        headline += f": its peak is {_format_usage(measurement)}"
        if (need := measurement.needed_bytes) and need < 0.98 * measurement.peak_bytes:
            why = "optional workspaces" if measurement.workspaces else "the allocator's rounding"
            headline += f". Without {why}, it needs {format_size(need)}"
    elif measurement.outcome == "oom" and (limit := _get_limit(measurement)):
        headline += f" in {format_size(limit)}"
    elif measurement.reason:
        headline += f": {sanitize_text(measurement.reason.splitlines()[0])[:500]}"
    headline = headline.rstrip(".") + "."
    outside = measurement.outside_pool_bytes or 0
    if outside > _USUAL_OUTSIDE_BYTES.get(measurement.device, 0):
        headline += (
            f" It also holds {format_size(outside)} outside the pool, so the card must have"
            f" {format_size(measurement.reserved_bytes)}."
        )
    parts = [
        headline,
        *filter(None, [_format_bounds(measurement), _format_log_ending(measurement, log)]),
    ]
    parts += filter(None, [*holders.list_notes(measurement), holders.format_table(measurement)])
    if measurement.diagnosis:
        untried = "\nWhat to try (not run; --try runs those that need no change of code)\n"
        parts.append(render(measurement.diagnosis).replace("\nWhat to try\n", untried))
    parts.append("\n".join(f"{label:<10}{text}" for label, text in _list_facts(measurement, log)))
    if advice := _format_advice(measurement):
        parts.append(advice)
    return "\n\n".join(parts)


def format_brief(measurement: Measurement) -> str:
    if measurement.outcome in ("fits", "close") and measurement.peak_bytes:
        return f"{measurement.outcome}, {_format_usage(measurement)}"
    return measurement.outcome


def _format_bounds(measurement: Measurement) -> str | None:
    least, worst = measurement.least_needed_bytes, measurement.worst_needed_bytes
    if worst:
        best = f"It needs {format_size(least)} at best, and" if least else "It needs"
        return f"{best} at least {format_size(worst)} at worst."
    if least and measurement.outcome == "timeout":
        trend = "was still growing" if measurement.growing else "had stopped growing"
        return f"So far it needed {format_size(least)}, and that {trend}."
    return f"So far it needed {format_size(least)}." if least else None


def _format_log_ending(measurement: Measurement, log: Path) -> str | None:
    if measurement.traceback and measurement.outcome in ("crashed", "unknown"):
        title = "Its traceback, without the frames of libraries"
        text = _LIBRARY_FRAME.sub("", measurement.traceback)
    elif measurement.outcome in ("crashed", "timeout"):
        title, text = "Its output ended with", log.read_text("utf-8", errors="replace")
    else:
        return None
    lines = _get_last_lines(text)
    return "\n".join([title, *(f"  {line}" for line in lines)]) if lines else None


def _get_limit(measurement: Measurement) -> int | None:
    return measurement.pool_bytes or measurement.cap_bytes


def _format_usage(measurement: Measurement) -> str:
    peak, limit = measurement.peak_bytes or 0, _get_limit(measurement)
    return format_size(peak) + (f" of {format_size(limit)} ({peak / limit:.0%})" if limit else "")


def _list_facts(measurement: Measurement, log: Path) -> list[tuple[str, str]]:
    setup, cap, pool = measurement.setup, measurement.cap_bytes, measurement.pool_bytes
    device = {
        "gpu": f"gpu: {setup.card}",
        "sim": f"sim: a simulated {setup.card} card. No figure here comes from a real GPU",
        "cpu": "cpu, which says nothing about GPU memory",
    }
    facts = [
        ("Device", device[measurement.device]),
        ("Ran", f"TensorFlow {measurement.tensorflow}, Python {setup.python}"),
        ("Took", f"{measurement.seconds} s"),
    ]
    if pool and not cap:
        facts.append(("Pool", f"{format_size(pool)}, which TensorFlow takes of this card uncapped"))
    elif pool and cap and pool < cap:
        facts.append(("Pool", f"the script's own limit, under the cap of {format_size(cap)}"))
    if measurement.outcome in ("fits", "close", "oom") and measurement.reserved_bytes:
        facts.append(("Reserved", f"{format_size(measurement.reserved_bytes)}, with the context"))
    if measurement.host_peak_bytes:
        facts.append(("Host", f"{format_size(measurement.host_peak_bytes)} at its peak"))
    facts += [("Estimated", estimate) for estimate in measurement.estimates]
    return [*facts, ("Log", str(log))]


def _format_advice(measurement: Measurement) -> str | None:
    simulated = measurement.device == "sim"
    if measurement.outcome == "close":
        return "Try it with --device gpu, or find a size that surely fits with --largest."
    if measurement.reason_code in VALUE_REASONS:
        return (
            "Give that size or loop a fixed bound, such as its largest real value, or measure it "
            "with --device gpu."
        )
    if measurement.outcome == "timeout":
        return "A few steps usually reach the peak: shorten the run, or raise --timeout."
    if measurement.outcome == "crashed" and measurement.error_type == "ModuleNotFoundError":
        return "Add packages with --with, or use your own environment with --python."
    if measurement.outcome == "crashed" and simulated:
        return "On sim, losses and predictions are not real: a script that checks them may fail."
    if measurement.outcome == "fits" and not measurement.peak_bytes:
        return "On cpu, the peak is known only under --cap, from TensorFlow 2.5 on."
    if simulated and not measurement.setup.confined:
        return "Values on sim are not real, and with REPRO_UNCONFINED=1 what it saved was kept."
    if simulated:
        return "Values on sim are not real, so no file that the script saved was kept."
    return "No file that the script saved was kept." if measurement.setup.confined else None


def _get_last_lines(text: str) -> list[str]:
    lines = text.splitlines()[-1000:]
    own = [sanitize_text(line)[:200] for line in lines if not _LOG_NOISE_PATTERN.match(line)]
    return own[-LAST_LINES:]
