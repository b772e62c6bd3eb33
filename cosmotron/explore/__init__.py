"""Judges mappings without building them."""

from cosmotron.explore.estimation import Estimate, estimate

__all__ = ["Estimate", "estimate"]
