"""The pytest plugin: each `case.toml` becomes parametrized tests, and marked tests are measured.

pytest loads this module in every run, so it imports nothing more until it meets one of these.
"""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from repro.options import add_options


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("repro", "TensorFlow memory cases")
    add_options(group.addoption, "--repro-")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpu_memory(cap, peak=None, required=None, need=None): run the test in a process of its "
        "own, under this limit of GPU memory",
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    """Replace marked tests before `-m` selects, and again for the marks that other hooks add."""
    _replace_marked_items(items)
    yield
    _replace_marked_items(items)
    if session := config.pluginmanager.get_plugin("repro-session"):
        session.select_shard(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    yield
    if _find_unmeasured_mark(item):
        pytest.fail("gpu_memory was added after collection, so nothing was measured", pytrace=False)


def _replace_marked_items(items: list[pytest.Item]) -> None:
    for index, item in enumerate(items):
        if mark := _find_unmeasured_mark(item):
            from repro.plugin.marks import create_measured_item

            items[index] = create_measured_item(item, mark)


def _find_unmeasured_mark(item: pytest.Item) -> pytest.Mark | None:
    is_measured = hasattr(item, "trial") or item.config.pluginmanager.has_plugin("repro-one-test")
    return None if is_measured else item.get_closest_marker("gpu_memory")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Under xdist, the controller learns of marked tests from the first one's report."""
    if (plan := vars(report).get("repro_marked")) and (node := getattr(report, "node", None)):
        from repro.plugin.session import get_session

        get_session(node.config).register_marked_tests(plan, report)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name != "case.toml":
        return None
    # Another tool's file of the same name is none of our business, unless it was asked for.
    ours = b"variant" in file_path.read_bytes().replace(b"\0", b"")
    if not ours and not parent.session.isinitpath(file_path):
        return None
    from repro.plugin.items import CaseFile

    return CaseFile.from_parent(parent, path=file_path)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Resolve `--repro-tf latest` once, so that every worker tests the same release."""
    if node.config.option.repro_tf:
        from repro.plugin.session import get_session

        get_session(node.config).configure_worker(node)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: Sequence[str]) -> None:
    """Under xdist the controller collects nothing, and learns of cases only here."""
    if any("case.toml::" in each for each in ids):
        from repro.plugin.session import get_session

        get_session(node.config).begin(ids)
