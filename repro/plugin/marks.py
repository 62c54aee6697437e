"""A test with the mark `gpu_memory` gives way to one that measures it in a process of its own."""

from collections.abc import Iterator
from typing import Any

import pytest

from repro.errors import InvalidInputError
from repro.plugin.items import TrialItem
from repro.plugin.session import get_session
from repro.suite.marked import create_marked_case


class MarkedItem(TrialItem):
    def __init__(self, *, test: pytest.Item, **others: Any) -> None:
        super().__init__(**others)
        self._place = test.reportinfo()
        self.own_markers += test.own_markers
        self.keywords.update(test.keywords)
        self.obj = getattr(test, "obj", None)  # A skipif's condition may name its globals.

    def reportinfo(self) -> tuple[Any, int, str]:
        return self._place[0], self._place[1] or 0, self._place[2]


def create_measured_item(test: pytest.Item, mark: pytest.Mark) -> pytest.Item:
    config = test.config
    session = get_session(config)
    try:
        if mark.args:
            raise InvalidInputError('name its arguments, as in gpu_memory(cap="8 GiB")')
        directory = config.invocation_params.dir
        case = create_marked_case(
            mark.kwargs, test.path, test.nodeid, directory, list(_list_pytest_options(config))
        )
    except InvalidInputError as error:
        raise pytest.UsageError(f"{test.nodeid}: gpu_memory: {error}") from None
    session.marked[test.nodeid] = case.name, case.trials[0].variant, case.trials[0].environment
    assert test.parent
    return MarkedItem.from_parent(
        test.parent, name=test.name, nodeid=test.nodeid, test=test, case=case, trial=case.trials[0]
    )


def _list_pytest_options(config: pytest.Config) -> Iterator[str]:
    """The configuration, and what was given for the options that the project's conftest adds."""
    yield f"--rootdir={config.rootpath}"
    if config.inipath:
        yield f"--config-file={config.inipath}"
    yield from (f"--override-ini={each}" for each in config.option.override_ini or ())
    yield from (f"-p{plugin}" for plugin in config.option.plugins if "cacheprovider" not in plugin)
    yield f"--import-mode={config.option.importmode}"
    takes_a_value = {
        name: option.attrs().get("action", "store") in ("store", "append")
        for option in config._parser._anonymous.options
        for name in option.names()
    }
    words = iter(getattr(config, "workerinput", {}).get("mainargv", config.invocation_params.args))
    for word in words:
        if word.partition("=")[0] in takes_a_value:
            yield f"{word}={next(words, '')}" if takes_a_value.get(word) else word
