"""Run one marked test, as the program that is measured: `FILE TEST [PYTEST'S OPTIONS]`."""

import sys
from collections.abc import Generator
from typing import Any

import pytest


class SkippedTestError(Exception):
    """The probe knows it by its attribute, since any exception may have this name."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.repro_skip_reason = reason or "the test skipped itself"


class _OneTest:
    __name__ = "repro-one-test"  # By this name, the plugin knows not to measure it again.

    def __init__(self, test: str) -> None:
        self.test = test
        self.errors: list[BaseException] = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Chosen here, since a command line cannot name every parameter."""
        items[:] = [item for item in items if item.nodeid.partition("::")[2] == self.test]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo and not report.passed:
            error = call.excinfo.value
            self.errors.append(SkippedTestError(str(error)) if report.skipped else error)
        return report


if __name__ == "__main__":
    file, test, *options = sys.argv[1:]
    # Of the project's own options, those that would choose, share out or record tests are undone.
    alone = ["-m=", "-k=", "-n0", "-s", "-q", "--runxfail", "-p", "no:cacheprovider"]
    status = pytest.main([file, *options, *alone], plugins=[plugin := _OneTest(test)])
    if plugin.errors:
        raise min(plugin.errors, key=lambda error: isinstance(error, SkippedTestError))
    sys.exit(int(status))
