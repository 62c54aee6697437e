"""Stored runs. The names here are public, and docs/api.md describes them; the rest is private."""

from repro.results.records import Result, Run
from repro.results.store import load_runs

__all__ = ["Result", "Run", "load_runs"]
