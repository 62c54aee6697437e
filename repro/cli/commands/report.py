"""`repro report`: stored results as one HTML page, or as Markdown."""

import argparse
from pathlib import Path

from repro.errors import Exit, InvalidInputError
from repro.files import write_output
from repro.options import OPTIONS
from repro.output import print_progress
from repro.reporters import pages, report
from repro.results.store import list_run_directories, load_run


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--results", **OPTIONS["results"])
    add(
        "--out",
        metavar="FILE",
        type=Path,
        help="Markdown if it ends in .md (default: DIR/report.html)",
    )
    add("--summary", metavar="FILE", type=Path, help="also write the Markdown form, to this file")
    add("--run-id", metavar="NAME", help="report on this run, and on nothing later")


def run(options: argparse.Namespace) -> Exit:
    out = options.out or options.results / "report.html"
    forms = [(out, pages.render_markdown if out.suffix.lower() == ".md" else pages.render_html)]
    forms += [(options.summary, pages.render_markdown)] if options.summary else []
    for path, _ in forms:
        if path.is_dir() or path.resolve().is_relative_to((options.results / "runs").resolve()):
            raise InvalidInputError(
                f"{path} is a folder, or is among the stored runs; name another file"
            )
    if not options.out and out.is_file() and not _is_report(out):
        raise InvalidInputError(f"{out} exists, and repro did not write it; name a file with --out")
    if not (directories := list_run_directories(options.results, up_to=options.run_id)):
        raise InvalidInputError(f"there is no run in {options.results}; `repro run` makes one")
    built = report.build_report(map(load_run, directories), last_only=bool(options.run_id))
    for path, render in forms:
        write_output(path, render(built))
        print_progress(f"Wrote {path}")
    return Exit.OK


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"TensorFlow memory report</title>" in file.read(1024)
