"""Finding cases, and choosing among their trials with `CASE[:VARIANT][@ENVIRONMENT]`."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from repro.environments.versions import is_release
from repro.environments.wheels import is_wheel
from repro.errors import InvalidInputError
from repro.suite import local_builds
from repro.suite.case import MANIFEST, Case, Trial, load_case
from repro.suite.manifest import suggest_name

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE / "cases").is_dir()
BUNDLED = PACKAGE / "cases" if INSTALLED else PACKAGE.parent / "cases"
EXAMPLES = BUNDLED.parent / "examples"

_SELECTOR = re.compile(r"(.*?)(?::([\w-]+))?(?:@([\w.+-]+))?", re.DOTALL)
TEST_ID = re.compile(r"(?P<file>.*case\.toml)::([\w-]+)\[([\w-]+)@([\w.+-]+)\]")


def retarget_to_version(trial: Trial, version: str) -> Trial:
    """A `current` trial moved to another release, which brings its own Python and pins."""
    control = trial.control and retarget_to_version(trial.control, version)
    moved = replace(trial, environment=version, tensorflow=version, python=None, pins=None)
    return replace(moved, control=control)


def list_trials(case: Case, tf: str | None, python: str | None = None) -> list[Trial]:
    if python is not None:
        return local_builds.retarget_to_interpreter(case.trials, python, tf or "current")
    if tf and is_wheel(tf):
        return local_builds.retarget_to_wheel(list_trials(case, "current"), Path(tf))
    if tf and is_release(tf):
        return [retarget_to_version(trial, tf) for trial in list_trials(case, "current")]
    return [trial for trial in case.trials if tf in (None, trial.environment)]


def select_cases(
    selectors: Sequence[str], tf: str | None = None, python: str | None = None
) -> list[Case]:
    """The cases named, or all bundled ones, each with only the chosen trials."""
    chosen: dict[str, Case] = {}
    for selector in selectors or [str(BUNDLED)]:
        where, variant, environment = _parse_selector(selector)
        cases = [load_case(directory) for directory in _find_case_directories(where)]
        offered = [trial for case in cases for trial in case.trials]
        variants = list(dict.fromkeys(trial.variant for trial in offered))
        if variant and variant not in variants:
            raise InvalidInputError(
                f"{where} has no variant {variant!r}; {suggest_name(variant, variants)}"
            )
        if environment and tf not in (None, environment):
            raise InvalidInputError(f"{selector} and --tf {tf} ask for different environments")
        matched = False
        for case in cases:
            earlier = chosen.get(case.name, replace(case, trials=()))
            require_distinct(earlier.folder, case.folder)
            trials = list_trials(case, environment or tf, python)
            trials = [trial for trial in trials if variant in (None, trial.variant)]
            added = [trial for trial in trials if trial not in earlier.trials]
            chosen[case.name] = replace(case, trials=(*earlier.trials, *added))
            matched = matched or bool(trials)
        if not matched:
            has = dict.fromkeys(t.environment for t in offered if variant in (None, t.variant))
            raise InvalidInputError(
                f"{selector if selectors else 'the suite'} has nothing to run on"
                f" {environment or tf!r}; it has {', '.join(has)}, and latest, nightly or a"
                " version such as 2.15 runs what is in current"
            )
    return [case for case in chosen.values() if case.trials]


def find_trial(selector: str) -> Trial:
    """The one trial that `CASE:VARIANT` has in `current`."""
    trials = [trial for case in select_cases([selector], "current") for trial in case.trials]
    if len(trials) > 1:
        names = ", ".join(f"{trial.case}:{trial.variant}" for trial in trials)
        raise InvalidInputError(f"{selector} is several variants; name one of {names}")
    return trials[0]


def may_name_a_case(text: str) -> bool:
    """Otherwise it is a program: a file, or a command."""
    path = Path(text)
    if path.suffix in (".py", ".sh", ".ipynb") or os.path.isfile(text):  # noqa: PTH113
        return path.suffix == ".toml"
    bundled = [path.name for path in BUNDLED.iterdir()]
    resembles_one = difflib.get_close_matches(text, bundled, cutoff=0.75)
    return bool(re.search("[:@/.]", text) or resembles_one or os.path.exists(text))  # noqa: PTH110


def require_distinct(one: Path, other: Path) -> None:
    if one != other:
        raise InvalidInputError(f"two cases are called {one.name}: {one} and {other}; rename one")


def is_bundled(trial: Trial) -> bool:
    ours = trial.workload.is_relative_to(BUNDLED.resolve()) or trial.workload.parent == EXAMPLES
    return ours and trial.directory is None


def format_address(case: Case) -> str:
    """How a command line in this directory names the case."""
    if case.folder.parent == BUNDLED:
        return case.name
    here = Path.cwd()
    path = str(case.folder.relative_to(here) if case.folder.is_relative_to(here) else case.folder)
    return path if os.sep in path or path == "." else f".{os.sep}{path}"


def _parse_selector(selector: str) -> tuple[str, str | None, str | None]:
    if test := TEST_ID.fullmatch(selector):
        return test["file"], test[3], test[4]
    parts = _SELECTOR.fullmatch(selector)
    if not parts or os.path.exists(selector):  # noqa: PTH110 - it takes any text without raising
        return selector, None, None
    return parts[1], parts[2], parts[3]


def _find_case_directories(where: str) -> list[Path]:
    bundled = [path.parent.name for path in sorted(BUNDLED.glob(f"*/{MANIFEST}"))]
    if where in bundled:
        return [BUNDLED / where]
    path = Path(where)
    if not where or not os.path.exists(where):  # noqa: PTH110
        raise InvalidInputError(
            f"{where!r} is no case and no folder; {suggest_name(where, bundled)}"
        )
    if path.name == MANIFEST:
        return [path.parent]
    if directories := sorted(_walk_cases(path)):
        return directories
    raise InvalidInputError(f"there is no {MANIFEST} in {where}; `repro new SCRIPT` makes a case")


def _walk_cases(top: Path) -> Iterator[Path]:
    for directory, below, files in os.walk(top):
        if MANIFEST in files:
            yield Path(directory)
        # An installed copy of this package, with its cases, may lie in a virtual environment.
        ends = MANIFEST in files or "pyvenv.cfg" in files
        below[:] = [] if ends else [name for name in below if not name.startswith(".")]
