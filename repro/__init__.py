"""Reproduce TensorFlow GPU memory failures, prove their remedies, and catch regressions."""

__version__ = "0.6.0"
