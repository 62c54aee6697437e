"""`repro prune`: delete old runs."""

import argparse

from repro.errors import InvalidInputError
from repro.options import OPTIONS
from repro.results import store
from repro.results.store import list_run_directories, load_run
from repro.sizes import format_size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep", type=int, metavar="N", required=True, help="keep the newest N runs"
    )
    parser.add_argument(
        "--keep-logs", type=int, metavar="N", help="keep the logs of only the newest N of those"
    )
    parser.add_argument("--results", **OPTIONS["results"])
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")


def run(options: argparse.Namespace) -> int:
    keep_logs = options.keep if options.keep_logs is None else options.keep_logs
    if min(options.keep, keep_logs) < 0:
        raise InvalidInputError("--keep and --keep-logs cannot be negative")
    if not options.results.is_dir():
        raise InvalidInputError(f"there is no folder {options.results}")
    directories = list_run_directories(options.results)[::-1]
    # Reports compare with the last green run, however long ago that was.
    runs = map(load_run, directories if options.keep else ())
    green = next((run.folder for run in runs if run.kind == "suite" and run.green), None)
    runs_deleted = logs_deleted = freed = 0
    for age, directory in list(enumerate(directories))[min(options.keep, keep_logs) :]:
        if directory == green or directory.is_symlink() or store.is_being_written(directory):
            continue
        logs_only = age < options.keep
        if not (files := store.list_own_files(directory, logs_only=logs_only)):
            continue
        runs_deleted, logs_deleted = runs_deleted + (not logs_only), logs_deleted + logs_only
        freed += sum(file.lstat().st_size for file in files)
        if options.dry_run:
            print(directory / "logs" if logs_only else directory)
            continue
        store.delete_run(directory, logs_only=logs_only)
        if not logs_only and directory.exists():
            print(f"Left {directory}, which holds files that repro did not write")
    print(
        f"{'Would delete' if options.dry_run else 'Deleted'} {runs_deleted} of "
        f"{len(directories)} runs"
        f" and the logs of {logs_deleted} more: {format_size(freed)}"
    )
    return 0
