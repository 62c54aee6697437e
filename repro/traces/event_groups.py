"""Count events that differ only in where the allocator put them."""

import numpy as np

from repro.traces.events import EVENT, Events, argsort_words

EVENT_GROUP = np.dtype([("count", "i8") if each[0] == "address" else each for each in EVENT.descr])
EventGroups = Events
"""Of the type `EVENT_GROUP`, in the order of their first events."""
_MIXERS = np.full(EVENT_GROUP.itemsize // 8, 0x9E3779B97F4A7C15, np.uint64).cumprod()


def group_events(events: Events) -> EventGroups:
    lots = events.copy().view(EVENT_GROUP)
    lots["count"], lots["allocated"] = 1, 0
    return merge_groups(lots)


def merge_groups(*some: EventGroups) -> EventGroups:
    words = np.concatenate([each.view(np.uint64) for each in some]).reshape(
        -1, EVENT_GROUP.itemsize // 8
    )
    lots = words.reshape(-1).view(EVENT_GROUP)
    counts, lots["count"] = lots["count"].copy(), 0
    # Sorting by a hash is many times quicker. If two collide, a lot only comes in several parts.
    order = argsort_words(words @ _MIXERS)
    is_first = np.ones(len(lots), bool)
    is_first[1:] = np.diff(words.take(order, axis=0), axis=0).any(axis=1)
    starts = np.flatnonzero(is_first)
    firsts = order[starts]
    lots["count"][firsts] = np.add.reduceat(counts[order], starts)
    return lots.take(np.sort(firsts))
