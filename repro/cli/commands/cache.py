"""`repro cache`: list or prune the cached environments, or write one's pin file."""

import argparse
import shlex
from datetime import datetime
from pathlib import Path

from rich.table import Table

from repro.environments import Recipe, cache, resolve_version
from repro.errors import Exit
from repro.files import write_output
from repro.output import create_console, print_json, print_progress
from repro.sizes import format_size, parse_size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="list as one JSON object")
    parser.set_defaults(action=_list_cache)
    actions = parser.add_subparsers(metavar="ACTION")

    listing = actions.add_parser("list", help="what is cached, oldest use first (the default)")
    listing.add_argument("--json", action="store_true", default=argparse.SUPPRESS)

    prune = actions.add_parser("prune", help="remove what was used least recently")
    size = prune.add_mutually_exclusive_group()
    size.add_argument("--to", metavar="SIZE", help="how much to keep (default: the cache's limit)")
    size.add_argument("--all", action="store_const", const="0", dest="to", help="keep nothing")
    prune.set_defaults(action=_prune_entries)

    pin = actions.add_parser("pin", help="write the pin file of an environment")
    pin.add_argument("tensorflow", metavar="VERSION", help="such as 1.8.0, 2.15 or latest")
    pin.add_argument("--python", metavar="X.Y", help="default: one that suits the release")
    pin.add_argument("--with", dest="packages", metavar="PACKAGE", action="append", default=[])
    pin.add_argument("--out", metavar="FILE", type=Path, help="default: standard output")
    pin.set_defaults(action=_write_pins)


def run(options: argparse.Namespace) -> Exit:
    options.action(options)
    return Exit.OK


def _list_cache(options: argparse.Namespace) -> None:
    entries, spare, limit = (
        cache.list_entries(),
        cache.count_unshared_bytes(),
        cache.get_limit_bytes(),
    )
    total = sum(entry.size_bytes for entry in entries) + spare
    directory = cache.get_cache_directory()
    if options.json:
        summary = {"directory": str(directory), "size_bytes": total, "limit_bytes": limit}
        print_json(summary | {"entries": entries})
        return
    table = Table("Entry", "Size", "Last used", "Folder", box=None, pad_edge=False)
    for entry in entries:
        used = f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}"
        table.add_row(entry.description, format_size(entry.size_bytes), used, entry.name)
    if spare:
        table.add_row("Other downloads", format_size(spare))
    if table.rows:
        create_console().print(table)
    print(f"{format_size(total)} of at most {format_size(limit)}, in {directory}")


def _prune_entries(options: argparse.Namespace) -> None:
    limit = cache.get_limit_bytes() if options.to is None else parse_size(options.to)
    for entry in cache.prune_cache(limit):
        print_progress(f"Removed {entry.description} ({format_size(entry.size_bytes)})")
    if sum(entry.size_bytes for entry in cache.list_entries()) > limit:
        print_progress("What remains is in use")
    _list_cache(options)


def _write_pins(options: argparse.Namespace) -> None:
    from repro.environments.building import choose_python
    from repro.environments.pins import pin_lines, resolve_pins
    from repro.environments.pythons import provide_python

    tensorflow = resolve_version(options.tensorflow)
    recipe = Recipe(tensorflow=tensorflow, python=options.python, packages=tuple(options.packages))
    version = choose_python(recipe)
    with provide_python(version) as python:
        lines = pin_lines(resolve_pins(recipe, python))
    command = " ".join(
        [f"repro cache pin {tensorflow} --python {version}"]
        + [f"--with {shlex.quote(package)}" for package in recipe.packages]
    )
    text = "\n".join([f"# {command}", *lines, ""])
    if options.out:
        write_output(options.out, text)
    else:
        print(text, end="")
