"""`repro run`: run cases, and check each against its manifest."""

import argparse
from itertools import takewhile

from repro.cli.pytest_run import run_suite
from repro.options import CASES, OPTIONS, add_options, get_destination


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", **CASES)
    _add_options(parser)
    parser.epilog = "What follows -- goes to pytest, as in: -- -n 4 -k remedy --junitxml=out.xml"
    parser.set_defaults(args=[])


def _add_options(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument, "--")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(options: argparse.Namespace) -> int:
    selectors, passed_on = _sort_out(options)
    settings = {name: getattr(options, get_destination(name)) for name in OPTIONS}
    return run_suite(selectors, settings, passed_on, as_json=options.json)


def _sort_out(options: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Selectors, and arguments for pytest. Ours may follow `--` too, where nox puts them all."""
    parser = argparse.ArgumentParser(prog="repro run", add_help=False, allow_abbrev=False)
    _add_options(parser)
    for name in OPTIONS:
        parser.add_argument(f"--repro-{name}", dest=get_destination(name), **OPTIONS[name])
    _, rest = parser.parse_known_args(options.args, options)
    leading = list(takewhile(lambda word: not word.startswith("-"), rest))
    return [*options.cases, *leading], rest[len(leading) :]
