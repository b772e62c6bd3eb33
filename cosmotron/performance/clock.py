"""The clock period of a routed kernel, in nanoseconds on an ECP5 of speed grade 6.

It is the longest of three kinds of path. `benchmarks/clock.py` measures each in routed designs,
whose PEs are few and narrow, so all beyond that is extrapolated.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cosmotron.plan.devices import Device

_MEASURED_FAMILY = "ecp5"
_CONTROL = 8.8
"""The DMA's paths, which every kernel has."""
_ROOMY_FILL, _A_FULL_DEVICE = 0.47, 21
"""Past this share of any resource nextpnr pulls PEs apart, and handshakes cross the die. They then
grow by so much for a share of 1."""
_WIDEST_ROUTED, _CONGESTION = 32, 10
"""A wider PE stalls nextpnr's router, which counts as a long path."""
_MULTIPLY, _MEASURED_WIDTH, _A_DOUBLED_FAN_OUT = 7.9, 16, 0.15
_HANDSHAKE, _A_DOUBLED_SWITCH = 5.0, 1.0


def period(width: Any, pes: Any, area: Any, device: Device) -> Any:
    """For `pes` PEs of `width` multipliers, and a whole `area`. Takes arrays too.

    Operands and their addresses fan out over a PE. A loader or the drain reaches all PEs through
    a switch that has no registers.
    """
    control = _CONTROL
    if device.family == _MEASURED_FAMILY:
        control += _A_FULL_DEVICE * np.maximum(fill(area, device) - _ROOMY_FILL, 0)
        control += _CONGESTION * (width > _WIDEST_ROUTED)
    fan_out = _MULTIPLY + _A_DOUBLED_FAN_OUT * np.log2(width / _MEASURED_WIDTH)
    switch = _HANDSHAKE + _A_DOUBLED_SWITCH * np.log2(pes)
    return np.maximum(control, np.maximum(fan_out, switch))


def fill(area: Any, device: Device) -> Any:
    """The largest share of the LUTs, the DSPs or the block RAMs."""
    blocks = np.maximum(area.dsps / device.dsps, area.block_rams / max(device.block_ram_count, 1))
    return np.maximum(area.luts / device.luts, blocks)


def clock_period(device: Device) -> float | None:
    """What the device's clock allows. On another family a period only compares mappings."""
    return 1000 / device.clock if device.family == _MEASURED_FAMILY else None
