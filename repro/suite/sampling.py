"""Decide a test's verdict on all of its runs. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

from repro.measuring.measurement import Measurement
from repro.results.expectation import Expectation
from repro.results.records import Verdict
from repro.suite.verdict import Judgement, judge_measurement

MAJORITY = 3
"""Growth is settled by the best of five runs."""


class JudgedRun(NamedTuple):
    measurement: Measurement
    expectation: Expectation
    judgement: Judgement
    log: bytes | None

    @property
    def only_grew(self) -> bool:
        """Its only fault is growth beyond the baseline."""
        is_sound = self.judgement.comparison == "grew" and not judge_measurement(*self[:2]).reasons
        return self.judgement.verdict == "failed" and is_sound


def decide_verdict(runs: Sequence[JudgedRun], max_attempts: int) -> JudgedRun | None:
    """Return the deciding run with the test's judgement, or None if another run is needed."""
    last, grown = runs[-1], [run for run in runs if run.only_grew]
    verdict = last.judgement.verdict
    if not grown:
        return None if verdict == "failed" and len(runs) < max_attempts else last
    passed_count = sum(run.judgement.verdict == "passed" for run in runs)
    summary = f"it grew in {len(grown)} of {len(runs)} runs"
    if verdict == "passed" or last.only_grew:
        if len(grown) >= MAJORITY:
            return _amend_judgement(last, "failed", *last.judgement.reasons, summary)
        if passed_count >= MAJORITY:
            return last._replace(judgement=last.judgement._replace(comparison="unconfirmed"))
        return None
    growth = (*grown[-1].judgement.reasons, summary)
    if verdict == "failed":
        return _amend_judgement(last, "failed", *last.judgement.reasons, *growth)
    # A rerun without an answer clears nothing.
    problems = [f"a rerun gave no answer: {reason}" for reason in last.judgement.reasons]
    if len(grown) >= passed_count:
        return _amend_judgement(grown[-1], "failed", *growth, *problems)
    return _amend_judgement(last, "error", *problems, *growth)


def _amend_judgement(run: JudgedRun, verdict: Verdict, *reasons: str) -> JudgedRun:
    judgement = run.judgement._replace(verdict=verdict, reasons=tuple(dict.fromkeys(reasons)))
    return run._replace(judgement=judgement)
