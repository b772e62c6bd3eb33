"""The clock period of a routed kernel, in nanoseconds on an ECP5 of speed grade 6.

It is the longest of three kinds of path. `benchmarks/clock.py` measures each in routed designs,
whose PEs are few and narrow, so all beyond that is extrapolated.
"""

from __future__ import annotations

from typing import Any

import numpy as np

_CONTROL = 8.8
"""The DMA's paths, which every kernel has."""
_ROOMY_FILL, _A_FULL_DEVICE = 0.47, 5.3
"""Past this share of the LUTs they grow, by so much for a share of 1."""
_MULTIPLY, _MEASURED_WIDTH, _A_DOUBLED_FAN_OUT = 7.9, 16, 0.15
_HANDSHAKE, _A_DOUBLED_SWITCH = 5.0, 1.0


def period(width: Any, pes: Any, fill: Any) -> Any:
    """For `pes` PEs of `width` multipliers, in a share `fill` of the LUTs. Takes arrays too.

    Operands and their addresses fan out over a PE. A loader or the drain reaches all PEs through
    a switch that has no registers.
    """
    control = _CONTROL + _A_FULL_DEVICE * np.maximum(fill - _ROOMY_FILL, 0)
    fan_out = _MULTIPLY + _A_DOUBLED_FAN_OUT * np.log2(width / _MEASURED_WIDTH)
    switch = _HANDSHAKE + _A_DOUBLED_SWITCH * np.log2(pes)
    return np.maximum(control, np.maximum(fan_out, switch))
