"""Measured figures. `python -m benchmarks` runs them all; docs/benchmarks.md has the results."""
