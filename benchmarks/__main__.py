"""Time each job beside the plain way of doing it, and print a Markdown table."""

import argparse
import importlib

NAMES = (
    *("startup", "commands", "explain", "report", "holders", "measure", "tracing", "marked"),
    *("searches", "suite", "earlier", "environment", "bisection"),
)

parser = argparse.ArgumentParser("nox -s bench --", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default: all")
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"no benchmark is called {min(unknown)!r}")

print("| Work | Baseline | Its seconds | Ours | Speed |\n|---|---|---|---|---|")
for name in names:
    for work, plain, baseline, ours in importlib.import_module(f"benchmarks.{name}").rows():
        figures = f"{baseline:.2f} | {ours:.2f} | {baseline / ours:.2f}x"
        print(f"| {work} | {plain} | {figures} |", flush=True)
