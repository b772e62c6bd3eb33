"""The dependence graph of a system at its sizes: which value reads which.

Along a *batch* index every point does the same work and reads nothing of its neighbours', so
only the other indices, the *grid*, are enumerated. A *node* is one variable, or one output
equation, at one cell of the grid; it stands for that value at every point of the batch.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.ir.system import Equation, Expression, Read, System, affines
from cosmotron.poly.affine import Affine, Condition

MAX_LINKS = 1 << 28
"""The largest table of reads that is built: 1 GiB."""

UNDEFINED = -1

_MOST_PERIOD_POINTS = 1 << 12


def distinct_reads(equation: Equation) -> dict[Read, Expression]:
    """Each read of a variable, with its first occurrence."""
    reads: dict[Read, Expression] = {}
    for part in equation.value.walk():
        if isinstance(part.operation, Read):
            reads.setdefault(part.operation, part)
    return reads


class Grid:
    """The split of a system's indices into grid and batch, each with its number of tiles."""

    def __init__(self, system: System, writes: Mapping[int, Condition]) -> None:
        self.system = system
        self.writes = writes
        self.constants = system.symbol_values()
        tiles = {
            index: int(system.sizes[size].tiles.evaluate(self.constants))
            for index, size in system.indices.items()
        }
        coupled = self._coupled()
        self.extents = {index: count for index, count in tiles.items() if index in coupled}
        self.batch = {index: count for index, count in tiles.items() if index not in coupled}
        self.cells = math.prod(self.extents.values())
        self.reads = [distinct_reads(equation) for equation in system.equations]
        self.nodes = (len(system.variables) + len(writes)) * self.cells
        self.most_reads = max([1, *map(len, self.reads)])

    def _coupled(self) -> set[str]:
        system = self.system
        coupled = set(system.domain.symbols)
        for number, equation in enumerate(system.equations):
            coupled |= self.writes.get(number, equation.guard).symbols
            if number in self.writes:
                coupled |= set(system.indices) - set(system.mentioned(equation))
            for part in equation.value.walk():
                if isinstance(part.operation, Read):
                    for index, value in zip(system.indices, part.operation.point, strict=True):
                        if value != Affine.of(index):
                            coupled |= {index, *value.symbols}
                # A period at each end of the batch bounds an address. Long ones go to the grid.
                for value in affines(part.operation):
                    if math.prod(map(value.period, system.indices)) > _MOST_PERIOD_POINTS:
                        coupled |= value.divided_symbols
        return coupled

    def coordinates(self, nodes: Any) -> dict[str, Any]:
        """The grid indices of a node, or of an array of them."""
        if not self.extents:
            return {}
        values = np.unravel_index(nodes % self.cells, tuple(self.extents.values()))
        return dict(zip(self.extents, values, strict=True))

    def holds(self, condition: Condition) -> np.ndarray:
        """A condition's value at every cell."""
        shape = tuple(self.extents.values())
        axes = dict(zip(self.extents, np.indices(shape, sparse=True), strict=True))
        return np.broadcast_to(condition.evaluate(self.constants | axes), shape).ravel()


class DependenceGraph:
    """The nodes, numbered variable by variable and then output by output, and their reads."""

    def __init__(self, grid: Grid) -> None:
        system = self.system = grid.system
        if grid.nodes * grid.most_reads > MAX_LINKS:
            raise CosmotronError(
                f"too large to evaluate: {grid.cells:,} points along {', '.join(grid.extents)} "
                "depend on each other",
                system.position,
                "Use smaller sizes or larger tiles.",
            )
        self.grid = grid
        self.first = {name: n * grid.cells for n, name in enumerate(system.variables)}
        """Each variable's first node."""
        self.first_output = len(system.variables) * grid.cells
        self.nothing, self.outside = grid.nodes, grid.nodes + 1
        self.equation = np.full(grid.nodes + 2, UNDEFINED, np.int32)
        """The number of the equation that defines each node."""
        self.sources = np.full((grid.nodes + 2, grid.most_reads), self.nothing, np.int32)
        """What each node reads, in the order of `distinct_reads`."""

        domain = grid.holds(system.domain)
        for number, equation in enumerate(system.equations):
            if isinstance(equation.target, str):
                nodes = np.flatnonzero(domain & grid.holds(equation.guard))
                nodes += self.first[equation.target]
                nodes = nodes[self.equation[nodes] == UNDEFINED]
            else:
                nodes = self._output_nodes(number)
            self.equation[nodes] = number
            symbols = grid.constants | grid.coordinates(nodes)
            for column, read in enumerate(grid.reads[number]):
                self.sources[nodes, column] = self._source(read, symbols)

    def _output_nodes(self, number: int) -> np.ndarray:
        grid = self.grid
        condition = grid.writes[number]
        mentioned = self.system.mentioned(self.system.equations[number])
        for index in grid.extents:
            if index not in mentioned:
                condition &= Condition.equal(Affine.of(index), 0)
        first = self.first_output + list(grid.writes).index(number) * grid.cells
        return first + np.flatnonzero(grid.holds(condition))

    def _source(self, read: Read, symbols: Mapping[str, Any]) -> np.ndarray:
        cell: Any = 0
        inside: Any = True
        for index, coordinate in zip(self.system.indices, read.point, strict=True):
            if extent := self.grid.extents.get(index):
                value = coordinate.evaluate(symbols)
                inside = inside & (value >= 0) & (value < extent)
                cell = cell * extent + value
        return np.where(inside, self.first[read.variable] + cell, self.outside)

    def outputs(self) -> np.ndarray:
        return self.first_output + np.flatnonzero(self.equation[self.first_output :] != UNDEFINED)

    def needed(self) -> np.ndarray:
        """A mask of the nodes that some output depends on."""
        needed = np.zeros(len(self.equation), bool)
        frontier = self.outputs()
        while len(frontier):
            needed[frontier] = True
            reached = self.sources[frontier].ravel()
            frontier = distinct(reached[~needed[reached]])
        needed[self.nothing :] = False
        return needed

    def wavefronts(self, needed: np.ndarray) -> list[np.ndarray]:
        """Sorted sets of independent nodes, each as late as its readers allow, outputs first.

        Nodes on a cycle, and those that they read, are left out.
        """
        readers = np.bincount(self.sources[needed].ravel(), minlength=len(needed))
        readers[self.nothing :] = -1
        fronts = []
        frontier = self.outputs()
        while len(frontier):
            fronts.append(frontier)
            reached = self.sources[frontier].ravel()
            np.subtract.at(readers, reached, 1)
            frontier = distinct(reached[readers[reached] == 0])
        return fronts


def distinct(nodes: np.ndarray) -> np.ndarray:
    """`np.unique`, at a fraction of its cost on the short arrays of a narrow wavefront."""
    if len(nodes) < 2:
        return nodes
    nodes = np.sort(nodes)
    first = np.empty(len(nodes), bool)
    first[0] = True
    np.not_equal(nodes[1:], nodes[:-1], out=first[1:])
    return nodes[first]
