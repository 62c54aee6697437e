"""How long the rest of a run will take, by how long its tests took before and its pace so far."""

from collections.abc import Collection, Mapping


def estimate_seconds_left(
    elapsed: float, done: Collection[str], sizes: Mapping[str, int], earlier: Mapping[str, float]
) -> float:
    """`sizes` has each planned test's host memory, which stands in for a time that is not known."""
    timed = sizes.keys() & earlier.keys()
    rate = sum(earlier[name] for name in timed) / sum(sizes[name] for name in timed) if timed else 1
    times = {name: earlier.get(name, rate * size) for name, size in sizes.items()}
    behind = sum(times[name] for name in done)
    return elapsed * (sum(times.values()) - behind) / behind
