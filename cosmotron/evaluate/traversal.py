"""Evaluates equations a wavefront at a time, and keeps each value only until its last use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cosmotron.evaluate.graph import Grid, distinct
from cosmotron.evaluate.order import EvaluationOrder
from cosmotron.ir.system import Equation, Expression, Read
from cosmotron.ops.meaning import Symbols, Tiles
from cosmotron.ops.operation import Store, TileType

ELEMENTS_AT_ONCE = 1 << 18
"""The size of one operator's operand: enough to hide Python's overhead, and still in the cache."""

ELEMENTS_KEPT = 1 << 24
"""The batch is cut into chunks so that the values in flight stay below this."""


@dataclass(frozen=True)
class Instruction:
    expression: Expression
    operands: tuple[int, ...]
    """Earlier instructions."""


class _Pool:
    """The live values of one variable, as [slot, point of the batch]."""

    def __init__(self, type: TileType, slots: int, points: int, dtype: type) -> None:
        self.type = type
        self.rows = np.empty((slots, points), np.int32)
        self.cols = np.empty((slots, points), np.int32)
        shape = (slots, points, type.rows, type.cols)
        self.data: np.ndarray = np.empty(shape, dtype)

    def read(self, slots: np.ndarray) -> Tiles:
        rows, cols, type = self.rows[slots].ravel(), self.cols[slots].ravel(), self.type
        return Tiles(self.data[slots].reshape(-1, type.rows, type.cols), rows, cols, type.format)

    def write(self, slots: np.ndarray, tiles: Tiles) -> None:
        self.rows[slots] = tiles.rows.reshape(len(slots), -1)
        self.cols[slots] = tiles.cols.reshape(len(slots), -1)
        self.data[slots] = tiles.data.reshape(len(slots), *self.data.shape[1:])


class Traversal(ABC):
    """Visits every needed operation once. Subclasses say what an operation does."""

    def __init__(self, order: EvaluationOrder, dtype: type) -> None:
        self.order, self.graph, self.grid = order, order.graph, order.graph.grid
        self.system = self.grid.system
        self._dtype = dtype
        self._programs = [program_of(equation) for equation in self.system.equations]
        types = (step.expression.type for program in self._programs for step in program)
        self._tiles_at_once = max(ELEMENTS_AT_ONCE // max(map(self._size, types), default=1), 1)
        self._slot, self._slots = self._allocate()

    @abstractmethod
    def apply(self, expression: Expression, operands: Sequence[Tiles], symbols: Symbols) -> Tiles:
        """The result of a source or an operator."""

    @abstractmethod
    def write(self, target: Store, tiles: Tiles, symbols: Symbols) -> None:
        """Takes the result of an output equation."""

    def run(self, batch: Mapping[str, np.ndarray]) -> None:
        """Evaluates the grid for every combination of the given values of the batch indices."""
        variables = self.system.variables
        kept = sum(self._size(variables[name]) * slots for name, slots in self._slots.items())
        chunk = max(min(self._tiles_at_once, ELEMENTS_KEPT // max(kept, 1)), 1)
        for points, values in batch_chunks(batch, chunk):
            pools = {
                name: _Pool(variables[name], slots, points, self._dtype)
                for name, slots in self._slots.items()
            }
            for number, nodes in steps_of(self.order, max(self._tiles_at_once // points, 1)):
                self._step(number, nodes, values, points, pools)

    def _size(self, type: TileType) -> int:
        return 2 + type.rows * type.cols

    def _step(
        self,
        number: int,
        nodes: np.ndarray,
        batch: Mapping[str, np.ndarray],
        points: int,
        pools: Mapping[str, _Pool],
    ) -> None:
        symbols = symbols_at(self.grid, nodes, batch, points)
        sources = iter(self._slot[self.graph.sources[nodes]].T)
        results: list[Tiles] = []
        for instruction in self._programs[number]:
            expression = instruction.expression
            if isinstance(expression.operation, Read):
                results.append(pools[expression.operation.variable].read(next(sources)))
            else:
                operands = [results[operand] for operand in instruction.operands]
                results.append(self.apply(expression, operands, symbols))
        target = self.system.equations[number].target
        if isinstance(target, str):
            pools[target].write(self._slot[nodes], results[-1])
        else:
            self.write(target, results[-1], symbols)

    def _allocate(self) -> tuple[np.ndarray, dict[str, int]]:
        """Each node's slot, and each variable's number of slots.

        Going back in time, a node takes a slot at its last use and frees it where it is computed.
        """
        graph, names = self.graph, list(self.graph.first)
        edges = np.arange(len(names) + 1) * self.grid.cells
        slot = np.full(len(graph.equation), -1, np.int32)
        slot[graph.nothing] = 0
        counts = [0] * len(names)
        free: list[list[int]] = [[] for _ in names]
        for front in self.order.wavefronts:
            reached = graph.sources[front].ravel()
            for variable, nodes in _split(distinct(reached[slot[reached] < 0]), edges):
                spare = free[variable]
                if (short := len(nodes) - len(spare)) > 0:
                    spare.extend(range(counts[variable], counts[variable] + short))
                    counts[variable] += short
                slot[nodes] = spare[-len(nodes) :]
                del spare[-len(nodes) :]
            for variable, nodes in _split(front, edges):
                free[variable] += slot[nodes].tolist()
        return slot, dict(zip(names, counts, strict=True))


def steps_of(order: EvaluationOrder, most: int) -> Iterator[tuple[int, np.ndarray]]:
    """An equation's number and at most so many of its nodes, in an order that computes them."""
    for front in reversed(order.wavefronts):
        numbers = order.graph.equation[front]
        for number in distinct(numbers):
            nodes = front[numbers == number]
            for start in range(0, len(nodes), most):
                yield number, nodes[start : start + most]


def symbols_at(
    grid: Grid, nodes: np.ndarray, batch: Mapping[str, np.ndarray], points: int
) -> Symbols:
    """The value of each symbol at each node and, within that, at each point of the batch."""
    symbols: dict[str, object] = dict(grid.constants)
    symbols |= {index: np.tile(values, len(nodes)) for index, values in batch.items()}
    return symbols | {index: at.repeat(points) for index, at in grid.coordinates(nodes).items()}


def batch_chunks(
    batch: Mapping[str, np.ndarray], most: int
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Every combination of the indices' values, as a count of points and each index's values."""
    shape = (1, *map(len, batch.values()))
    for start in range(0, total := math.prod(shape), most):
        points = min(most, total - start)
        _, *places = np.unravel_index(np.arange(start, start + points), shape)
        yield points, {index: batch[index][at] for index, at in zip(batch, places, strict=True)}


def _split(nodes: np.ndarray, edges: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Sorted nodes, by the number of their variable."""
    cuts = nodes.searchsorted(edges).tolist()
    for variable in range(len(cuts) - 1):
        if cuts[variable] < cuts[variable + 1]:
            yield variable, nodes[cuts[variable] : cuts[variable + 1]]


def program_of(equation: Equation) -> list[Instruction]:
    """The distinct sub-expressions, operands first. Reads come in the order of `distinct_reads`."""
    program: list[Instruction] = []
    by_meaning: dict[object, int] = {}
    by_identity: dict[int, int] = {}
    for part in equation.value.walk():
        operands = tuple(by_identity[id(operand)] for operand in part.operands)
        meaning = (repr(part.operation), operands, part.type)  # repr tells 0.0 from -0.0
        if meaning not in by_meaning:
            by_meaning[meaning] = len(program)
            program.append(Instruction(part, operands))
        by_identity[id(part)] = by_meaning[meaning]
    return program
