"""Searches that take many measurements: over TensorFlow's releases, and over a value."""
