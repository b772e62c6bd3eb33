"""What the search makes least: the time at the clock rate that a mapping allows, and its area."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from cosmotron.performance.clock import period
from cosmotron.plan.devices import Device

_AREA_WEIGHT = 0.1
"""A tenth more area has to save 1% of the time."""
_LUTS_A_BLOCK_RAM, _BYTES_A_LUT = 24, 256
"""Bytes count too, since a half-empty block RAM would otherwise be filled for nothing."""
_MODEST_WIDTH, _WIDTH_WEIGHT = 128, 0.018
"""A preference for arrays: each doubling of a PE past this width has to save 1.25%."""


class Area(Protocol):
    """Numbers, or arrays with an entry for each candidate."""

    @property
    def luts(self) -> Any: ...
    @property
    def block_rams(self) -> Any: ...
    @property
    def storage_bytes(self) -> Any: ...


def size(area: Area) -> Any:
    """In LUTs."""
    return area.luts + _LUTS_A_BLOCK_RAM * area.block_rams + area.storage_bytes / _BYTES_A_LUT


def score(cycles: Any, area: Area, width: Any, pes: Any, device: Device) -> Any:
    """`width` is the multipliers of a PE's widest product or pool."""
    time = cycles * period(width, pes, area.luts / device.luts)
    return time * size(area) ** _AREA_WEIGHT * np.maximum(width / _MODEST_WIDTH, 1) ** _WIDTH_WEIGHT
