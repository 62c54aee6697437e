"""From a replayed trace to all that it shows."""

import re
from collections.abc import Iterator, Sequence

from repro.traces.event_groups import group_events, merge_groups
from repro.traces.grouping import group_holders
from repro.traces.holders import identify_holders
from repro.traces.leaks import find_leaking_loop
from repro.traces.names import XLA, Names, Site
from repro.traces.phases import describe_phase
from repro.traces.records import AUTOTUNER, CHOSEN, Holder, Leak, Refusal, Summary
from repro.traces.replay import Loop, Moment, Replay, extract_site
from repro.traces.timeline import build_timeline
from repro.traces.xla import Program

_TRIES_ALGORITHMS = re.compile(f"{XLA}|{AUTOTUNER}|.*Conv.*")


def summarize_replay(
    replay: Replay, names: Names, programs: Sequence[Program], pool_bytes: int | None, failed: bool
) -> Summary | None:
    """`failed`: the script ended in an error, which an optional refusal may then have caused."""
    refused = replay.at_refusal or replay.at_optional_refusal
    if not (moment := replay.at_refusal or (failed and refused) or replay.at_need or refused):
        return None
    alive = replay.alive(moment)
    if moment is refused:
        alive["spare"] = 0  # Needed or not, it was in the way.
        alive = merge_groups(alive, group_events(moment.event))
    else:
        alive = alive[alive["optional"] == 0]
    parts = identify_holders(alive, names, programs)
    holders = group_holders(holder for _, holder in parts if holder.op != CHOSEN)
    return Summary(
        needed_bytes=replay.needed_bytes,
        required_bytes=replay.required.peak_bytes,
        sizes_vary=replay.sizes_vary,
        growing=_is_growing(replay),
        holders=holders,
        workspaces=() if moment is refused else _list_workspaces(replay, names, programs),
        phase=describe_phase(moment, replay, names),
        leak=_describe_leak(replay, names, programs, pool_bytes),
        timeline=build_timeline(replay, names, [part for part in parts if not part[1].refused]),
        refusal=refused and _describe_refusal(refused, names),
        host_refused_bytes=replay.host_refused_bytes,
        gaps=tuple(_list_gaps(holders)),
    )


def _is_growing(replay: Replay) -> bool:
    need, last = replay.at_need, replay.at_last_allocation
    return bool(need and last and 4 * need.number > 3 * last.number)


def _list_workspaces(
    replay: Replay, names: Names, programs: Sequence[Program]
) -> tuple[Holder, ...]:
    assert replay.at_peak
    alive = replay.alive(replay.at_peak)
    optional = identify_holders(alive[alive["optional"] > 0], names, [])
    in_blocks = identify_holders(alive[alive["spare"] > 0], names, programs)
    chosen = (part for part in in_blocks if part[1].op == CHOSEN)
    return group_holders(holder for _, holder in (*optional, *chosen))


def _describe_refusal(moment: Moment, names: Names) -> Refusal:
    ((_, holder),) = identify_holders(group_events(moment.event), names, [])
    return Refusal(
        requested_bytes=int(moment.event["requested"][0]),
        in_use_bytes=moment.in_use,
        optional=bool(moment.event["optional"][0]),
        op=holder.op,
        shape=holder.shape,
        dtype=holder.dtype,
        may_be_a_trial=bool(_TRIES_ALGORITHMS.fullmatch(holder.op or "")),
    )


def _describe_leak(
    replay: Replay, names: Names, programs: Sequence[Program], pool_bytes: int | None
) -> Leak | None:
    if not (found := find_leaking_loop(replay)):
        return None
    loop, growth, recent = found
    holders = group_holders(holder for _, holder in identify_holders(recent, names, programs))
    holder = next(iter(holders), None)
    if holder and _is_setup_loop(loop, holder, replay, names):
        return None
    steps = loop.count + 1
    room = pool_bytes and max(0, pool_bytes - replay.needed_bytes) // growth.bytes_per_step
    return Leak(
        bytes_per_step=growth.bytes_per_step,
        steps=steps,
        full_at_step=None if room is None else steps + room + 1,
        holder=holder,
    )


def _is_setup_loop(loop: Loop, grows: Holder, replay: Replay, names: Names) -> bool:
    """It makes layers, or loads data for later, and runs no model meanwhile."""
    assert replay.at_last_allocation
    goes_on = replay.at_last_allocation.number > loop.last_index + 2 * loop.length // loop.count
    if not (grows.op == "variable" or (grows.kind == "input" and goes_on)):
        return False
    during = (
        sample for sample in replay.samples if loop.steps[0][1] <= sample.number <= loop.last_index
    )
    numbers = {extract_site(group) for sample in during for group in sample.groups.tolist()}
    return not any(names.sites.get(number, Site()).runs_a_model for number in numbers)


def _list_gaps(holders: Sequence[Holder]) -> Iterator[str]:
    total = sum(holder.bytes for holder in holders)
    whole_blocks = (
        holder for holder in holders if holder.op == XLA and not (holder.in_xla or holder.shape)
    )
    if 20 * sum(holder.bytes for holder in whole_blocks if holder.kind != "workspace") > total:
        yield "what is inside XLA's block, since XLA left no dump of the program"
    if 20 * sum(holder.bytes for holder in holders if holder.kind == "unknown") > total:
        yield "who asked for the memory of unknown kind, since no kernel was running"
