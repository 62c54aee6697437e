"""What a run knows and its log does not."""

import io

import pytest

from repro.logs import Diagnosis
from repro.logs.reader import diagnose_stream
from repro.measuring.evidence import ProbeReport
from repro.measuring.reconciliation import filter_diagnosis

ENDED_WELL = ProbeReport(complete=True)


@pytest.mark.parametrize(
    "printed",
    [
        "error: out of memory",
        "RESOURCE_EXHAUSTED: an example",
        "OSError: Cannot allocate memory",
        "Ran out of memory in memory space hbm. Used 2.00G of 1.00G hbm.",
    ],
)
def test_words_alone_fail_only_a_run_that_ended_badly(printed):
    logged = diagnose_stream(io.BytesIO(f"{printed}\n".encode()))
    assert filter_diagnosis(logged, ENDED_WELL, capped=True).cause == "none"
    assert filter_diagnosis(
        logged, ProbeReport(complete=True, error="RuntimeError"), capped=True
    ).fatal


def test_a_refused_tensor_stays_a_failure_though_it_was_caught():
    logged = diagnose_stream(io.BytesIO(b"OOM when allocating tensor with shape[9,9]\n"))
    assert filter_diagnosis(logged, ENDED_WELL, capped=True).fatal


def test_a_pool_that_the_cap_made_tiny_is_no_sign_of_a_shared_card():
    logged = Diagnosis(cause="oversized", fatal=True, hints=("tiny_pool",))
    assert filter_diagnosis(logged, ENDED_WELL, capped=True).hints == ()
    assert filter_diagnosis(logged, ENDED_WELL, capped=False) == logged
