"""Computes what a system means, in numpy, whatever its mapping."""

from cosmotron.evaluate.values import model, reference

__all__ = ["model", "reference"]
