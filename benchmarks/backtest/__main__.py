"""Run `everyday` on every minor release, and rewrite the tables of docs/backtest.md."""

import argparse
from pathlib import Path

from benchmarks import pages
from benchmarks.backtest import history, regressions, tables
from repro.environments.versions import format_version, get_series
from repro.search.bisection.version_range import list_releases_between

parser = argparse.ArgumentParser("nox -s backtest --", description=__doc__)
parser.add_argument(
    "--results",
    type=Path,
    default=Path("results", "backtest"),
    metavar="DIR",
    help="where runs are kept; those already there are not repeated (default: %(default)s)",
)
folder = parser.parse_args().results

minors = {get_series(each.version) for each in list_releases_between("2.0", "latest")}
firm, loose = history.steps([format_version(each) for each in sorted(minors)], folder)
tried = []
for each in regressions.load():
    releases = (each.good, each.bad) if each.workload else ()
    tried.append(tables.Tried(each, [regressions.simulate(each, one, folder) for one in releases]))
sections = tables.sections(tried, firm, loose)
pages.fill("backtest.md", sections)
print(f"{sections['score']}`repro report --results {folder}` draws the chart.")
