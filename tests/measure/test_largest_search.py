import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.measuring.classifier import apply_margin
from repro.measuring.measurement import Measurement
from repro.search.largest import GUIDED_ROUNDS, MAX_UNANSWERED, find_largest
from repro.traces.records import Holder

POOL = 2**33
thorough = settings(max_examples=200)
either_way = pytest.mark.parametrize("in_pairs", [False, True])
ranges = st.lists(st.integers(1, 100_000), min_size=2, max_size=2).map(sorted)


def workload(boundary, power=1.0, fixed=0.0, usable=1.0, unanswered=(), device="gpu", traced=False):
    """Its peak rises from `fixed` of the pool to `usable` of it at the boundary."""
    calls = []

    def run(value):
        calls.append(value)
        if value in unanswered:
            return Measurement(outcome="crashed", device="sim")
        if value > boundary:
            held = Holder(bytes=int(POOL * usable), kind="activations")
            refused = Holder(bytes=POOL // 1000, kind="activations", refused=True)
            holders = (held, refused) if traced else ()
            return Measurement(outcome="oom", device="sim", pool_bytes=POOL, holders=holders)
        peak = POOL * usable * (fixed + (1 - fixed) * (value / boundary) ** power) + value
        found = Measurement(outcome="fits", device=device, peak_bytes=int(peak), pool_bytes=POOL)
        return apply_margin(found)

    return run, calls


def searched(low, high, run, in_pairs=False):
    """The search, and how many rounds it took."""
    rounds = []

    def run_round(values, rounds_after):
        assert 1 <= len(values) <= 1 + in_pairs and rounds_after >= 0
        rounds.append(values)
        return {value: run(value) for value in values}

    return find_largest(low, high, run_round, in_pairs=in_pairs), len(rounds)


@either_way
@thorough
@given(ranges, st.integers(0, 120_000), st.floats(0.3, 3), st.floats(0, 0.9), st.floats(0.3, 0.99))
def test_the_boundary_is_exact_whatever_the_curve(in_pairs, span, boundary, power, fixed, usable):
    low, high = span
    run, calls = workload(boundary, power, fixed, usable)
    search, rounds = searched(low, high, run, in_pairs)
    assert search.confirmed
    assert search.largest == (min(boundary, high) if boundary >= low else None)
    assert all(low <= value <= high for value in calls)
    assert len(set(calls)) == len(calls)
    assert rounds <= GUIDED_ROUNDS + (high - low + 1).bit_length()


@either_way
@thorough
@given(st.integers(1, 64), st.sets(st.integers(1, 64)))
def test_a_run_without_an_answer_never_makes_a_wrong_one(in_pairs, boundary, unanswered):
    search, _ = searched(1, 64, workload(boundary, unanswered=unanswered)[0], in_pairs)
    assert search.largest == boundary if search.confirmed else search.unanswered
    assert len(search.unanswered) <= MAX_UNANSWERED + in_pairs


def test_a_straight_line_takes_four_runs():
    run, calls = workload(3000, fixed=0.25, usable=0.9999)
    assert searched(1, 65536, run)[0].largest == 3000
    assert len(calls) <= 4


@pytest.mark.parametrize("usable", [0.7, 0.95, 1.07])
@pytest.mark.parametrize("boundary", [40, 55, 200])
def test_a_refusal_shows_how_much_of_the_pool_can_be_used(usable, boundary):
    """Two rounds find the slope, one meets a refusal, and each boundary takes one."""
    run, _ = workload(boundary, fixed=0.1, usable=usable, device="sim", traced=True)
    search, rounds = searched(1, 1024, run, in_pairs=True)
    assert search.edge.largest == boundary
    assert rounds <= 5


def test_a_value_that_fits_above_one_that_does_not_is_no_answer():
    run, _ = workload(1000)
    search, _ = searched(1, 1024, lambda value: run(2000 if value == 32 else value), in_pairs=True)
    assert search.tested[64].outcome == "fits"
    assert search.confirmed and search.largest == 31


@either_way
@thorough
@given(st.integers(1, 5000), st.floats(0.3, 3), st.floats(0, 0.95), st.floats(0.8, 0.99))
def test_on_sim_the_sure_value_and_the_edge_are_both_exact(
    in_pairs, boundary, power, fixed, usable
):
    run, calls = workload(boundary, power, fixed, usable, device="sim")
    search, _ = searched(1, 8192, run, in_pairs)
    assert len(set(calls)) == len(calls)
    assert search.confirmed and search.edge.confirmed
    assert search.edge.largest == boundary
    assert search.largest is None or run(search.largest).outcome == "fits"
    assert run((search.largest or 0) + 1).outcome != "fits"
