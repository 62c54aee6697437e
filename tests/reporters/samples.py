from msgspec.structs import replace

from repro.measuring.measurement import Setup
from repro.results import Result
from repro.results.expectation import Budget, Expectation
from repro.results.records import Baseline
from repro.sizes import MIB
from repro.suite.verdict import judge_measurement

SETUP = Setup(card="T4", driver="570.1", python="3.11.7", packages={"keras": "3.1.0"})
FITS = Expectation(outcome=("fits",), budget=Budget.of("150 MiB", 150 * MIB))
OOM = Expectation(outcome=("oom",))


def result(mib=100, **changes):
    """A remedy with a baseline of 100 MiB, judged as a run would judge it."""
    made = Result(
        case="batch",
        variant="smaller",
        role="remedy",
        environment="current",
        device="gpu",
        tensorflow="2.20.0",
        outcome="fits",
        cap_bytes=512 * MIB,
        peak_bytes=mib * MIB,
        setup=SETUP,
        expectation=FITS,
        baseline=Baseline(peak_bytes=100 * MIB, tensorflow="2.20.0"),
        workload_hash="aaaa",
        address="my cases/batch",
        rerun="repro run 'my cases/batch:smaller' --tf current --device gpu",
        verdict="passed",
    )
    made = replace(made, **changes)
    return replace(
        made, **judge_measurement(made, made.expectation, made.baseline)._asdict() | changes
    )
