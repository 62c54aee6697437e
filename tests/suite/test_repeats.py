import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.results.records import Baseline, Sample
from repro.sizes import MIB
from repro.suite.baseline_statistics import STEADY_RUNS, compute_baseline
from repro.suite.verdict import judge_measurement
from tests.reporters.samples import FITS, result


def run(need, peak=None, **changes):
    return result(peak or need, needed_bytes=need * MIB, **changes)


def accept(*oldest_first, old=None):
    newest, *earlier = reversed(oldest_first)
    return compute_baseline(newest, earlier, old)


def passes(run, baseline):
    return judge_measurement(run, FITS, baseline).verdict == "passed"


@given(st.lists(st.sampled_from([56, 61]), min_size=1, max_size=STEADY_RUNS))
def test_no_order_of_a_few_noisy_runs_fails_one_of_them(needs):
    runs = [run(need) for need in needs]
    assert all(passes(each, accept(*runs)) for each in runs)


@pytest.mark.parametrize(
    ("needs", "tolerance"),
    [
        ((96, 104), 5),
        ((192, 96), 5),
        ((104, 104, 96), 10),
        ((104, 104, 96, 96, 96, 96), 5),
        ((96, 192, 96), 10),
    ],
)
def test_a_step_is_not_noise_but_a_small_fall_must_last(needs, tolerance):
    found = accept(*map(run, needs))
    assert (found.needed_bytes, found.tolerance_percent) == (needs[-1] * MIB, tolerance)


def test_one_lucky_run_does_not_replace_what_the_baseline_knew():
    assert passes(run(61), accept(run(56), old=accept(run(61))))
    assert passes(run(61), accept(run(56), old=accept(run(56), run(61), run(56))))


def test_enough_runs_do():
    old = accept(run(56), run(61), run(56))
    assert not passes(run(61), accept(*[run(56)] * STEADY_RUNS, old=old))


@pytest.mark.parametrize("other", [{"workload_hash": "edited"}, {"tensorflow": "2.21.0"}])
def test_the_baseline_of_something_else_is_not_a_repeat(other):
    assert accept(run(56, **other), old=accept(run(61))).tolerance_percent == 5


def test_accepting_twice_changes_nothing():
    runs = [run(96), run(192)]
    first = accept(*runs, old=Baseline(peak_bytes=96 * MIB, tensorflow="2.20.0"))
    assert accept(*runs, old=first) == first


def test_peaks_that_vary_over_a_steady_need_do_not_widen_the_tolerance():
    assert accept(run(96, 112), run(96, 128), run(96, 112)).tolerance_percent == 5


def test_growth_that_a_rerun_did_not_confirm_is_noise():
    samples = tuple(Sample.from_measurement(run(need)) for need in (61, 56, 56, 56))
    baseline = accept(run(56, 114, comparison="unconfirmed", samples=samples))
    assert passes(run(61, 127), baseline)
