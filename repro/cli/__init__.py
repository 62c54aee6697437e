"""The `repro` command: pick a subcommand, and turn errors into one message and an exit status."""

import argparse
import importlib
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import repro
from repro.errors import ReproError
from repro.output import print_progress

# Each names a module of repro.cli.commands with `configure(parser)` and `run(options)`.
# Only the chosen one is imported, which keeps start-up quick.
COMMANDS = {
    "list": "list the cases and their variants",
    "run": "run cases and check each against its manifest",
    "measure": "say whether a script fits, its peak, and why not",
    "explain": "say why a TensorFlow, XLA or JAX log ran out of memory",
    "compare": "say which holders of memory changed between two measurements",
    "bisect": "find the TensorFlow release that changed memory behaviour",
    "report": "write stored results as one HTML page",
    "accept": "make a run's figures the baselines",
    "prune": "delete old runs",
    "new": "turn a script into a case folder",
    "nightly": "run on the GPU, then on sim what the card cannot, and check for gaps",
    "doctor": "say what this machine can run, and what to fix",
    "calibrate": "record what this real card answers, and where the simulator differs",
    "cache": "list or prune the cached environments",
}


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. A command that takes what follows `--` sets a default for `args`."""
    own = list(arguments[: arguments.index("--")] if "--" in arguments else arguments)
    passed_on = list(arguments[len(own) + 1 :])
    parser = argparse.ArgumentParser(prog="repro", description=repro.__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {repro.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if own[:1] == [name]:
            command = importlib.import_module(f"repro.cli.commands.{name}")
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
    options = parser.parse_args(own)
    if "args" in options:
        options.args = passed_on
    elif passed_on:
        parser.error(f"{own[0]} takes nothing after --")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    with _handle_termination_signals() as received:
        try:
            return int(options.run(options))
        except (ReproError, OSError) as error:
            print_progress(f"repro: {error}")
            return getattr(error, "status", ReproError.status)
        except KeyboardInterrupt:
            return 128 + (received[0] if received else signal.SIGINT)


@contextmanager
def _handle_termination_signals() -> Iterator[list[int]]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, although they reach this process alone."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        from repro.measuring.process import kill_descendants

        received.append(number)
        if len(received) == 1:  # A second one must not cut the cleaning up short.
            kill_descendants()
            raise KeyboardInterrupt

    # One that is ignored, as under nohup, stays so.
    taken = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
