"""`repro compare`: which holders of memory changed between two measurements."""

import argparse
from pathlib import Path

import msgspec

from repro.errors import Exit, InvalidInputError, ReproError
from repro.files import decode_json, read_text
from repro.measuring.measurement import Measurement
from repro.options import OPTIONS
from repro.output import print_json, sanitize_text
from repro.reporters import holders
from repro.results import Result
from repro.results.store import list_run_directories, load_run
from repro.sizes import format_size
from repro.traces.grouping import compare_holders

SHOWN = 15


class _Printed(msgspec.Struct):
    """What `repro run --json` prints."""

    results: list[Result] | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", metavar="BEFORE", help="a file saved from --json, or RUN[:TEST] of a stored run")
    add("after", metavar="AFTER", help="the same")
    add(
        "--test", metavar="CASE:VARIANT", help="the test of both runs, with @ENVIRONMENT if need be"
    )
    add("--results", **OPTIONS["results"])
    add("--json", action="store_true", help="print the changes as JSON")


def run(options: argparse.Namespace) -> Exit:
    before, after = (_load_measurement(each, options) for each in (options.before, options.after))
    changes = compare_holders(before.all_holders, after.all_holders)
    if options.json:
        print_json(
            {
                "before": _extract_figures(before),
                "after": _extract_figures(after),
                "changes": changes,
            }
        )
        return Exit.OK
    lines = [f"Before: {_format_summary(before)}", f"After:  {_format_summary(after)}", ""]
    lines += map(holders.format_change, changes[:SHOWN])
    if changes[SHOWN:]:
        lines.append(f"And {len(changes) - SHOWN} smaller changes, which --json lists.")
    if not changes:
        lines.append("No holder changed.")
    print(sanitize_text("\n".join(lines)))
    return Exit.OK


def _load_measurement(given: str, options: argparse.Namespace) -> Measurement:
    if Path(given).is_file() or given.startswith("/dev/"):
        measurement = _read_saved_measurement(Path(given), options.test)
    else:
        name, _, test = given.partition(":")
        directories = {
            directory.name: directory for directory in list_run_directories(options.results)
        }
        directory = (
            Path(name) if name not in directories and Path(name).is_dir() else directories.get(name)
        )
        if not directory:
            raise InvalidInputError(f"{name} is no file, and no run in {options.results}")
        measurement = _select_result(list(load_run(directory).results), test or options.test, name)
    if not measurement.holders:
        why = measurement.reason or "it was not traced; measure it again on gpu or sim"
        raise ReproError(f"{given} has no holders: {why}")
    return measurement


def _read_saved_measurement(file: Path, test: str | None) -> Measurement:
    text = read_text(file, utf_16_too=True)
    try:
        if (results := decode_json(text, _Printed).results) is not None:
            return _select_result(results, test, str(file))
        return decode_json(text, Measurement)
    except msgspec.DecodeError as error:
        raise InvalidInputError(
            f"{file} is not what `repro measure --json` prints: {error}"
        ) from None


def _select_result(results: list[Result], test: str | None, where: str) -> Result:
    def names(result: Result) -> tuple[str | None, ...]:
        short = f"{result.case}:{result.variant}"
        return None, result.case, short, result.name, f"{result.name}/{result.device}"

    ran = [result for result in results if result.verdict != "skipped"]
    matching = [result for result in ran if test in names(result)]
    if len(matching) != 1:
        devices = len({result.device for result in ran}) > 1
        listed = [result.name + f"/{result.device}" * devices for result in matching or ran]
        more = ", ..." * (len(listed) > 8)
        raise InvalidInputError(
            f"name one test of {where} with --test: {', '.join(listed[:8])}{more}"
        )
    return matching[0]


def _extract_figures(measurement: Measurement) -> dict[str, object]:
    keys = ("outcome", "device", "tensorflow", "needed_bytes", "peak_bytes", "phase")
    return {key: getattr(measurement, key) for key in keys}


def _format_summary(measurement: Measurement) -> str:
    need = f"needs {format_size(measurement.needed_bytes)}, " * bool(measurement.needed_bytes)
    peak = f"peaks at {format_size(measurement.peak_bytes)}"
    subject = f"TensorFlow {measurement.tensorflow} on {measurement.device}"
    return f"{subject}: {measurement.outcome}, {need}{peak}"
