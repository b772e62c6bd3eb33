"""The timing of links, memory and operators, as a machine file gives it."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.inputs.description import Description, read_description
from cosmotron.inputs.yaml_reader import read_file
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.resources import MACHINES

_OPERATORS = ("matmul", "trsm", "potrf", "transpose", "reduce", *ELEMENTWISE, "convert")
_OperatorName = Literal[_OPERATORS]  # type: ignore[valid-type]

_REFERENCE = read_file(MACHINES / "reference.yaml").plain()
_MOST_CYCLES = 10**9
_MEMORY = "memory_"
_GIVEN_TOGETHER = (
    ("memory_banks", "memory_row_bytes", "memory_row_miss", "memory_row_cycle"),
    ("memory_refresh", "memory_refresh_interval"),
)


class Machine(Description):
    """The defaults are the generated RTL on the reference memory. Each port has such a memory."""

    link_latency: int = Field(default=0, ge=0, le=_MOST_CYCLES)
    """Cycles added to every channel that leaves a PE, a feeder or a loader."""
    link_bandwidth: float | None = Field(default=None, ge=0.001)
    """Bytes a cycle on each such channel. By default a beat a cycle, however wide."""
    memory_latency: int = Field(default=_REFERENCE["memory_latency"], ge=1, le=_MOST_CYCLES)
    memory_bandwidth: float = Field(default=_REFERENCE["memory_bandwidth"], ge=0.001)
    """Bytes a cycle for reads, and as many for writes."""
    memory_requests: int = Field(default=_REFERENCE["memory_requests"], ge=1, le=10**9)
    """Bursts that may be outstanding in each direction."""
    memory_turnaround: int | None = Field(default=None, ge=0, le=_MOST_CYCLES)
    """With it, reads and writes share the bandwidth, and a change of direction takes this long."""
    memory_banks: int = Field(default=0, ge=0, le=4096)
    """Successive rows lie in successive banks, and a bank has one row open."""
    memory_row_bytes: int = Field(default=1024, ge=128, le=1 << 30, multiple_of=128)
    memory_row_miss: int = Field(default=0, ge=0, le=_MOST_CYCLES)
    """Cycles to open a row."""
    memory_row_cycle: int = Field(default=0, ge=0, le=_MOST_CYCLES)
    """The least time from one opening of a row to the next in the same bank."""
    memory_refresh: int = Field(default=0, ge=0, le=_MOST_CYCLES)
    """Cycles at the end of each interval in which memory starts nothing."""
    memory_refresh_interval: int = Field(default=1, ge=1, le=_MOST_CYCLES)
    operator_cycles: dict[_OperatorName, PositiveInt] = Field(default_factory=dict)
    """Cycles a tile, in place of the unit's own."""

    @property
    def is_dram(self) -> bool:
        """Whether a burst's time depends on more than its length."""
        return bool(self.memory_banks or self.memory_refresh) or self.memory_turnaround is not None

    @property
    def sustained_bandwidth(self) -> float:
        """The bytes a cycle that refresh leaves."""
        return self.memory_bandwidth * (1 - self.memory_refresh / self.memory_refresh_interval)

    @property
    def memory(self) -> dict[str, float]:
        """The memory's keys that have a value, without their prefix."""
        keys = self.model_dump(exclude_none=True).items()
        return {key.removeprefix(_MEMORY): value for key, value in keys if key.startswith(_MEMORY)}


REFERENCE = Machine()
FAR = read_description(Machine, MACHINES / "far.yaml")
"""Loaders keep the array's pace on this memory, and can give a beat a cycle on the reference."""


def read_machine(
    name: str | Path | None, in_rtl: bool = False, position: Position | None = None
) -> Machine:
    """Reads a file or, where there is none, the bundled machine of this name.

    With `in_rtl` it refuses a machine that differs from the generated RTL in more than its memory.
    """
    if name is None:
        return REFERENCE
    path = _machine_file(name, position or Position("--machine"))
    machine = read_description(Machine, path)

    def refuse(key: str, cause: str, remedy: str) -> CosmotronError:
        return CosmotronError(f"{key} {cause}", read_file(path).at(key).position, remedy)

    for group in _GIVEN_TOGETHER:
        given = [key for key in group if key in machine.model_fields_set]
        if given and (absent := [key for key in group if key not in given]):
            raise refuse(given[0], f"needs {absent[0]}", f"Give all of {', '.join(group)}.")
    if machine.memory_refresh >= machine.memory_refresh_interval:
        cause = "leaves no time for anything else"
        raise refuse("memory_refresh", cause, "Make it less than memory_refresh_interval.")
    for key in machine.model_dump(exclude_defaults=True) if in_rtl else ():
        if not key.startswith(_MEMORY):
            remedy = "Only the memory can change there. Leave the key out, or simulate on chiplets."
            raise refuse(key, "cannot be followed in RTL", remedy)
    return machine


def _machine_file(name: str | Path, position: Position) -> Path:
    """A file is looked for beside the one that names it, at `position`, and then in this folder."""
    for path in (Path(position.file).parent / name, Path(name)):
        if path.exists() and not path.is_dir():
            return path
    bundled = {path.stem: path for path in sorted(MACHINES.glob("*.yaml"))}
    if str(name).lower() not in bundled:
        cause = f"no file or bundled machine is called '{name}'"
        raise CosmotronError(cause, position, suggest(str(name), bundled))
    return bundled[str(name).lower()]
