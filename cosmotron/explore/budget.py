"""What a design may take: a count of multipliers and bytes, or a share of a device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from cosmotron.devices import read_device
from cosmotron.errors import CosmotronError, Position

_BYTES_A_MULTIPLIER = 1024
_LEAST_DEFAULT_BYTES = 256 * 1024


@dataclass(frozen=True)
class Budget:
    multipliers: float = math.inf
    storage_bytes: float = math.inf
    luts: float = math.inf
    dsps: float = math.inf

    def __str__(self) -> str:
        names = {"storage_bytes": "bytes on chip", "luts": "LUTs", "dsps": "DSP blocks"}
        limits = ((name, most) for name, most in vars(self).items() if math.isfinite(most))
        return ", ".join(f"{int(most):,} {names.get(name, name)}" for name, most in limits)


def budget_of(device: str | Path | None, multipliers: int | None, on_chip: int | None) -> Budget:
    for option, value in (("--multipliers", multipliers), ("--on-chip-bytes", on_chip)):
        if value is not None and value < 1:
            raise CosmotronError(f"{value} leaves no room", Position(option), "Give 1 or more.")
    if device is not None:
        found = read_device(device)
        return Budget(
            multipliers=multipliers or math.inf,
            storage_bytes=min(on_chip or math.inf, found.ram_bytes * found.usable),
            luts=found.luts * found.usable / found.luts_a_lut6,
            dsps=found.dsps * found.usable,
        )
    if multipliers is None:
        raise CosmotronError("There is no budget.", remedy="Give --device or --multipliers.")
    usual = max(_BYTES_A_MULTIPLIER * multipliers, _LEAST_DEFAULT_BYTES)
    return Budget(multipliers, on_chip or usual)
