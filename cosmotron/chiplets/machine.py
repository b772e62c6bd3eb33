"""The timing of links, memory and operators. The defaults are those of the generated RTL."""

from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from cosmotron.errors import CosmotronError, suggest
from cosmotron.lang.located_yaml import read_file

OperatorName = Literal[
    "matmul", "trsm", "potrf", "transpose", "reduce", "add", "sub", "mul", "div", "neg", "max",
    "min", "abs", "ceil", "sqrt", "exp2", "ldexp", "lt", "le", "eq", "ne", "where", "convert",
]  # fmt: skip


class Description(BaseModel):
    """What a small YAML file describes."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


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
    operator_cycles: dict[OperatorName, PositiveInt] = Field(default_factory=dict)
    """Cycles a tile, in place of the unit's own."""


DescriptionT = TypeVar("DescriptionT", bound=Description)


def read_description(kind: type[DescriptionT], path: str | Path) -> DescriptionT:
    root = read_file(Path(path))
    try:
        return kind.model_validate(root.plain())
    except ValidationError as error:
        first = error.errors()[0]
    keys = [str(key) for key in first["loc"] if key != "[key]"]
    position, name = root.at(*keys).position, ".".join(keys) or "the file"
    if first["type"] == "extra_forbidden":
        raise CosmotronError(f"unknown key '{name}'", position, suggest(name, kind.model_fields))
    cause = first["msg"] if keys else "it should hold keys with values"
    remedy = f"The keys are {', '.join(kind.model_fields)}."
    raise CosmotronError(f"{name}: {cause[0].lower()}{cause[1:]}", position, remedy)


def read_machine(path: str | Path) -> Machine:
    return read_description(Machine, path)
