import pytest

from repro.suite.time_estimate import estimate_seconds_left


@pytest.mark.parametrize(
    ("earlier", "left"),
    [({}, 60), ({"a": 60, "b": 10, "c": 10}, 10), ({"a": 20, "b": 10, "gone": 900}, 37.5)],
)
def test_the_rest_is_weighed_by_earlier_times_and_runs_at_todays_pace(earlier, left):
    assert estimate_seconds_left(30, ["a"], dict.fromkeys("abc", 2), earlier) == pytest.approx(left)


def test_the_large_test_that_starts_a_first_run_does_not_set_the_pace_of_the_small():
    assert estimate_seconds_left(90, ["a"], {"a": 9, "b": 1, "c": 1}, {}) == pytest.approx(20)
