"""What a generated program declares: its tensors, its mapping and its equations.

An equation's `where`, `reads`, `writes` and `shape` are called with arrays, for many points at
once. Its body is called for one point.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class ProgramError(Exception):
    """Bad input: a cause, and a remedy."""


class Value:
    """The tile that a variable has at a point."""

    def __init__(self, name: str, *point: Any) -> None:
        self.name, self.point = name, point


class Tile:
    """One tile of a tensor, by its number along each axis."""

    def __init__(self, name: str, *index: Any) -> None:
        self.name, self.index = name, index


class Span(NamedTuple):
    """Elements along one axis. Unless it is to `fill`, the tensor's end cuts it short."""

    start: Any
    length: int
    fill: bool = False


class Window:
    """A part of a tensor that may straddle its tiles or pass its edge.

    Of the rows and of the columns that it spans, it keeps one in so many `steps`.
    """

    def __init__(self, name: str, *spans: Span, steps: tuple[int, int] = (1, 1)) -> None:
        self.name, self.spans, self.steps = name, spans, steps


class Shape(NamedTuple):
    rows: Any
    cols: Any


def least(*counts: Any) -> Any:
    return functools.reduce(np.minimum, counts)


@dataclass(frozen=True)
class Equation:
    """Defines a variable at the points that no earlier equation has, or writes an output."""

    text: str
    defines: str | None = None
    writes: Callable[..., Tile | Window] | None = None
    over: Sequence[str] = ()
    """The indices on which a write depends."""
    where: Callable[..., Any] = lambda *point: True
    reads: Callable[..., Sequence[Value | Tile | Window]] = lambda *point: ()
    shape: Callable[..., tuple[Any, Any]] | None = None
    """The result's rows and columns, from the point and the `Shape` of each read."""
    body: Callable[..., Any] | None = None
    """Takes the point, the reads and `out`, which it fills. None hands the only read on."""
    updates: int | None = None
    """The read whose memory may serve as `out`."""
    lower_reads: Collection[int] = ()
    """The reads of which only the lower triangle counts."""
    takes_lower: bool = False
    """The body adds to the read that it updates, and can be told to skip the upper triangle."""


@dataclass(frozen=True)
class Tensor:
    shape: Sequence[str]
    tile: Sequence[int]
    dealt: Sequence[int]
    """For each axis of the grid, the tensor's axis whose tiles are dealt out along it."""
    pad: float | None = None


@dataclass(frozen=True)
class Program:
    name: str
    dtype: type[np.floating]
    sizes: Mapping[str, int]
    """Defaults."""
    indices: Mapping[str, tuple[str, int]]
    """For each index, the size that it runs along and the elements of a tile."""
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    space: Sequence[str]
    grid: Sequence[int]
    time: Sequence[str]
    """The other indices, outermost first."""
    recurrences: Callable[[Problem], None]
    buffers: int = 2
    """A rank has the transfers of at least this many time steps under way."""
    broadcast: Collection[str] = ()
    """The tensors and variables whose tiles are broadcast. Others are shifted."""
    fixed: Collection[str] = ()
    derived: Mapping[str, Callable[[Mapping[str, int]], int]] = field(default_factory=dict)
    params: Mapping[str, float] = field(default_factory=dict)


class Problem:
    """A program with values for its sizes and parameters, and the equations that follow."""

    def __init__(
        self, program: Program, sizes: Mapping[str, int], params: Mapping[str, float]
    ) -> None:
        self.program = program
        self.sizes = _sizes(program, sizes)
        self.params = _params(program, params)
        self.extents = tuple(-(-self.sizes[s] // tile) for s, tile in program.indices.values())
        self.domain: Callable[..., Any] = lambda *point: True
        self.equations: list[Equation] = []
        program.recurrences(self)

    def copy(self, text: str, **fields: Any) -> None:
        """Declares an equation that only hands a tile on."""
        self.equations.append(Equation(text, **fields))

    def equation(self, text: str, **fields: Any) -> Callable[[Callable[..., Any]], None]:
        """Declares an equation, as a decorator of its body."""
        return lambda body: self.equations.append(Equation(text, body=body, **fields))


def _require_known(given: Collection[str], known: Collection[str], kind: str) -> None:
    for name in given:
        if name not in known:
            choices = ", ".join(known) or "none"
            raise ProgramError(f"There is no {kind} '{name}'. The program has: {choices}.")


def _sizes(program: Program, given: Mapping[str, int]) -> dict[str, int]:
    _require_known(given, program.sizes, "size")
    sizes = dict(program.sizes)
    for name, value in given.items():
        if not (value >= 1 and float(value).is_integer()):
            raise ProgramError(f"Size {name} is {value}. Give a whole number from 1 on.")
        sizes[name] = int(value)
    for name, formula in program.derived.items():
        sizes[name] = formula(sizes)
        if sizes[name] < 1 or sizes[name] != given.get(name, sizes[name]):
            wanted = given.get(name, "at least 1")
            raise ProgramError(
                f"Size {name} comes to {sizes[name]}, but must be {wanted}. "
                "Check the sizes from which it follows."
            )
    for name in program.fixed:
        if sizes[name] != program.sizes[name]:
            raise ProgramError(
                f"Size {name} is {sizes[name]}, but this program fixes it at "
                f"{program.sizes[name]}. Generate it again for that size."
            )
    return sizes


def _params(program: Program, given: Mapping[str, float]) -> dict[str, Any]:
    _require_known(given, program.params, "parameter")
    params = dict(program.params)
    for name, value in given.items():
        whole = isinstance(params[name], int)
        if whole and not float(value).is_integer():
            raise ProgramError(f"Parameter {name} is {value}. Give a whole number.")
        params[name] = int(value) if whole else float(value)
    return params
