"""Cases: a folder's manifest, worked out into one trial for each variant and environment."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from repro.environments.requirements import get_exact_version, is_tensorflow, parse_requirement
from repro.environments.versions import has_reached
from repro.errors import InvalidInputError, UnsupportedError
from repro.files import read_text
from repro.measuring.cards import Card, find_card
from repro.measuring.job import Form
from repro.results.expectation import Expectation
from repro.results.records import format_trial_name
from repro.sizes import GIB, MIB, format_size, require_memory
from repro.suite import manifest
from repro.suite.manifest import (
    CaseTable,
    EnvironmentTable,
    FieldError,
    OverrideTable,
    Role,
    Settings,
    VariantTable,
    convert_table,
    prefix_errors,
)
from repro.suite.version_overrides import (
    VersionOverride,
    find_override,
    parse_first_build,
    read_since,
)

MANIFEST = "case.toml"
LARGEST_MANIFEST = MIB
DEFAULT_HOST_MEMORY = 2 * GIB
OWN = "own_environment"
"""The environment of a marked test, which is the one that pytest runs in."""
_MUST_FIT = ("remedy", "guard")
_PROGRAMS: dict[str, Form] = {"workload": "file", "module": "module", "command": "command"}


class Trial(Struct, frozen=True, kw_only=True):
    """One variant of a case in one environment: a test."""

    case: str
    variant: str
    environment: str
    role: Role
    summary: str | None
    cost: str | None = None
    not_reproduced: str | None = None
    scaled: bool = False
    tensorflow: str
    """A version, or `current`, `latest` or `nightly`."""
    python: str | None = None
    packages: tuple[str, ...] = ()
    pins: Path | None = None
    workload: Path
    form: Form = "file"
    args: tuple[str, ...]
    variables: dict[str, str] = {}
    inherited_variables: tuple[str, ...] = ()
    """Names whose values come from the caller's environment at each run."""
    import_paths: tuple[Path, ...] = ()
    directory: Path | None
    card: Card | None
    cap_bytes: int
    exact_cap: bool = False
    fills_pool: bool
    host_memory_bytes: int
    timeout_seconds: float | None
    network: bool
    expect: Expectation
    expect_on_sim: Expectation
    """All of `expect`, with what holds on `sim` only."""
    attempts: int = 1
    interpreter: Path | None = None
    """An environment to use as it is, in place of one built for `tensorflow`."""
    control: Trial | None = None
    """The variant whose peak this one must equal."""
    wheel: Path | None = None
    since: tuple[VersionOverride, ...] = ()
    oldest: str | None = None
    """The first release that has what the workload uses."""

    @property
    def name(self) -> str:
        return format_trial_name(self.case, self.variant, self.environment)

    def apply_overrides(self, tensorflow: str) -> Trial:
        """With what the manifest expects of this exact version."""
        later = find_override(self.since, tensorflow) if self.since else None
        return msgspec.structs.replace(self, **later.changes) if later else self

    def require_features_of(self, tensorflow: str) -> None:
        if self.oldest and not has_reached(tensorflow, parse_first_build(self.oldest)):
            raise UnsupportedError(f"it needs TensorFlow {self.oldest} or later")

    def expectation(self, device: str) -> Expectation:
        return self.expect_on_sim if device == "sim" else self.expect


class Case(Struct, frozen=True, kw_only=True):
    name: str
    folder: Path
    title: str
    source: str | None
    sizes: dict[str, int]
    trials: tuple[Trial, ...]


def load_case(directory: Path) -> Case:
    return parse_case(directory, read_text(directory / MANIFEST, most_bytes=LARGEST_MANIFEST))


def parse_case(folder: Path, text: str) -> Case:
    """Read `text` as the manifest of `folder`, which need not exist."""
    path = folder / MANIFEST
    try:
        table = convert_table(msgspec.toml.decode(text), dict)
        if table.get("format", manifest.FORMAT) != manifest.FORMAT:
            raise FieldError("format", f"this release reads format {manifest.FORMAT}; upgrade it")
        return _build_case(folder.resolve(), convert_table(table, CaseTable))
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    # Python raises ValueError for an integer of thousands of digits, and for a NUL in a path.
    except (InvalidInputError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"{path}: {error}") from None


def _build_case(directory: Path, case: CaseTable) -> Case:
    manifest.require_name(directory.name)
    sizes: dict[str, int] = {}
    for name, value in case.sizes.items():
        with prefix_errors(f"sizes.{name}"):
            if name == "cap" or not name.isidentifier():
                raise InvalidInputError("a size's name is letters, digits and _, and is not `cap`")
            sizes[name] = manifest.parse_size_value(value, sizes)
    environments = {}
    for name, table in (case.environments or {"current": {}}).items():
        with prefix_errors(f"environments.{name}"):
            manifest.require_name(name)
            if name in ("latest", "nightly"):
                raise InvalidInputError(f"--tf {name} has this name; choose another")
            environments[name] = convert_table(table, EnvironmentTable)
    if not case.variants:
        raise FieldError("variants", "a case needs at least one")
    trials, controls = [], {}
    for name, table in case.variants.items():
        with prefix_errors(f"variants.{name}"):
            manifest.require_name(name)
            variant = convert_table(table, VariantTable)
            runs_in = list(environments) if variant.environments is None else variant.environments
            with prefix_errors("environments"):
                manifest.require_known(runs_in, environments, "environment")
                if not runs_in:
                    raise InvalidInputError("is empty; leave it out to run in every environment")
            controls[name] = variant.same_peak_as
            with prefix_errors("in"):
                manifest.require_known(variant.overrides, runs_in, "environment for this variant")
        trials += [
            _build_trial(directory, case, sizes, (each, environments[each]), (name, variant))
            for each in dict.fromkeys(runs_in)
        ]
    return Case(
        name=directory.name,
        folder=directory,
        title=case.title,
        source=case.source,
        sizes=sizes,
        trials=tuple(_attach_control(trial, controls[trial.variant], trials) for trial in trials),
    )


def _build_trial(
    directory: Path,
    case: CaseTable,
    sizes: dict[str, int],
    named_environment: tuple[str, EnvironmentTable],
    named_variant: tuple[str, VariantTable],
) -> Trial:
    (environment_name, environment), (name, variant) = named_environment, named_variant
    at_environment, at_variant = f"environments.{environment_name}", f"variants.{name}"
    at_override = f"{at_variant}.in.{environment_name}"
    with prefix_errors(at_override):
        override = convert_table(variant.overrides.get(environment_name, {}), OverrideTable)
    own: dict[str, OverrideTable] = {at_variant: variant, at_override: override}
    levels: dict[str, Settings] = {"": case, at_environment: environment, **own}

    def setting(key: str, read: Any = lambda value: value) -> Any:
        """The most specific value of a key. Every value given is checked, used or not."""
        found = None
        for where, level in levels.items():
            if (value := getattr(level, key, None)) is not None:
                with prefix_errors(f"{where}.{key}"):
                    found = read(value)
        return found

    workload = setting("workload", lambda path: _require_path(directory / path, "file"))
    form: Form = "file"
    for where, level in levels.items():
        named = {key: getattr(level, key) for key in _PROGRAMS if getattr(level, key)}
        if len(named) > 1:
            raise FieldError(where, f"give only one of {', '.join(named)}")
        for key, text in named.items():
            form = _PROGRAMS[key]
            workload = (directory / text).resolve() if form == "file" else Path(text)
    cap = setting("cap", lambda value: _parse_memory(value, sizes))
    for key, value in (("workload", workload), ("cap", cap)):
        if value is None:
            raise FieldError(key, f"missing, for variant {name} in environment {environment_name}")
    card = setting("card", lambda text: find_card(text, directory))
    if card and cap > (room := card.memory_bytes - card.context_bytes):
        problem = f"{format_size(cap)} is more than the {format_size(room)} that a {card.name} has"
        raise FieldError("cap", f"{problem} beside the CUDA context, for variant {name}")
    with prefix_errors(f"{at_environment}.packages"):
        tensorflow, packages = _split_tensorflow(environment.packages)
    with prefix_errors("import_paths"):
        import_paths = [_require_path(directory / path, "folder") for path in case.import_paths]
    expect = {f"{where}.expect": level.expect for where, level in own.items()}
    on_sim = {f"{where}.expect_on_sim": level.expect_on_sim for where, level in own.items()}
    trial = Trial(
        case=directory.name,
        variant=name,
        environment=environment_name,
        role=variant.role,
        summary=setting("summary"),
        cost=setting("cost"),
        not_reproduced=setting("not_reproduced"),
        scaled=variant.scaled,
        tensorflow=tensorflow,
        python=environment.python,
        packages=packages,
        pins=setting("pins", lambda path: _require_path(directory / path, "file")),
        workload=workload,
        form=form,
        args=(
            *environment.args,
            *((variant.args or []) if override.args is None else override.args),
        ),
        variables={key: text for level in levels.values() for key, text in level.variables.items()},
        inherited_variables=tuple(case.inherited_variables),
        import_paths=(directory.parent, *import_paths),
        directory=setting("directory", lambda path: _require_path(directory / path, "folder")),
        card=card,
        cap_bytes=cap,
        exact_cap=bool(setting("exact_cap")),
        fills_pool=bool(setting("fills_pool")),
        host_memory_bytes=setting("host_memory", lambda value: _parse_memory(value, sizes))
        or DEFAULT_HOST_MEMORY,
        timeout_seconds=setting("timeout"),
        network=bool(setting("network")),
        expect=manifest.parse_expectation(expect, sizes | {"cap": cap}),
        expect_on_sim=manifest.parse_expectation(expect | on_sim, sizes | {"cap": cap}),
        attempts=setting("attempts") or 1,
        since=read_since(own, sizes | {"cap": cap}),
        oldest=setting("oldest", lambda release: parse_first_build(release) and release),
    )
    if trial.role in _MUST_FIT and trial.attempts > 1:
        problem = f"a {trial.role} must work every time, so it gets one"
        raise FieldError(f"{at_variant}.attempts", problem)
    if gap := _find_missing_expectation(trial):
        raise FieldError(f"{at_variant}.expect", f"{gap} (environment {environment_name})")
    for later in trial.since:
        if gap := _find_missing_expectation(trial.apply_overrides(str(later.first))):
            raise FieldError(f"{later.field}.expect", gap)
    return trial


def _attach_control(trial: Trial, name: str | None, trials: list[Trial]) -> Trial:
    if name is None:
        return trial
    beside = [each for each in trials if each.environment == trial.environment and each != trial]
    control = next((other for other in beside if other.variant == name), None)
    if not control or {*control.expect.outcome, *trial.expect.outcome} != {"fits"}:
        raise FieldError(
            f"variants.{trial.variant}.same_peak_as",
            f"must name another variant in environment {trial.environment},"
            ' and both must expect outcome = "fits"',
        )
    return msgspec.structs.replace(trial, control=control)


def _find_missing_expectation(trial: Trial) -> str | None:
    """Why the trial could pass without showing what its role claims."""
    expect, on_sim = trial.expect, trial.expect_on_sim
    if (role := trial.role) in _MUST_FIT:
        if {*expect.outcome, *on_sim.outcome} != {"fits"}:
            return f'a {role} must expect outcome = "fits"'
        if not (expect.budget or expect.required or expect.need):
            return f"a {role} needs a `peak` budget, or a `required` or `need` one"
        if not expect.work:
            return (
                f"a {role} must assert its work, such as steps = 2, so that doing less cannot pass"
            )
    if "oom" in expect.outcome and not expect.cause:
        return "an OOM needs a `cause`, so that not any OOM passes"
    sized = "requested_bytes" in on_sim.figures or on_sim.shape is not None or on_sim.chunks
    signed = sized or on_sim.op or on_sim.location or on_sim.holders
    if trial.role == "reported" and "oom" in on_sim.outcome and not signed:
        return "a reported OOM needs `requested_bytes`, `shape`, `holders`, `chunks` or `op`"
    return None


def _require_path(path: Path, kind: str) -> Path:
    resolved = Path(os.path.realpath(path))
    if not (resolved.is_file() if kind == "file" else resolved.is_dir()):
        raise InvalidInputError(f"there is no {kind} {path}")
    return resolved


def _parse_memory(value: object, sizes: dict[str, int]) -> int:
    return require_memory(manifest.parse_size_value(value, sizes), repr(value))


def _split_tensorflow(packages: list[str]) -> tuple[str, tuple[str, ...]]:
    """The TensorFlow version among the packages, and the others."""
    version, others = "current", []
    for text in packages:
        requirement = parse_requirement(text)
        if not is_tensorflow(requirement):
            others.append(text)
        elif exact := get_exact_version(requirement):
            version = exact
        else:
            raise InvalidInputError(f"{text!r} must name one version, as in tensorflow==2.15.1")
    return version, tuple(others)
