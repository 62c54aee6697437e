import math
from itertools import pairwise
from operator import ne

from hypothesis import given, settings
from hypothesis import strategies as st

from repro.search.bisection import search

thorough = settings(max_examples=200)


def explore(readings):
    seen = {}
    while probes := search.choose_probes(len(readings), seen, ne):
        assert all(0 <= probe < len(readings) and probe not in seen for probe in probes)
        seen |= {probe: readings[probe] for probe in probes}
    return seen, search.find_changes(seen, ne)


def test_one_change_takes_a_logarithmic_number_of_tries():
    for count in range(2, 70):
        for at in range(1, count):
            seen, changes = explore([0] * at + [1] * (count - at))
            assert changes == [(at - 1, at)]
            assert len(seen) <= math.ceil(math.log2(count)) + 2


def test_the_next_probe_was_foreseen_and_the_estimate_is_never_passed():
    for count in range(2, 40):
        for at in range(1, count):
            seen, foreseen, bounds = {}, None, []
            while probes := search.choose_probes(count, seen, ne):
                assert len(seen) < 3 or probes[0] in foreseen
                foreseen = search.predict_probes(count, seen, ne)
                bounds.append(len(seen) + search.count_remaining_probes(count, seen, ne))
                seen |= {probe: probe >= at for probe in probes}
            assert len(seen) <= min(bounds) <= max(bounds) <= math.ceil(math.log2(count)) + 2


def test_flat_data_costs_the_two_ends_and_names_nothing():
    assert explore([7] * 50) == ({0: 7, 49: 7}, [])


@thorough
@given(st.lists(st.integers(0, 6), min_size=2, max_size=80).map(sorted))
def test_every_step_of_a_staircase_is_found(readings):
    steps = [(p, p + 1) for p, (one, other) in enumerate(pairwise(readings)) if one != other]
    assert explore(readings)[1] == steps


@thorough
@given(st.lists(st.sampled_from([0, 1, 2, None]), min_size=2, max_size=60))
def test_whatever_the_data_a_change_is_real_and_as_narrow_as_patience_allows(readings):
    seen, changes = explore(readings)
    for before, after in changes:
        assert None is not readings[before] != readings[after] is not None
        tried = [seen[position] for position in range(before + 1, after) if position in seen]
        assert set(tried) <= {None}
        assert len(tried) >= min(after - before - 1, search.PATIENCE)
    if None is not readings[0] != readings[-1] is not None:
        assert changes


@thorough
@given(st.integers(2, 100), st.data())
def test_unknowns_widen_the_interval_and_never_move_it(count, data):
    at = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(1, count - 1), max_size=4)) - {count - 1}
    readings = [None if position in broken else position >= at for position in range(count)]
    working = set(range(count)) - broken
    expected = max(p for p in working if p < at), min(p for p in working if p >= at)
    assert explore(readings)[1] == [expected]


@thorough
@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 9))
def test_an_end_that_cannot_run_gives_way_to_the_nearest_that_can(broken, old, new):
    readings = [None] * broken + [0] * old + [1] * new
    seen, changes = explore(readings)
    assert broken in seen
    assert changes == [(broken + old - 1, broken + old)]
    assert explore(readings[::-1])[1] == [(new - 1, new)]
    assert len(seen) <= 3 * math.ceil(math.log2(len(readings))) + 2


def test_a_workload_that_runs_nowhere_is_given_up_early():
    seen, changes = explore([None] * 100)
    assert (len(seen), changes) == (search.PATIENCE, [])
