"""What the public functions return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from cosmotron.chiplets import Simulation
    from cosmotron.formats.mx import Quantized


@dataclass(frozen=True)
class Setting:
    """The value of a mapping key, and where it came from."""

    value: Any
    origin: str


@dataclass(frozen=True)
class LayerResult:
    """One layer of a model. A figure that the target does not have is None."""

    name: str
    kernel: str
    """If its commands run several kernels, their names with + between."""
    nodes: tuple[str, ...]
    macs: int
    cycles: int | None = None
    utilization: float | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None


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
    layers: tuple[LayerResult, ...] = ()
    """Those of a model, with estimated figures."""
    host_nodes: tuple[str, ...] = ()
    vector_lanes: int = 0


@dataclass(frozen=True)
class GenerateResult:
    directory: Path
    report: Mapping[str, Any]
    """The content of report.json."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class CommandResult:
    """One command of a list. Its figures run from the end of the command before."""

    kernel: str
    macs: int
    cycles: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    first_product: int | None = None
    last_write: int | None = None
    """On `rtl`, the cycles of these two events, counted from the start of the list."""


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
    bytes_sent: int | None = None
    """Between ranks, on `mpi`, where `pes` counts the ranks."""
    quantized: Mapping[str, Quantized] = field(default_factory=dict)
    """The elements and scales of each output in an MX format. `outputs` has their values."""
    simulation: Simulation | None = None
    """Each firing, each PE's time and the traffic on each link, from `chiplets`."""
    read_bursts: int | None = None
    write_bursts: int | None = None
    """The requests on all memory ports, on `rtl` and `hls`."""
    modelled: bool = False
    """Whether the cycles and the traffic come from a model of time, as on `hls` and `chiplets`."""
    commands: tuple[CommandResult, ...] = ()
    """Those of a command list."""
    layers: tuple[LayerResult, ...] = ()
    launches: int = 1
    """How often the host started the accelerator."""
    host_nodes: tuple[str, ...] = ()
    """The nodes of a model that the host evaluates at each run."""
    vector_lanes: int | None = None
    vector_operations: int | None = None
    """Without multipliers: the lanes of all vector units, and the valid elements that they took."""

    @property
    def vector_utilization(self) -> float | None:
        if not (self.cycles and self.vector_lanes) or self.vector_operations is None:
            return None
        return self.vector_operations / (self.cycles * self.vector_lanes)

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
    warnings: tuple[str, ...] = ()
    reference: str = "float64"
    """What the errors are measured against."""
    departing_layer: str | None = None
    """Of a model that fails, the first layer that is wrong."""

    @property
    def passed(self) -> bool:
        return all(case.failure is None for case in self.cases)


@dataclass(frozen=True)
class Area:
    luts: int = 0
    """The sum of the next three."""
    logic_luts: int = 0
    shift_register_luts: int = 0
    ram_luts: int = 0
    flip_flops: int = 0
    dsps: int = 0
    block_rams: int = 0
    """Of 18 Kbit. One of 36 Kbit counts as two."""
    ultra_rams: int = 0
    cell_area: float = 0
    """On `asic`, in the library's unit. It leaves out the RAMs that are counted next."""
    ram_bits: int = 0
    """On `asic`, in the RAMs that are left to macros."""


@dataclass(frozen=True)
class Part:
    """All copies of one kind of module at one place in the hierarchy, with what they contain."""

    path: str
    copies: int
    area: Area


@dataclass(frozen=True)
class PathStep:
    signal: str
    ns: float
    """The time from the clock edge until the signal settles."""


@dataclass(frozen=True)
class BuildResult:
    bitstream: Path | None
    """None if the clock was missed. Nothing is written then."""
    design: Path | None
    """The generated folder that the bitstream holds, for `run` on the board."""
    part: str
    clock_mhz: float
    fmax_mhz: float
    critical_path: tuple[PathStep, ...]
    area: Area
    """Of the whole SoC."""
    multipliers: int
    tools: Mapping[str, str]
    logs: tuple[Path, ...]
    warnings: tuple[str, ...] = ()

    @property
    def meets_clock(self) -> bool:
        return self.fmax_mhz >= self.clock_mhz


@dataclass(frozen=True)
class SynthesisResult:
    target: str
    part: str
    capacity: Mapping[str, int]
    """How much the device has of each resource, keyed by the fields of `Area`."""
    parts: tuple[Part, ...]
    """The first is the whole design."""
    primitives: Mapping[str, int]
    clock_mhz: float
    """The rate that was asked for."""
    tools: Mapping[str, str]
    logs: tuple[Path, ...]
    """The tools' logs and timing reports, in the cache."""
    multipliers: int = 0
    fmax_mhz: float | None = None
    """None unless the design was placed and routed or, on `asic`, timed."""
    critical_path: tuple[PathStep, ...] = ()
    warnings: tuple[str, ...] = ()
    abc_script: str | None = None
    """What mapped the logic, on `asic`."""

    @property
    def longest_path_ns(self) -> float | None:
        return self.critical_path[-1].ns if self.critical_path else None

    @property
    def area(self) -> Area:
        return self.parts[0].area

    @property
    def luts(self) -> int:
        return self.area.luts

    @property
    def excess(self) -> dict[str, int]:
        """How many more than the device has, for each resource that runs out."""
        over = {name: getattr(self.area, name) - most for name, most in self.capacity.items()}
        return {name: count for name, count in over.items() if count > 0}

    @property
    def fits(self) -> bool:
        return not self.excess

    @property
    def gflops(self) -> float | None:
        """The peak: two operations a cycle from every multiplier, at `fmax_mhz`."""
        return None if self.fmax_mhz is None else 2 * self.multipliers * self.fmax_mhz / 1000


@dataclass(frozen=True)
class ViewResult:
    html: str
    svg: str
    notes: tuple[str, ...]
    """Where the page shows a smaller array or problem than the spec's."""
    warnings: tuple[str, ...]
