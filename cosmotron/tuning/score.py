"""What the search makes least: the time at the clock rate that a mapping allows, and its area."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from cosmotron.ir.network import Network
from cosmotron.performance.clock import clock_period, period
from cosmotron.plan.devices import Device

_AREA_WEIGHT = 0.1
"""A tenth more area has to save 1% of the time."""
_LUTS_A_BLOCK_RAM, _BYTES_A_LUT = 24, 256
"""Bytes count too, since a half-empty block RAM would otherwise be filled for nothing."""
_MODEST_WIDTH, _WIDTH_WEIGHT = 128, 0.018
"""A preference for arrays: each doubling of a PE past this width has to save 1.25%."""
_A_MISSED_CLOCK = 2
"""Such a design fails its constraints, so it has to be this much faster at a clock of its own."""
_MARGIN_FOR_SEEDS = 0.88
"""A period shorter than this share of the clock's gains nothing."""


class Area(Protocol):
    """Numbers, or arrays with an entry for each candidate."""

    @property
    def luts(self) -> Any: ...
    @property
    def block_rams(self) -> Any: ...
    @property
    def storage_bytes(self) -> Any: ...


class Rest(NamedTuple):
    """The other kernels of a job, whose time and area add to those of the one being mapped."""

    cycles: float = 0
    size: float = 0
    period: float = 0
    area_weight: float = _AREA_WEIGHT
    size_a_pe: float = 0
    """What they add for each pool of multipliers that they have to follow."""


def size(area: Area) -> Any:
    """In LUTs."""
    return area.luts + _LUTS_A_BLOCK_RAM * area.block_rams + area.storage_bytes / _BYTES_A_LUT


def widest(network: Network) -> int:
    """The multipliers of a PE's widest product or pool, or without one its lanes."""
    lanes = network.system.mapping.lanes
    return max((pool.dots.multipliers for pool in network.pools), default=lanes)


def score(cycles: Any, area: Area, width: Any, pes: Any, device: Device, rest: Rest) -> Any:
    clock = np.maximum(period(width, pes, area, device), rest.period)
    if allowed := clock_period(device):
        met = np.maximum(clock, allowed * _MARGIN_FOR_SEEDS)
        clock = np.where(clock > allowed, clock * _A_MISSED_CLOCK, met)
    preference = np.maximum(width / _MODEST_WIDTH, 1) ** _WIDTH_WEIGHT
    whole = size(area) + rest.size + pes * rest.size_a_pe
    return (cycles + rest.cycles) * clock * whole**rest.area_weight * preference
