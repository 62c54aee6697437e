"""`repro calibrate`: record what a real card answers, and say where the stand-in differs."""

import argparse
import datetime
import re
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from repro.calibration import query_process, scripts
from repro.calibration.records import Calibration
from repro.cli import script_options
from repro.errors import Exit, InvalidInputError, ReproError
from repro.files import write_output
from repro.measuring.devices import nvml
from repro.output import print_progress
from repro.reporters import calibration as reporter


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scripts",
        metavar="SCRIPT",
        nargs="*",
        type=Path,
        help="also run these on gpu and on sim, such as examples/*.py; this needs TensorFlow",
    )
    parser.add_argument(
        "--out", metavar="FILE.json", type=Path, help="default: the card's name and the time"
    )
    script_options.add_environment_options(parser)
    parser.set_defaults(packages=[])


def run(options: argparse.Namespace) -> Exit:
    if options.out and (options.out.suffix != ".json" or options.out.exists()):
        raise InvalidInputError(f"--out {options.out}: name a new file that ends in .json")
    if missing := [str(script) for script in options.scripts if not script.is_file()]:
        raise InvalidInputError(f"{', '.join(missing)}: no such script")
    name, now = nvml.list_visible_gpus()[0].name, datetime.datetime.now(datetime.UTC)
    out = options.out or Path(f"{re.sub('[^a-z0-9]+', '-', name.lower())}-{now:%Y%m%d-%H%M%S}.json")
    print_progress(f"Asking the {name}")
    calibration = Calibration(date=str(now.date()), **asdict(query_process.query_real_card()))
    _save_calibration(out, calibration)
    try:
        _save_calibration(
            out,
            calibration := replace(
                calibration, unmodelled=query_process.query_unmodelled_figures()
            ),
        )
    except ReproError as error:
        print_progress(f"The file lacks cuDNN's device properties, cuFFT and cuSOLVER: {error}")
    print(reporter.format_differences(calibration, query_process.query_standin(calibration.card)))
    environment = script_options.resolve_environment(options) if options.scripts else Path()
    for script in options.scripts:
        print_progress(f"Measuring {script.name} on gpu and on sim")
        both = scripts.measure_on_both_devices(script, environment, calibration.card)
        calibration = replace(calibration, scripts=(*calibration.scripts, both))
        _save_calibration(out, calibration)  # Time on a card can end at any moment.
    if calibration.scripts:
        print(f"\n{reporter.format_script_table(calibration.scripts)}")
    print_progress(f"Wrote {out}. To simulate this card, pass --card {out}")
    return Exit.OK


def _save_calibration(out: Path, calibration: Calibration) -> None:
    write_output(out, msgspec.json.encode(calibration).decode() + "\n")
