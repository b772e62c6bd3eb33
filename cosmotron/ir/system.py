"""The `System`: a checked spec, with every tile's shape and format and every conversion explicit.

Affine expressions name indices, sizes and integer parameters as the spec does, and a size's
number of tiles by `tile_count(size)`. Fixed sizes and tile lengths are already numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from cosmotron.errors import Position
from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format, integer_format
from cosmotron.inputs.located import Located
from cosmotron.ir.rounds import Define, Lookup, Step, View
from cosmotron.ops.number_systems import Arithmetic, arithmetic_of
from cosmotron.ops.operation import Compute, Count, Load, Matmul, Source, Store, TileType
from cosmotron.poly.affine import Affine, Condition

MAX_SIZE = 1 << 24
"""No size is larger, and no integer parameter is larger in magnitude."""

ZERO_POINT = integer_format(9)
"""It holds the zero point of any 8-bit tensor, signed or not."""


def tile_count(size: str) -> str:
    """The symbol for the number of tiles along a size."""
    return f"{size}.tiles"


@dataclass(frozen=True)
class Size:
    """A named extent such as `M`, with its value and its tile length in elements."""

    name: str
    value: int
    tile: int
    fixed: bool
    """Taken whole with `:` somewhere, so a compile-time constant."""
    expression: str | None
    """How it follows from other sizes, if it does."""
    position: Position

    @property
    def tiles(self) -> Affine:
        return Affine.of(-(-self.value // self.tile) if self.fixed else tile_count(self.name))


@dataclass(frozen=True)
class Param:
    """A scalar that the host sets at run time. `value` is its default."""

    name: str
    value: float
    integer: bool
    """Held as an integer: it is used in a condition or an index, or is whole among integers."""
    is_zero_point: bool = False
    """A multiplier is built for it to stay within `ZERO_POINT`."""


@dataclass(frozen=True)
class Tensor:
    """An input or an output. `shape` names the size of each axis."""

    name: str
    shape: tuple[str, ...]
    format: Format
    is_output: bool
    pad: float | None
    test: str | None
    """The input generator that the spec asks `verify` to use."""
    position: Position
    blocked_axis: int = -1
    """In an MX format, the axis along which its blocks run: -1 or -2."""
    column_major: bool = False
    """The spec has its last two axes the other way round. `shape` is as it lies in memory."""


@dataclass(frozen=True)
class Read:
    """The tile that a variable has at another point, or at this one."""

    variable: str
    point: tuple[Affine, ...]


@dataclass(frozen=True)
class Expression:
    """A node of an equation's right-hand side, with the type of the tile that it gives."""

    operation: Compute | Source | Read
    operands: tuple[Expression, ...]
    type: TileType
    position: Position = field(compare=False)

    def walk(self) -> Iterator[Expression]:
        """Every sub-expression, operands first."""
        for operand in self.operands:
            yield from operand.walk()
        yield self


@dataclass(frozen=True)
class Equation:
    """Defines a variable, or writes an output, at the points of the domain where `guard` holds.

    The guard includes what constant arguments on the left fix. An earlier equation of the same
    variable takes precedence. `value` has exactly the variable's type, or the stored tile's.

    An output equation is evaluated once for each value of the indices that it mentions
    (`System.mentioned`) for which some point of the domain meets the guard. Where two equations
    of one output give the same tile, the earlier one writes it.
    """

    target: str | Store
    guard: Condition
    value: Expression
    text: str
    position: Position

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.tensor


@dataclass(frozen=True)
class SpaceTime:
    """The mapping keys that the scheduler reads, with every override and default applied."""

    space: tuple[str, ...]
    array: tuple[int, ...]
    format: Format
    style: str | None
    move: Mapping[str, str]
    """`shift` or `broadcast`, for the tensors that the mapping names."""
    order: tuple[str, ...] | None
    """Every index, outermost time loop first."""
    block: Mapping[str, int]
    """Tiles of an index that a PE interleaves, for the indices that the mapping names."""
    share: bool | str
    """`vectors` shares only vector lanes, and true multipliers too. `kernels` also gives a lone
    product a pool, of exactly the mapping's shape, so that other kernels can use it."""
    lanes: int
    """The fewest elements a cycle that a vector operator takes; a power of two."""
    buffers: int
    """Copies of the operands that are held on chip: 2 is double buffering."""
    operand_rate: int
    """How many times faster than they are used the first `@`'s operands cross the array."""
    bus: int
    """Bits of AXI data; a power of two from 32 to 1024."""
    ports: int | Mapping[str, int]
    """How many AXI masters there are, or the master of each tensor that the mapping names."""
    panel_lines: int | None
    """The bus words that a DMA engine may keep for its panel."""
    limits: Mapping[str, int]
    clock: float | None
    """In MHz."""
    device: str | None
    origins: Mapping[str, Position]
    """Where each key, such as `space` or `tile.M`, got its value. Defaults are absent."""

    @property
    def is_open(self) -> bool:
        """Nobody has given `space`, so the compiler is to choose the mapping."""
        return "space" not in self.origins

    @property
    def port_count(self) -> int:
        return (
            self.ports if isinstance(self.ports, int) else 1 + max(self.ports.values(), default=0)
        )


@dataclass(frozen=True)
class System:
    """Recurrence equations over tiles, with their tensors, sizes and mapping."""

    name: str
    sizes: Mapping[str, Size]
    params: Mapping[str, Param]
    tensors: Mapping[str, Tensor]
    indices: Mapping[str, str]
    """Each index, in argument order, and the size whose tiles it counts."""
    domain: Condition
    """The spec's condition alone, without the indices' ranges."""
    variables: Mapping[str, TileType]
    equations: tuple[Equation, ...]
    mapping: SpaceTime
    document: Mapping[str, Any]
    """The spec with every override applied, as plain data that loads to this system again."""
    position: Position
    warnings: tuple[str, ...] = ()
    source: Located | None = field(default=None, compare=False, repr=False)
    """`document` with the position of each value, so that a resized system keeps them."""
    rounds: Rounds | None = None
    """If the spec has `views`. The rest describes one round, whose tensors are the views."""

    @property
    def one_round(self) -> System:
        """An ordinary system: the largest round, or this one if it has no views."""
        return self.rounds.body if self.rounds else self

    @property
    def memory(self) -> Mapping[str, Tensor]:
        """The tensors that a host provides and gets back."""
        return self.rounds.tensors if self.rounds else self.tensors

    def expressions(self) -> Iterator[Expression]:
        """Every sub-expression of every equation."""
        return (part for equation in self.equations for part in equation.value.walk())

    def can_spread(self, tensor: str) -> bool:
        """Whether a loader may read it through several masters: one plain array, without gaps."""
        view = self.rounds.views.get(tensor) if self.rounds else None
        plain = not self.tensors[tensor].format.is_scaled and not (view and view.paging)
        loads = (part.operation for part in self.expressions())
        own = (load for load in loads if isinstance(load, Load) and load.tensor == tensor)
        plain = plain and all(w.step == 1 and not w.taps for load in own for w in load.windows)
        return plain and isinstance(self.mapping.ports, int)

    @property
    def memory_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.memory.values() if not tensor.is_output]

    @property
    def memory_outputs(self) -> list[Tensor]:
        return [tensor for tensor in self.memory.values() if tensor.is_output]

    @property
    def round_sizes(self) -> list[str]:
        """The sizes that the design works out for each round. Their `value` is the largest."""
        return self.rounds.sizes if self.rounds else []

    @property
    def inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors.values() if not tensor.is_output]

    @property
    def outputs(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors.values() if tensor.is_output]

    @property
    def arithmetic(self) -> Arithmetic:
        """What gives its hardware's results."""
        parts = self.expressions()
        formats = {part.type.format for part in parts} | {t.format for t in self.tensors.values()}
        return arithmetic_of(self.mapping.format, formats)

    @property
    def factors(self) -> list[Factors]:
        """The formats that meet in some `@`."""
        parts = self.expressions()
        products = (part.operands for part in parts if isinstance(part.operation, Matmul))
        return list(dict.fromkeys(Factors(a.type.format, b.type.format) for a, b in products))

    def shape(self, tensor: str) -> tuple[int, ...]:
        found = self.tensors.get(tensor) or self.memory[tensor]
        return tuple(self.sizes[size].value for size in found.shape)

    def symbol_values(self, sizes: Mapping[str, int] | None = None) -> dict[str, int]:
        """The value of every symbol that is not an index, optionally with some sizes changed."""
        values = {p.name: int(p.value) for p in self.params.values() if p.integer}
        for size in self.sizes.values():
            values[size.name] = (sizes or {}).get(size.name, size.value)
            values[tile_count(size.name)] = -(-values[size.name] // size.tile)
        return values

    def mentioned(self, equation: Equation) -> tuple[str, ...]:
        """The indices on which an equation's target or value depends."""
        operations = [equation.target, *(part.operation for part in equation.value.walk())]
        symbols = {s for operation in operations for a in affines(operation) for s in a.symbols}
        return tuple(index for index in self.indices if index in symbols)


@dataclass(frozen=True)
class Rounds:
    """How a spec with `for_each` repeats its recurrences. One repetition is a round."""

    counters: Mapping[str, Affine]
    """Each counter and how many values it takes, outermost first."""
    steps: tuple[Step, ...]
    """What happens before each round, in order."""
    sums: Mapping[str, Affine]
    """Symbols that start at 0, and what each round adds to them as it ends."""
    views: Mapping[str, View]
    tensors: Mapping[str, Tensor]
    """Those in memory: the viewed ones, the tables, and any that equations use directly."""
    body: System = field(compare=False, repr=False)
    """One round as a spec of its own, with every size at its largest."""

    @property
    def sizes(self) -> list[str]:
        """Those that change from round to round."""
        return [step.size for step in self.steps if isinstance(step, Define)]

    @property
    def tables(self) -> list[str]:
        looked_up = [step.table for step in self.steps if isinstance(step, Lookup)]
        paged = [view.paging.table for view in self.views.values() if view.paging]
        return list(dict.fromkeys(looked_up + paged))


def affines(operation: object) -> tuple[Affine, ...]:
    """The integer expressions that say which tile an operation reads, writes or makes."""
    match operation:
        case Read(point=point):
            return point
        case Load(windows=windows) | Store(windows=windows):
            return tuple(window.start for window in windows)
        case Count(start=start, stop=stop):
            return (start,) if stop is None else (start, stop)
    return ()


OperationT = TypeVar("OperationT")


def map_affines(operation: OperationT, change: Callable[[Affine], Affine]) -> OperationT:
    """The operation with each of its `affines` changed."""
    changed: Any = operation
    match changed:
        case Read(point=point):
            changed = replace(changed, point=tuple(map(change, point)))
        case Load(windows=windows) | Store(windows=windows):
            changed = replace(
                changed, windows=tuple(replace(w, start=change(w.start)) for w in windows)
            )
        case Count(start=start, stop=stop):
            changed = Count(change(start), None if stop is None else change(stop))
    return changed
