"""The tile tasks that the outputs need. Every rank builds the same graph, with numpy.

A *node* is a tile of an input, an equation at a point, or a *put* of a value into one tile of an
output. Chains of copies are cut out, so a tile keeps one number wherever it travels.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .description import Equation, Problem, ProgramError, Tile, Value, Window
from .layout import Layout, flat_position

MOST_NODES = 1 << 24

NOTHING, MISSING = 0, 1
"""Two nodes that stand for an unused read, and for a value that does not exist."""

GIVEN, PUT = -1, -2
"""The kinds of node that are not equations."""


class Graph:
    def __init__(
        self, problem: Problem, layouts: Mapping[str, Layout], grid: Sequence[int]
    ) -> None:
        self.problem, self.layouts, self.grid = problem, layouts, tuple(grid)
        self.equations = problem.equations
        self.first_tile: dict[str, int] = {}
        """The node of each input's first tile."""
        self._node_at: dict[str, np.ndarray] = {}
        self._require_room()

        count = MISSING + 1
        for name in problem.program.inputs:
            self.first_tile[name] = count
            count += layouts[name].count
        members, cells = [], self._cells()
        for equation, own in zip(self.equations, cells, strict=True):
            members.append(np.arange(count, count + len(own)))
            count += len(own)
            if equation.defines:
                self._node_at[equation.defines][own] = members[-1]
        puts = [
            self._puts(equation, nodes, own)
            for equation, nodes, own in zip(self.equations, members, cells, strict=True)
            if equation.writes
        ]
        values, self.put_tile = (np.concatenate(part) for part in zip(*puts, strict=True))
        self.put_value = values
        """For each put, the node of its output equation. `put_tile` has the tile's number."""
        self.first_put = count
        count += len(values)

        self.kind = np.full(count, GIVEN, np.int16)
        """The number of each node's equation, or `GIVEN` or `PUT`."""
        self.cell = np.zeros(count, np.int32)
        self.rank = np.full(count, -1, np.int32)
        self.broadcast = np.zeros(count, bool)
        origin = np.zeros(1, np.int64)
        width = max(1, *(len(self._sources(equation, origin)) for equation in self.equations))
        self.sources = np.full((count, width), NOTHING, np.int32)
        """What each node reads. A window takes a column for each tile that it may cover."""

        for name, first in self.first_tile.items():
            numbers = np.arange(layouts[name].count)
            self.rank[first + numbers] = layouts[name].owner(numbers)
            self.broadcast[first + numbers] = name in problem.program.broadcast
        for number, (nodes, own) in enumerate(zip(members, cells, strict=True)):
            self._describe(number, nodes, own)
        self.kind[self.first_put :] = PUT
        self.sources[self.first_put :, 0] = values
        self._place_outputs(members)
        self._cut_copies()
        self.levels = self._levels()
        """The needed tasks, puts first. Each reads only tasks of later levels."""

    def point(self, cells: Any) -> tuple[Any, ...]:
        return np.unravel_index(cells, self.problem.extents)

    def written(self, equation: Equation, point: Sequence[Any]) -> Window:
        assert equation.writes
        target = equation.writes(*point)
        if isinstance(target, Tile):
            return self.layouts[target.name].window(target.name, target.index)
        return target

    def _require_room(self) -> None:
        targets = {equation.defines for equation in self.equations}
        points = math.prod(self.problem.extents)
        tiles = sum(layout.count for layout in self.layouts.values())
        if points * len(targets) + tiles > MOST_NODES:
            raise ProgramError(
                f"{points:,} points and {tiles:,} tiles are too many to plan. "
                "Generate the program with larger tiles."
            )

    def _cells(self) -> list[np.ndarray]:
        """Where each equation applies, as row-major positions in the iteration space."""
        extents, indices = self.problem.extents, self.problem.program.indices
        axes = np.indices(extents, sparse=True)
        domain = self.problem.domain(*axes)
        free: dict[str, np.ndarray] = {}
        taken: dict[object, np.ndarray] = {}
        cells = []
        for equation in self.equations:
            holds = np.broadcast_to(domain & equation.where(*axes), extents)
            if name := equation.defines:
                if name not in free:
                    free[name] = np.ones(extents, bool)
                    # The entry past the end answers the reads outside the iteration space.
                    self._node_at[name] = np.full(holds.size + 1, MISSING, np.int32)
                cells.append(np.flatnonzero(holds & free[name]))
                free[name] &= ~holds
            else:
                others = tuple(n for n, index in enumerate(indices) if index not in equation.over)
                points = np.nonzero(holds.any(axis=others, keepdims=True))
                own = np.ravel_multi_index(points, extents)
                cells.append(own[self._first_to_write(equation, own, taken)])
        return cells

    def _first_to_write(
        self, equation: Equation, cells: np.ndarray, taken: dict[object, np.ndarray]
    ) -> np.ndarray:
        """Where two equations give the same window, the earlier one writes it."""
        window = self.written(equation, self.point(cells))
        starts = [np.broadcast_to(span.start, cells.shape) for span in window.spans]
        places = flat_position(starts, self.layouts[window.name].shape)
        if (places < 0).any():
            place = self._name(equation, cells[places < 0][0])
            raise ProgramError(f"{place} writes outside {window.name}. Check the sizes.")
        kind = (window.name, *(span.length for span in window.spans))
        earlier = taken.get(kind, places[:0])
        taken[kind] = np.concatenate([earlier, places])
        return ~np.isin(places, earlier)

    def _puts(
        self, equation: Equation, nodes: np.ndarray, cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        window = self.written(equation, self.point(cells))
        covered = self.layouts[window.name].covered(window)
        tiles = np.concatenate([np.broadcast_to(numbers, nodes.shape) for numbers in covered])
        return np.tile(nodes, len(covered))[tiles >= 0], tiles[tiles >= 0]

    def _describe(self, number: int, nodes: np.ndarray, cells: np.ndarray) -> None:
        equation, program = self.equations[number], self.problem.program
        self.kind[nodes], self.cell[nodes] = number, cells
        self.broadcast[nodes] = equation.defines in program.broadcast
        point = dict(zip(program.indices, self.point(cells), strict=True))
        place = [point[index] % n for index, n in zip(program.space, self.grid, strict=True)]
        self.rank[nodes] = flat_position(place, self.grid)
        for column, sources in enumerate(self._sources(equation, cells)):
            self.sources[nodes, column] = sources

    def _sources(self, equation: Equation, cells: np.ndarray) -> list[Any]:
        columns = []
        for read in equation.reads(*self.point(cells)):
            if isinstance(read, Value):
                at = flat_position(read.point, self.problem.extents)
                columns.append(self._node_at[read.name][at])
                continue
            layout, first = self.layouts[read.name], self.first_tile[read.name]
            if isinstance(read, Tile):
                number = layout.number(read.index)
                columns.append(np.where(number < 0, MISSING, first + number))
            else:
                legal = layout.pad is not None or layout.holds(read)
                for number in layout.covered(read):
                    tile = np.where(number < 0, NOTHING, first + number)
                    columns.append(np.where(legal, tile, MISSING))
        return columns

    def _place_outputs(self, members: Sequence[np.ndarray]) -> None:
        """A put runs on its tile's owner, and so does the output equation that feeds it."""
        self.put_tensor = np.zeros(len(self.put_value), np.int16)
        """For each put, its tensor's position among the outputs."""
        outputs = list(self.problem.program.outputs)
        for number, equation in enumerate(self.equations):
            if equation.writes and len(members[number]):
                name = self.written(equation, self.point(0)).name
                own = np.flatnonzero(self.kind[self.put_value] == number)
                owners = self.layouts[name].owner(self.put_tile[own])
                self.put_tensor[own] = outputs.index(name)
                self.rank[self.first_put + own] = owners
                self.rank[members[number]] = owners[: len(members[number])]

    def _cut_copies(self) -> None:
        """Points every read at the start of its chain of copies, by doubling."""
        is_copy = self.by_kind([equation.body is None for equation in self.equations], False)
        origin = np.arange(len(self.kind), dtype=np.int32)
        copies = np.flatnonzero(is_copy[self.kind])
        origin[copies] = self.sources[copies, 0]
        unsettled = copies
        for _ in range(len(copies).bit_length()):
            unsettled = unsettled[is_copy[self.kind[origin[unsettled]]]]
            origin[unsettled] = origin[origin[unsettled]]
        origin[is_copy[self.kind[origin]]] = MISSING
        self.broadcast[origin[copies[self.broadcast[copies]]]] = True
        self.sources = origin[self.sources]

    @staticmethod
    def by_kind(values: Sequence[Any], other: Any) -> np.ndarray:
        """A table that `kind` indexes: a value for each equation, and one for other nodes."""
        return np.array([*values, other, other])

    def _levels(self) -> list[np.ndarray]:
        puts = np.arange(self.first_put, len(self.kind))
        needed = self.kind == GIVEN
        self.readers = np.zeros(len(self.kind), np.int32)
        """How many reads of needed tasks each node has."""
        front = puts
        while len(front):
            needed[front] = True
            reached, counts = np.unique(self.sources[front], return_counts=True)
            self.readers[reached] += counts
            front = reached[~needed[reached]]
        tasks = np.flatnonzero(needed & (self.kind != GIVEN))
        if self.readers[MISSING]:
            task = tasks[(self.sources[tasks] == MISSING).any(axis=1)][0]
            raise self._fault(task, "needs a tile that is undefined or outside its tensor")

        levels, waiting, front = [], self.readers.copy(), puts
        while len(front):
            levels.append(front)
            reached, counts = np.unique(self.sources[front], return_counts=True)
            waiting[reached] -= counts
            front = reached[(waiting[reached] == 0) & (self.kind[reached] != GIVEN)]
        if waiting[tasks].any():
            raise self._fault(tasks[waiting[tasks] > 0][-1], "lies on or before a circle of reads")
        return levels

    def _fault(self, node: int, cause: str) -> ProgramError:
        if node >= self.first_put:
            node = self.put_value[node - self.first_put]
        place = self._name(self.equations[self.kind[node]], self.cell[node])
        return ProgramError(f"{place} {cause}. `cosmotron check` with these sizes says more.")

    def _name(self, equation: Equation, cell: int) -> str:
        point = zip(self.problem.program.indices, self.point(cell), strict=True)
        return f"'{equation.text}' at {', '.join(f'{index}={at}' for index, at in point)}"
