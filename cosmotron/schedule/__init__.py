"""`System` and mapping to `Network`."""

from cosmotron.schedule.build import build_network

__all__ = ["build_network"]
