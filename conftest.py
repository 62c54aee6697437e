"""In this repository `pytest cases --device sim` works: the plugin's options need no prefix."""

from repro.options import add_options

collect_ignore_glob = ["tests/results/release-*"]  # Files as earlier releases stored them.


def pytest_addoption(parser):
    add_options(parser.getgroup("repro").addoption, "--")
