"""A card's answers beside the stand-in's."""

from collections.abc import Iterator, Sequence

from repro.calibration.records import Answers, Offers, SideBySide
from repro.output import format_columns
from repro.sizes import format_size

TOLERANCE = 0.02
MOST_CONVOLUTIONS = 15
Figure = tuple[str, int | None, int | None]
"""What it is, the card's answer and the stand-in's."""


def format_differences(real: Answers, modelled: Answers) -> str:
    libraries = [f"{name} {version}" for name, version in real.libraries.items()]
    libraries += [f"no {name}" for name in modelled.libraries if name not in real.libraries]
    head = (
        f"{real.card.name}: {format_size(real.card.memory_bytes)}, with a context of "
        f"{format_size(real.card.context_bytes)}. Driver {real.driver}, {', '.join(libraries)}."
    )
    attributes = [
        (key, each, modelled.attributes.get(key)) for key, each in real.attributes.items()
    ]
    sizes = [(key, each, modelled.sizes.get(key)) for key, each in real.sizes.items()]
    workspaces = sorted(
        _compare_workspaces(real, modelled), key=lambda row: -abs(_compute_gap(row))
    )
    parts = [
        _format_section(
            "attributes",
            [(key, f"{a}", f"{b}") for key, a, b in attributes if a != b],
            len(attributes),
        ),
        _format_section("sizes", _list_differing_rows(sizes), len(sizes)),
        _format_section(
            "convolution workspaces",
            _list_differing_rows(workspaces),
            len(workspaces),
            MOST_CONVOLUTIONS,
        ),
    ]
    return "\n\n".join([head, *filter(None, parts)])


def format_script_table(scripts: Sequence[SideBySide]) -> str:
    rows: list[tuple[str, ...]] = [
        ("Script", "gpu", "sim", "Need on gpu", "Need on sim", "Peak on gpu", "Peak on sim")
    ]
    rows += [
        (
            side_by_side.script,
            *side_by_side.outcomes,
            *map(format_size, (*side_by_side.needed_bytes, *side_by_side.peak_bytes)),
        )
        for side_by_side in scripts
    ]
    return format_columns(rows)


def _compare_workspaces(real: Answers, modelled: Answers) -> Iterator[Figure]:
    for name, offers in real.convolutions.items():
        ours, theirs = _extract_figures(modelled.convolutions[name]), _extract_figures(offers)
        for what in theirs | ours:
            yield f"{name}: {what}", theirs.get(what), ours.get(what)


def _extract_figures(offers: Offers) -> dict[str, int | None]:
    by_size = sorted(offers.engines, key=lambda engine: engine.workspace_bytes)
    largest = {f"largest of family {engine.family}": engine.workspace_bytes for engine in by_size}
    return {"the fastest": offers.fastest_bytes, **largest}


def _compute_gap(figure: Figure) -> int:
    return (figure[1] or 0) - (figure[2] or 0)


def _list_differing_rows(figures: Sequence[Figure]) -> list[tuple[str, ...]]:
    return [
        (figure[0], *("none" if size is None else format_size(size) for size in figure[1:]))
        for figure in figures
        if abs(_compute_gap(figure)) > TOLERANCE * (figure[1] or 0)
    ]


def _format_section(
    what: str, rows: Sequence[Sequence[str]], total: int, most: int | None = None
) -> str:
    if not rows:
        return f"The stand-in agrees on all {total} {what}." if total else ""
    shown = f" The {most} widest gaps:" if most and len(rows) > most else ""
    table = format_columns([("", "Card", "Stand-in"), *rows[:most]])
    return f"The stand-in differs on {len(rows)} of {total} {what}.{shown}\n{table}"
