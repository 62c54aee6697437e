"""`repro list`: the cases and their variants."""

import argparse
from itertools import groupby

from rich.table import Table
from rich.text import Text

from repro.output import create_console, print_json, print_progress, sanitize_text
from repro.sizes import format_size
from repro.suite import selection
from repro.suite.case import Case


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a name, or a path to your own")
    parser.add_argument("--json", action="store_true", help="print the cases as JSON")


def run(options: argparse.Namespace) -> int:
    cases = selection.select_cases(options.cases)
    for trial in (trial for case in cases for trial in case.trials):
        if idle := trial.expect.describe_vacuous_budget(trial.cap_bytes):
            print_progress(f"Warning: {trial.name}: {idle}.")
    if options.json:
        print_json({"cases": [_encode_case(case) for case in cases]})
        return 0
    out = create_console()
    if not out.is_terminal:
        out.width = 500
    for case in cases:
        out.print(Text.assemble((case.name, "bold"), f": {sanitize_text(case.title)}"))
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        for _ in range(4):
            table.add_column(no_wrap=True)
        for variant, group in groupby(case.trials, lambda trial: trial.variant):
            trials = list(group)
            table.add_row(
                variant,
                trials[0].role + (", scaled" if trials[0].scaled else ""),
                ", ".join(dict.fromkeys(format_size(trial.cap_bytes) for trial in trials)),
                ", ".join(trial.environment for trial in trials),
                Text(sanitize_text(trials[0].summary or ""), "dim"),
            )
        with out.capture() as drawn:
            out.print(table, soft_wrap=False)
        print(*(line.rstrip() for line in drawn.get().splitlines()), "", sep="\n")
    return 0


def _encode_case(case: Case) -> dict[str, object]:
    keys = ["name", "variant", "role", "environment", "tensorflow", "summary", "cost", "scaled"]
    keys += ["not_reproduced", "cap_bytes", "host_memory_bytes", "expect", "expect_on_sim"]
    keys += ["attempts", "network"]
    return {
        "name": case.name,
        "title": case.title,
        "source": case.source,
        "folder": str(case.folder),
        "tests": [{key: getattr(trial, key) for key in keys} for trial in case.trials],
    }
