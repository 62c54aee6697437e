"""One answer from a script's runs with different synthetic values."""

from pathlib import Path

import pytest

from repro.child.scenarios import HEALTHY, HIGH, LOW
from repro.measuring.measurement import Measurement
from repro.measuring.scenario_aggregation import ScenarioResult, aggregate_scenarios
from repro.sizes import GIB, MIB


def create_attempt(scenario, need_mib=100, **fields):
    fitting = {"outcome": "fits", "needed_bytes": need_mib * MIB, "peak_bytes": need_mib * MIB}
    known = {"device": "sim", "pool_bytes": GIB, "values_read": 1}
    return ScenarioResult(scenario, Measurement(**known | fitting | fields), Path())


@pytest.mark.parametrize("need_mib", [101, 120, 300])
def test_the_answer_has_the_largest_of_each_figure(need_mib):
    others = [create_attempt(HIGH[0], need_mib), create_attempt(LOW[0], leak_bytes_per_step=256)]
    answer, _ = aggregate_scenarios(create_attempt(HEALTHY), others)
    assert (answer.outcome, answer.leak_bytes_per_step) == ("fits", 256)
    assert answer.needed_bytes == answer.peak_bytes == need_mib * MIB


def test_rejected_values_are_not_said_to_have_been_tried():
    rejected = {"outcome": "crashed", "failure": "exit"}
    others = [create_attempt(ladder[-1], **rejected) for ladder in (HIGH, LOW)]
    (estimate,) = aggregate_scenarios(create_attempt(HEALTHY), others)[0].estimates
    assert estimate.endswith(
        "only healthy ones were tried; the script stops itself on high and low ones"
    )
