"""The timing of links, memory and operators. The defaults are those of the generated RTL."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from cosmotron.inputs.description import Description, read_description
from cosmotron.ops.elementwise import ELEMENTWISE

_OPERATORS = ("matmul", "trsm", "potrf", "transpose", "reduce", *ELEMENTWISE, "convert")
_OperatorName = Literal[_OPERATORS]  # type: ignore[valid-type]


class Machine(Description):
    link_latency: int = Field(default=0, ge=0, le=10**9)
    """Cycles added to every channel that leaves a PE, a feeder or a loader."""
    link_bandwidth: float | None = Field(default=None, ge=0.001)
    """Bytes a cycle on each such channel. By default a beat a cycle, however wide."""
    memory_latency: int = Field(default=64, ge=1, le=10**9)
    memory_bandwidth: float = Field(default=64, ge=0.001)
    """Bytes a cycle for reads, and as many for writes."""
    memory_requests: PositiveInt = 32
    """Reads that may be outstanding."""
    operator_cycles: dict[_OperatorName, PositiveInt] = Field(default_factory=dict)
    """Cycles a tile, in place of the unit's own."""


def read_machine(path: str | Path) -> Machine:
    return read_description(Machine, path)
