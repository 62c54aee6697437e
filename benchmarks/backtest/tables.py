"""The tables of docs/backtest.md."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.backtest.regressions import Regression, is_worse, starts_a_leak
from benchmarks.pages import table
from repro.environments.versions import get_sort_key
from repro.measuring.measurement import Measurement
from repro.reporters.releases import Step
from repro.sizes import format_size


class Tried(NamedTuple):
    regression: Regression
    sides: list[Measurement]
    """Its own program on the good release and the bad one, if it has a program."""

    @property
    def reproduced(self) -> bool:
        return bool(self.sides) and is_worse(*self.sides) and not self.regression.why_not

    def catches(self, steps: Sequence[Step], *, later: bool = False) -> list[Step]:
        variants = self.regression.caught_later_by if later else self.regression.caught_by
        return [
            step
            for step in steps
            if step.after.environment == self.regression.first
            and step.after.variant in variants
            and step.change > 0
        ]


def sections(tried: Sequence[Tried], firm: Sequence[Step], loose: Sequence[Step]) -> dict[str, str]:
    shown = [each for each in tried if each.reproduced]
    caught = [each for each in shown if each.catches(firm)]
    later = [each for each in shown if each not in caught and each.catches(firm, later=True)]
    heads = ["Report", "Good, bad", "Its own program on `sim`", "`everyday` on release day"]
    return {
        "score": f"Of {len(tried)} public regressions, `sim` reproduces {len(shown)}."
        f" `everyday` would have caught **{len(caught)} of those {len(shown)}**. Variants that were"
        f" added after seeing the misses catch {len(later)} more, which is no evidence.\n",
        "reproduced": table(heads, ([*_report(each), _verdict(each, firm)] for each in shown)),
        "others": table(
            [*heads[:-1], "Why not"],
            ([*_report(e), e.regression.why_not or ""] for e in tried if not e.reproduced),
        ),
        "steps": table(["Release", "Variants", "The holder that changed most"], _by_cause(firm)),
        "loose": "; ".join(f"{_change(step)} in {step.after.environment}" for step in loose)
        + ".\n",
    }


def _report(tried: Tried) -> list[str]:
    each = tried.regression
    releases = f"{each.good}, {each.bad}" + f"; {each.steps_at} on `sim`" * bool(each.steps_at)
    figures = " to ".join(map(_figure, tried.sides))
    changed = f". The program was changed after a run. {each.changed}" * bool(each.changed)
    return [f"[{each.title}]({each.source})", releases, figures + changed]


def _figure(found: Measurement) -> str:
    if found.outcome != "fits":
        return found.outcome
    leak = f", leaking {format_size(found.leak_bytes_per_step)} a step" * bool(found.leak)
    return format_size(found.need_or_peak_bytes) + leak


def _verdict(tried: Tried, steps: Sequence[Step]) -> str:
    if catches := tried.catches(steps):
        return f"**Caught** by {', '.join(map(_change, catches))}"
    later = ", ".join(map(_change, tried.catches(steps, later=True)))
    return f"**Missed.** {tried.regression.missed}" + f" Added later: {later}" * bool(later)


def _change(step: Step) -> str:
    return f"`{step.after.variant}` {step.change:+.0%}" + " and a leak" * starts_a_leak(*step)


def _by_cause(steps: Sequence[Step]) -> list[list[str]]:
    groups: dict[tuple[str, str], list[Step]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: get_sort_key(step.after.environment)):
        groups[step.after.environment, _cause(step)].append(step)
    return [
        [release, ", ".join(map(_change, alike)), cause]
        for (release, cause), alike in groups.items()
    ]


def _cause(step: Step) -> str:
    """The largest change that goes the step's way."""
    rose = step.change > 0
    if not (alike := [each for each in step.holders if (each.bytes > 0) == rose]):
        return ""
    holder = alike[0]
    what = holder.layer if holder.op == "variable" else holder.op
    return f"{'More' if rose else 'Less'} {holder.kind}: `{what}`"
