"""What the public functions return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosmotron.errors import CosmotronError

if TYPE_CHECKING:
    import numpy as np

    from cosmotron.chiplets import Simulation
    from cosmotron.formats.mx import Quantized


class SimulationError(CosmotronError):
    """A design that hung, crashed or ended with an error status. The command line exits with 1."""


@dataclass(frozen=True)
class Setting:
    """The value of a mapping key, and where it came from."""

    value: Any
    origin: str


@dataclass(frozen=True)
class CheckResult:
    name: str
    description: str
    """What stays, what moves, and each PE's program."""
    mapping: Mapping[str, Setting]
    sizes: Mapping[str, Mapping[str, Any]]
    pes: int
    multipliers: int
    macs: int | None
    """None where the problem is too large to count in a moment."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class GenerateResult:
    directory: Path
    report: Mapping[str, Any]
    """The content of report.json."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class RunResult:
    """The outputs of a run. A figure that the target does not have is None."""

    outputs: Mapping[str, np.ndarray]
    target: str
    sizes: Mapping[str, int]
    macs: int
    warnings: tuple[str, ...]
    cycles: int | None = None
    multipliers: int | None = None
    pes: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    """The traffic to memory, in whole 64-byte lines."""
    quantized: Mapping[str, Quantized] = field(default_factory=dict)
    """The elements and scales of each output in an MX format. `outputs` has their values."""
    simulation: Simulation | None = None
    """Each firing, each PE's time and the traffic on each link, from `chiplets`."""

    @property
    def utilization(self) -> float | None:
        if not self.cycles or not self.multipliers:
            return None
        return self.macs / (self.cycles * self.multipliers)


@dataclass(frozen=True)
class CaseResult:
    """One run of the cocotb bench."""

    name: str
    sizes: Mapping[str, int]
    failure: str | None
    cycles: int | None = None
    error: float | None = None
    """The worst output's relative Frobenius norm against float64."""


@dataclass(frozen=True)
class VerifyResult:
    name: str
    seed: int
    tolerance: float
    cases: tuple[CaseResult, ...]
    junit: Path | None
    waves: Path | None

    @property
    def passed(self) -> bool:
        return all(case.failure is None for case in self.cases)


@dataclass(frozen=True)
class ViewResult:
    html: str
    svg: str
    notes: tuple[str, ...]
    """Where the page shows a smaller array or problem than the spec's."""
    warnings: tuple[str, ...]
