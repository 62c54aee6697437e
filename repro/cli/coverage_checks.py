"""The skips that a nightly must not pass over. Pure functions."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from repro.results import Result, Run


def find_new_skips(results: Sequence[Result], newest_first: Iterable[Run]) -> Iterator[Result]:
    """As errors, the skips of tests that last ran on the same device.

    An earlier error says nothing either way, so a new skip stays one until it is accepted.
    """
    unsettled = {
        (result.name, result.device): result for result in results if result.verdict == "skipped"
    }
    for run in newest_first if unsettled else ():
        for before in run.results if run.kind == "suite" else ():
            if before.verdict == "error":
                continue
            skip = unsettled.pop((before.name, before.device), None)
            if skip and before.verdict != "skipped":
                yield _convert_to_error(
                    skip,
                    f"it newly skips on {skip.device}, where it ran in {run.id};"
                    " if that is meant, run the nightly once with --accept-skips",
                )
        if not unsettled:
            return


def find_unrun_tests(results: Sequence[Result]) -> Iterator[Result]:
    """As errors, the skips of tests that every device skipped, and of a card that ran nothing."""
    tried = [result for result in results if result.verdict != "skipped"]
    names, card_ran = (
        {result.name for result in tried},
        any(result.device == "gpu" for result in tried),
    )
    for skip in (result for result in results if result.verdict == "skipped"):
        if skip.name not in names:
            yield _convert_to_error(skip, "it ran on neither gpu nor sim")
        elif skip.device == "gpu" and not card_ran:
            yield _convert_to_error(skip, "no test at all ran on the card")


def _convert_to_error(skip: Result, why: str) -> Result:
    return replace(skip, verdict="error", reasons=(why, *skip.reasons))
