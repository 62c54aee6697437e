import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.child.scenarios import HEALTHY, HIGH, LOW
from repro.child.sim.synthetic_values import generate_array

scenarios = st.sampled_from([HEALTHY, *HIGH, *LOW])
shapes = st.lists(st.integers(0, 6), max_size=3)
ticks = st.integers(0, 10**5)


@given(scenarios, ticks, shapes, st.sampled_from("? u1 i1 i4 i8 f2 f4 f8 c8".split()))  # noqa: SIM905
def test_a_value_keeps_its_shape_and_type_and_is_finite(scenario, tick, shape, dtype):
    like = np.zeros(shape, dtype)
    made = generate_array(scenario, tick, like)
    assert (made.shape, made.dtype) == (like.shape, like.dtype)
    assert np.isfinite(made).all()


@given(scenarios, ticks, st.integers(0, 9), st.integers(0, 60_000))
def test_an_index_stays_within_its_span(scenario, tick, least, more):
    made = generate_array(scenario, tick, np.zeros(50, "int64"), (least, least + more))
    assert least <= made.min() <= made.max() <= least + more


@pytest.mark.parametrize(("scenario", "sign"), [(HEALTHY, -1), (HIGH[0], 1), (LOW[0], -1)])
def test_a_single_number_never_stalls(scenario, sign):
    seen = [generate_array(scenario, tick, np.float32(0)) for tick in range(2000)]
    assert (np.sign(np.diff(seen)) == sign).all()


def test_healthy_tokens_vary_masks_are_mixed_and_rows_are_probabilities():
    tokens = {int(generate_array(HEALTHY, tick, np.int32(0))) for tick in range(50)}
    assert len(tokens) > 3 and min(tokens) > 3
    assert generate_array(HEALTHY, 0, np.zeros(1000, bool)).mean() == pytest.approx(0.5, abs=0.01)
    assert generate_array(HEALTHY, 0, np.zeros((3, 99), "f4")).sum(1) == pytest.approx(1)
