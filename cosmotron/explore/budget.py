"""What a design may take: a count of multipliers and bytes, or a share of a device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from cosmotron.chiplets.machine import Description, read_description
from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.resources import CONSTRAINTS

_BYTES_A_MULTIPLIER = 1024
_LEAST_DEFAULT_BYTES = 256 * 1024


class Device(Description):
    part: str
    luts: PositiveInt
    dsps: PositiveInt
    ram_bytes: PositiveInt
    luts_a_lut6: PositiveFloat = 1
    """How many of the device's LUTs do the work of one with six inputs."""
    usable: float = Field(0.8, gt=0, le=1)
    """The share that a design may fill and still be routed."""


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


def read_device(device: str | Path) -> Device:
    """A file or, where there is none, the bundled device of this name."""
    bundled = {path.stem: path for path in sorted((CONSTRAINTS / "devices").glob("*.yaml"))}
    if Path(device).is_file():
        return read_description(Device, device)
    if str(device).lower() not in bundled:
        cause = f"no file or bundled device is called '{device}'"
        raise CosmotronError(cause, Position("--device"), suggest(str(device), bundled))
    return read_description(Device, bundled[str(device).lower()])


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
