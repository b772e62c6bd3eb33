"""What a design may take: a count of multipliers and bytes, or a share of a device."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cosmotron.errors import CosmotronError, Position
from cosmotron.plan.devices import device_reference, read_device
from cosmotron.tuning.score import Rest

_BYTES_PER_MULTIPLIER = 1024
_LEAST_DEFAULT_BYTES = 256 * 1024

_UNITS = {
    "multipliers": "multipliers",
    "storage_bytes": "bytes on chip",
    "luts": "LUTs",
    "dsps": "DSP blocks",
    "block_rams": "block RAMs",
    "flip_flops": "flip-flops",
}


@dataclass(frozen=True)
class Budget:
    multipliers: float = math.inf
    storage_bytes: float = math.inf
    luts: float = math.inf
    dsps: float = math.inf
    block_rams: float = math.inf
    flip_flops: float = math.inf
    device: str | None = None
    """As a mapping file in any folder names it."""
    rest: Rest = field(default_factory=Rest)

    @property
    def limits(self) -> dict[str, int]:
        """The most of each resource that is limited."""
        limits = {name: getattr(self, name) for name in _UNITS}
        return {name: int(most) for name, most in limits.items() if math.isfinite(most)}

    def share(self, logic: float, storage: float) -> Budget:
        return replace(
            self,
            multipliers=self.multipliers * logic,
            storage_bytes=self.storage_bytes * storage,
            luts=self.luts * logic,
            dsps=self.dsps * logic,
        )

    def load(self, used: Mapping[str, int]) -> float:
        """The largest share of a limit that is used. A design fits up to 1."""
        return max((used[name] + 1) / (most + 1) for name, most in self.limits.items())

    def excess(self, used: Mapping[str, int]) -> str:
        return "; ".join(
            f"{used[name]:,} {_UNITS[name]}, {used[name] - most:,} too many"
            for name, most in self.limits.items()
            if used[name] > most
        )

    def __str__(self) -> str:
        return ", ".join(f"{most:,} {_UNITS[name]}" for name, most in self.limits.items())


def budget_of(device: str | Path | None, multipliers: int | None, on_chip: int | None) -> Budget:
    for option, value in (("--multipliers", multipliers), ("--on-chip-bytes", on_chip)):
        if value is not None and value < 1:
            raise CosmotronError(f"{value} leaves no room", Position(option), "Give 1 or more.")
    if device is not None:
        found = read_device(device)
        return Budget(
            multipliers=multipliers or math.inf,
            storage_bytes=min(on_chip or math.inf, found.bytes_without_ultra_ram * found.usable),
            luts=found.luts * found.usable,
            dsps=found.dsps * found.usable,
            block_rams=found.block_ram_count * found.usable,
            flip_flops=(found.flip_flops or math.inf) * found.usable,
            device=device_reference(device),
        )
    if multipliers is None:
        raise CosmotronError("There is no budget.", remedy="Give --device or --multipliers.")
    usual = max(_BYTES_PER_MULTIPLIER * multipliers, _LEAST_DEFAULT_BYTES)
    return Budget(multipliers, on_chip or usual)
