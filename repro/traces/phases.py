"""In which part of a script a moment of its trace lies."""

from repro.traces.names import Names, Site
from repro.traces.replay import Moment, Replay


def describe_phase(moment: Moment, replay: Replay, names: Names) -> str | None:
    """Such as "in the first step of training, at train.py:12"."""
    site = names.sites.get(int(moment.event["site"][0]), Site())
    phase = site.phase or ("training" if site.role else None)
    if phase != "building" and (step := _describe_step(moment, site, replay, names)):
        phase = f"{step} step of {phase or 'its loop'}"
    where = site.source and f"at {names.shorten(site.source)}"
    return ", ".join(filter(None, [phase and f"in {phase}", where])) or None


def _describe_step(moment: Moment, site: Site, replay: Replay, names: Names) -> str | None:
    loops = {n: loop for n, loop in replay.loops.items() if names.loop_phases.get(n) == site.phase}
    main = max(loops.values(), key=lambda loop: loop.length, default=None)
    if not main or not (site.phase or 4 * main.length >= replay.count):
        return None
    long = (n for n, loop in loops.items() if 2 * loop.length >= main.length)
    first = loops[number := min(long)]
    if moment.number < first.steps[0][1]:
        return "the first" if site.phase else None
    # Notes are numbered as they are met, so a loop's own lines come before the loop.
    within = bool(site.phase) or int(moment.event["site"][0]) < number
    last_step_ends = main.last_index + within * main.length // max(1, main.count - 1)
    # A few bytes more in a later step are the luck of threads.
    if moment is replay.at_need and first.first_need >= 0.99 * replay.needed_bytes:
        return "each" if site.phase or moment.number <= last_step_ends else None
    return "a later" if moment.number <= last_step_ends else None
