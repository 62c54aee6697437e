"""`repro measure`: say whether a program fits, its peak, and why not."""

import argparse
import sys
from pathlib import Path

from msgspec.structs import replace

from repro.cli import measure_modes, script_options
from repro.errors import Exit, InvalidInputError
from repro.files import write_output
from repro.measuring import downloads
from repro.output import print_json, print_progress


def configure(parser: argparse.ArgumentParser) -> None:
    script_options.add_program(parser, script_options.PROGRAM)
    script_options.add_job_options(parser)
    script_options.add_environment_options(parser)
    ask = parser.add_mutually_exclusive_group().add_argument
    ask(
        "--largest",
        metavar="NAME=LOW:HIGH",
        help="find the largest value that fits. It takes the place of {NAME} in the script's "
        "arguments; or else is the variable NAME, if that is in capitals; or else --NAME",
    )
    ask("--smallest", action="store_true", help="find the smallest pool, and the cards, it fits")
    ask(
        "--try",
        dest="remedies",
        action="store_true",
        help="also run the remedies that need no change of code",
    )
    parser.add_argument(
        "--out",
        metavar="FILE.html",
        type=Path,
        help="also write the answer as a page, with a picture",
    )
    parser.add_argument("--json", action="store_true", help="print the measurement as JSON")


def run(options: argparse.Namespace) -> Exit:
    wanted = None if options.largest is None else measure_modes.parse_range(options.largest)
    if options.out and (
        options.out.suffix.lower() not in (".html", ".htm") or options.out.is_dir()
    ):
        raise InvalidInputError(f"--out {options.out}: name a file that ends in .html")
    if options.smallest and options.cap:
        raise InvalidInputError("--smallest finds the cap, so leave out --cap")
    environment = script_options.resolve_environment(options)
    job = script_options.create_script_job(options, environment, any_pool=options.smallest)
    if job.device == "cpu" and (options.smallest or options.remedies):
        raise InvalidInputError(
            "--smallest and --try are about GPU memory; use --device sim or gpu"
        )
    job = replace(job, has_side_effects=not (wanted or options.smallest or options.remedies))
    print_progress(f"Measuring {job.script.name} on {job.device}")
    with downloads.share_download_cache(job) as job:
        if wanted:
            answer = measure_modes.search_largest(job, wanted)
        elif options.smallest:
            answer = measure_modes.search_smallest(job)
        else:
            answer = (
                measure_modes.measure_remedies if options.remedies else measure_modes.measure_once
            )(job)
    print(answer.text, file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print_json(answer.record)
    if options.out:
        from repro.reporters import pages

        write_output(options.out, pages.render_measurement_html(answer.shown, answer.text))
        print_progress(f"Wrote {options.out}")
    return answer.status
