"""`repro bisect`: name the release or the build that changed a workload's memory behaviour."""

import argparse
import shlex
from pathlib import Path
from typing import get_args

from msgspec.structs import asdict, replace

from repro.cli import script_options
from repro.environments import Recipe
from repro.environments.requirements import parse_requirements
from repro.environments.wheels import is_wheel
from repro.errors import Exit, InvalidInputError
from repro.measuring.cards import find_card
from repro.measuring.devices.choice import choose_device
from repro.measuring.job import Job
from repro.measuring.measurement import Measurement
from repro.options import OPTIONS
from repro.output import create_console, format_columns, print_json, print_progress, sanitize_text
from repro.reporters import bisection as summary
from repro.search.bisection import axis as axes
from repro.search.bisection.builds import list_builds
from repro.search.bisection.criterion import By, choose_criterion
from repro.search.bisection.findings import Boundary, Findings
from repro.search.bisection.plan import Plan, run_bisection
from repro.sizes import parse_cap
from repro.suite import selection
from repro.suite.case import Trial
from repro.suite.runner import create_job


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    script_options.add_program(parser, "a variant, or a program of yours", "CASE:VARIANT|PROGRAM")
    add("--from", dest="first", metavar="VERSION", help="2.4 starts at 2.4.0")
    add("--to", dest="last", metavar="VERSION", help="2.10 ends at its last patch")
    along = parser.add_mutually_exclusive_group().add_argument
    along("--package", metavar="NAME", help="search this package's releases, not TensorFlow's")
    along("--wheels", metavar="DIR", type=Path, help="search the builds of TensorFlow in a folder")
    add("--tf", metavar="VERSION", help="with --package, the TensorFlow: a version or a FILE.whl")
    add("--by", choices=get_args(By), default="outcome", help="what to compare (default: outcome)")
    add("--threshold", help="the least difference in a peak that counts, such as 5%% or 100MiB")
    add("--scan", action="store_true", help="run every series first: finds a change later undone")
    add("--releases-only", action="store_true", help="leave out candidates and nightlies")
    add("--fresh", action="store_true", help="reuse no earlier measurement")
    add("--results", **OPTIONS["results"])
    script_options.add_job_options(parser)
    add("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(python=None)


def run(options: argparse.Namespace) -> Exit:
    plan = _create_plan(options)
    span, kind = plan.axis.span, "builds" if options.wheels else "releases"
    print_progress(
        f"Bisecting {len(span)} {kind} of {plan.axis.subject}, {span[0]} to {span[-1]}, "
        f"by {options.by} on {plan.job.device}"
    )
    findings = run_bisection(plan, options.results)
    rows = [summary.list_columns(findings), *summary.list_rows(findings)]
    table = format_columns([list(map(sanitize_text, row)) for row in rows])
    out = create_console(stderr=options.json)
    out.print("", table, "", *map(sanitize_text, summary.format_conclusion(findings)), sep="\n")
    out.print("\nLogs:", *map(sanitize_text, summary.format_log_paths(findings)), sep="\n")
    issue = None
    if findings.changes:
        issue = summary.format_issue(
            findings, options.module or options.program, _format_command(plan, options)
        )
        out.print("\nTo paste into an issue:\n", sanitize_text(issue), sep="\n")
    if options.json:
        print_json(
            {
                "changes": [_encode_change(findings, boundary) for boundary in findings.changes],
                "tested": _encode_measurements(findings.sort_answers(), findings.logs),
                "repeats": _encode_measurements(findings.repeats, findings.repeat_logs),
                "crossed": _encode_measurements(findings.crossed, findings.logs),
                "flaky": findings.flaky,
                "conclusion": summary.format_conclusion(findings),
                "issue": issue,
            }
        )
    return Exit.NO_ANSWER if findings.explain_no_answer() else Exit.OK


def _create_plan(options: argparse.Namespace) -> Plan:
    criterion = choose_criterion(options.by, options.threshold)
    packages = parse_requirements(options.packages).packages
    if options.module or not selection.may_name_a_case(options.program):
        job = script_options.create_script_job(options, Path())
        case, variant = job.script.name, "script"
    else:
        trial = selection.find_trial(options.program)
        job = _create_case_job(trial, options)
        case, variant, packages = trial.case, trial.variant, (*trial.packages, *packages)
    return Plan(
        job=job,
        case=case,
        variant=variant,
        axis=_create_axis(options, packages),
        criterion=criterion,
        scan=options.scan,
        previews=not options.releases_only,
        fresh=options.fresh,
    )


def _create_axis(options: argparse.Namespace, packages: tuple[str, ...]) -> axes.Axis:
    first, last = options.first, options.last
    if options.tf is not None and options.package is None:
        raise InvalidInputError(
            "--tf holds TensorFlow still, so it needs --package; for builds, give --wheels"
        )
    if options.wheels:
        return axes.create_wheel_axis(list_builds(options.wheels, first, last), packages)
    if first is None or last is None:
        raise InvalidInputError(
            "give --from and --to, such as --from 2.15 --to latest; or --wheels DIR"
        )
    if options.package is not None:
        still = script_options.resolve_environment(options)
        assert isinstance(still, Recipe)
        return axes.create_package_axis(
            options.package, first, last, replace(still, packages=packages)
        )
    if is_wheel(first) or is_wheel(last):
        raise InvalidInputError(
            "to search local builds, put them in a folder and give --wheels DIR"
        )
    return axes.create_release_axis(first, last, packages)


def _create_case_job(trial: Trial, options: argparse.Namespace) -> Job:
    job = create_job(trial, choose_device(options.device))
    return replace(
        job,
        args=(*job.args, *options.args),
        cap_bytes=parse_cap(options.cap) if options.cap else job.cap_bytes,
        card=find_card(options.card) if options.card else job.card,
        network=options.network or job.network,
        timeout_seconds=options.timeout or job.timeout_seconds,
    )


def _encode_change(findings: Findings, change: Boundary) -> dict[str, object]:
    before, after = summary.get_commits(findings, change)
    return asdict(change) | {
        "before_commit": before,
        "after_commit": after,
        "compare": summary.compare_link(findings, change),
        "also_changed": summary.list_other_changes(findings, change),
        "holders": summary.list_holder_changes(findings, change),
    }


def _encode_measurements(
    runs: dict[str, Measurement], logs: dict[str, Path]
) -> list[dict[str, object]]:
    return [
        asdict(replace(measurement, timeline=None))
        | {"version": version, "log": str(logs[version]) if version in logs else None}
        for version, measurement in runs.items()
    ]


def _format_command(plan: Plan, options: argparse.Namespace) -> str:
    """The same bisection with nothing left to the day or the machine."""
    span, still = plan.axis.span, plan.axis.recipe(plan.axis.span[0])
    settings = {
        "--package": options.package,
        "--tf": options.package and (options.tf if still.wheel else still.tensorflow),
        "--wheels": options.wheels and str(options.wheels),
        "--from": span[0],
        "--to": span[-1],
        "--device": plan.job.device,
        "--by": options.by,
        "--threshold": options.threshold,
        "--cap": options.cap,
        "--card": options.card,
    }
    target = ["-m", options.module] if options.module else [options.program]
    words = ["repro", "bisect", *target, *["--scan"] * options.scan]
    words += ["--releases-only"] * options.releases_only + ["--network"] * options.network
    words += [word for name, value in settings.items() if value for word in (name, value)]
    words += [word for package in options.packages for word in ("--with", package)]
    return shlex.join([*words, "--", *options.args] if options.args else words)
