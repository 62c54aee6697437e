"""The format of `case.toml`. Every complaint names the field that it is about."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from repro.errors import InvalidInputError
from repro.logs import Cause
from repro.results.expectation import MARGIN_PERCENT, Bound, Budget, Expectation, HolderExpectation
from repro.suite.arithmetic import evaluate_exactly, evaluate_expression
from repro.traces.records import Kind

FORMAT = 1
MAX_ATTEMPTS = 20
Role = Literal["reported", "remedy", "myth", "guard"]
Size = int | str
Table = dict[str, Any]
Seconds = Annotated[float, Meta(gt=0, le=7 * 24 * 3600)]
Name = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]

OUTCOMES = ("fits", "oom", "cap_exceeded")
FIGURES = (
    "requested_bytes",
    "in_use_bytes",
    "largest_free_bytes",
    "refusals",
    "pool_bytes",
    "peak_bytes",
    "needed_bytes",
    "required_bytes",
    "outside_pool_bytes",
    "reserved_beyond_context_bytes",
    "host_peak_bytes",
    "leak_bytes_per_step",
)
BUDGETS = ("peak", "need", "required")
COMMON_COUNTS = ("steps", "examples", "tokens")


class Settings(Struct, kw_only=True):
    """What each level may set: the case, an environment, a variant, a variant in an environment."""

    workload: str | None = None
    module: Name | None = None
    command: Name | None = None
    variables: dict[str, str] = {}
    card: str | None = None
    cap: Size | None = None
    exact_cap: bool | None = None
    fills_pool: bool | None = None
    host_memory: Size | None = None
    timeout: Seconds | None = None
    network: bool | None = None


class CaseTable(Settings, kw_only=True):
    format: int = FORMAT
    title: Annotated[str, Meta(min_length=1)]
    source: str | None = None
    import_paths: list[str] = []
    directory: str | None = None
    inherited_variables: list[str] = []
    sizes: Table = {}
    environments: Table = {}
    variants: Table


class EnvironmentTable(Settings, kw_only=True):
    python: Annotated[str, Meta(pattern=r"^3\.\d+")] | None = None
    packages: list[str] = []
    pins: str | None = None
    args: list[str] = []


class OverrideTable(Settings, kw_only=True):
    summary: str | None = None
    cost: str | None = None
    not_reproduced: str | None = None
    args: list[str] | None = None
    attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] | None = None
    expect: Table = {}
    expect_on_sim: Table = {}
    since: Table = {}


class VariantTable(OverrideTable, kw_only=True):
    role: Role
    scaled: bool = False
    same_peak_as: str | None = None
    oldest: str | None = None
    environments: list[str] | None = None
    overrides: Table = msgspec.field(name="in", default={})


class _Range(Struct):
    min: Size | None = None
    max: Size | None = None
    near: Size | None = None
    within: Size | None = None


class FieldError(InvalidInputError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path, self.problem = path, problem


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Put `name` before the field that a complaint from inside names."""
    try:
        yield
    except FieldError as error:
        raise FieldError(f"{name}.{error.path}".strip("."), error.problem) from None
    except InvalidInputError as error:
        raise FieldError(name.strip("."), str(error)) from None


def convert_table[T](value: object, kind: type[T]) -> T:
    if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
        require_known(value, kind.__struct_encode_fields__)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        problem = problem.replace("Object missing", "Missing").replace(" | null", "")
        problem = problem.replace("`object`", "a table")
        if "enum value" in problem:  # The one field of the kind.
            problem = f"{problem.replace('enum ', '')}; choose from {', '.join(get_args(Role))}"
        raise FieldError(where.strip("`."), problem[0].lower() + problem[1:]) from None


def require_known(keys: Any, known: Any, what: str = "field") -> None:
    for key in keys:
        if key not in known:
            raise FieldError(key, f"no such {what}; {suggest_name(key, list(known))}")


def suggest_name(wrong: str, known: list[str]) -> str:
    close = difflib.get_close_matches(wrong, known, n=1, cutoff=0.75)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name):
        raise InvalidInputError(
            f"{name!r} cannot be a name; use up to 64 ASCII letters, digits, _ and -"
        )


def parse_size_value(value: object, names: Mapping[str, int]) -> int:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InvalidInputError(
            f'expected a whole number, or arithmetic such as "8 GiB"; got {value!r}'
        )
    return evaluate_expression(value, names)


def parse_expectation(tables: Mapping[str, Table], names: Mapping[str, int]) -> Expectation:
    """Join `expect` tables, given by their fields. A later one overrides, key by key."""
    found: Table = {"figures": {}, "work": {}}
    words = {"outcome": OUTCOMES, "cause": get_args(Cause), "op": None, "location": None}
    keys = [*words, "shape", "chunks", "refused", *BUDGETS, "margin_percent", "work"]
    keys += ["holders", *COMMON_COUNTS, *FIGURES]
    budgets, margin = {}, MARGIN_PERCENT
    for where, table in tables.items():
        with prefix_errors(where):
            require_known(table, keys)
        for key, value in table.items():
            with prefix_errors(f"{where}.{key}"):
                if key in words:
                    found[key] = _parse_choices(value, words[key])
                elif key == "shape":
                    found[key] = tuple(
                        _parse_bound(side, names) for side in convert_table(value, list)
                    )
                elif key in ("chunks", "refused"):
                    found[key] = tuple(
                        parse_size_value(each, names) for each in convert_table(value, list)
                    )
                elif key in BUDGETS:
                    budgets[key] = " ".join(str(value).split()), parse_size_value(value, names)
                elif key == "holders":
                    found[key] = tuple(
                        _parse_holder_expectation(each, names)
                        for each in convert_table(value, list)
                    )
                elif key == "margin_percent":
                    if not 0 <= (margin := convert_table(value, int)) <= MARGIN_PERCENT:
                        raise InvalidInputError(f"must be from 0 to {MARGIN_PERCENT}")
                elif key == "work":
                    for name, count in convert_table(value, dict).items():
                        with prefix_errors(name):
                            found["work"][name] = _parse_bound(count, names)
                else:
                    found["figures" if key in FIGURES else "work"][key] = _parse_bound(value, names)
    if "outcome" not in found:
        raise FieldError(next(iter(tables)), f"missing `outcome`: one of {', '.join(OUTCOMES)}")
    made: Table = {key: Budget.of(*each, margin) for key, each in budgets.items()}
    return Expectation(**found, budget=made.pop("peak", None), **made)


def _parse_holder_expectation(value: object, names: Mapping[str, int]) -> HolderExpectation:
    table, words = convert_table(value, dict), {"kind": get_args(Kind), "op": None, "layer": None}
    require_known(table, [*words, "shape", "bytes"])
    if "bytes" not in table or len(table) < 2:
        raise InvalidInputError(
            "each needs `bytes`, and at least one of `kind`, `op`, `layer` and `shape`"
        )
    found: Table = {}
    for key, each in table.items():
        with prefix_errors(key):
            if key == "shape":
                found[key] = tuple(_parse_bound(side, names) for side in convert_table(each, list))
            else:
                found[key] = (
                    _parse_bound(each, names)
                    if key == "bytes"
                    else _parse_choices(each, words[key])
                )
    return HolderExpectation(**found)


def _parse_choices(value: object, allowed: tuple[str, ...] | None) -> tuple[str, ...]:
    choices = convert_table([value] if isinstance(value, str) else value, list[str])
    if not choices or not all(choices):
        raise InvalidInputError("is empty")
    for choice in choices:
        if allowed and choice not in allowed:
            raise InvalidInputError(
                f"{choice!r} cannot be expected; choose from {', '.join(allowed)}"
            )
    return tuple(choices)


def _parse_bound(value: object, names: Mapping[str, int]) -> Bound:
    if not isinstance(value, dict):
        return Bound(exact := parse_size_value(value, names), exact)
    given = convert_table(value, _Range)
    if value.keys() == {"near", "within"}:
        centre = parse_size_value(given.near, names)
        spread = evaluate_exactly(str(given.within), names)
        reach = int(centre * spread if str(given.within).rstrip().endswith("%") else spread)
        return Bound(max(centre - reach, 0), centre + reach)
    if not value or value.keys() - {"min", "max"}:
        raise InvalidInputError('give `min`, `max` or both; or `near` with `within`, such as "2%"')
    low, high = (
        None if end is None else parse_size_value(end, names) for end in (given.min, given.max)
    )
    if low is not None and high is not None and low > high:
        raise InvalidInputError(f"min ({low:,}) is above max ({high:,})")
    return Bound(low, high)
