"""`repro doctor`: what this machine can run, and what to fix."""

import argparse

from rich.text import Text

from repro.cli import system_checks
from repro.cli.system_checks import DeviceCoverage, Finding
from repro.errors import Exit
from repro.options import CASES, OPTIONS
from repro.output import create_console, print_json, sanitize_text
from repro.suite import selection

COLOURS = {"ok": "green", "note": "yellow", "problem": "bold red"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", **CASES)
    add("--device", choices=("auto", "gpu", "sim"), default="auto", help="the one that must work")
    add("--results", **OPTIONS["results"])
    add("--json", action="store_true", help="print the findings as JSON")


def run(options: argparse.Namespace) -> Exit:
    cases = selection.select_cases(options.cases)
    trials = [trial for case in cases for trial in case.trials]
    findings = list(system_checks.run_checks(cases, options.results, options.device))
    reach = {
        "gpu": system_checks.check_device_coverage(trials, "gpu"),
        "sim": system_checks.check_device_coverage(trials, "sim"),
    }
    can_run = any(
        device_coverage.runs
        for name, device_coverage in reach.items()
        if options.device in (name, "auto")
    )
    ready = can_run and all(finding.state != "problem" for finding in findings)
    if options.json:
        print_json({"ready": ready, "findings": findings, "devices": reach})
    else:
        _print_findings(findings, reach, len(trials))
        print("\nReady." if ready else "\nNot ready.")
    return Exit.OK if ready else Exit.NO_ANSWER


def _print_findings(findings: list[Finding], reach: dict[str, DeviceCoverage], count: int) -> None:
    out = create_console()
    for finding in findings:
        state = (f"{finding.state:<9}", COLOURS[finding.state])
        out.print(Text.assemble(state, f"{finding.subject:<11}", sanitize_text(finding.detail)))
        if finding.fix:
            out.print(f"{'':<20}{sanitize_text(finding.fix)}", style="dim")
    print()
    for device, tests in reach.items():
        print(f"On {device}, {len(tests.runs)} of {count} tests can run.")
        for reason, (first, *others) in tests.skips.items():
            print(
                sanitize_text(f"  Not {first}{f' and {len(others)} more' * bool(others)}: {reason}")
            )
