"""A model of the FPGA resources that a network takes."""

from __future__ import annotations

from dataclasses import dataclass

from cosmotron.schedule.network import Network
from cosmotron.schedule.summary import multipliers


@dataclass(frozen=True)
class Resources:
    multipliers: int
    storage_bytes: int


def resources(network: Network) -> Resources:
    bits = sum(
        c.depth * c.stream.lanes * c.stream.tile.format.bits * len(network.places(c))
        for c in network.channels
    )
    return Resources(multipliers(network), bits // 8)
