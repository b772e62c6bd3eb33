"""Puts a graph's tasks in one order, and finds their shapes and the memory that they work in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .description import Equation, Shape, Window
from .graph import PUT, Graph
from .layout import flat_position

NOWHERE = -1


class Plan:
    """`order` has the tasks by time step, and within a step the longest path to an output first.

    Every task comes after those that it reads. So the first unfinished task can always run, and a
    rank that looks ahead in this order cannot deadlock. In a factorization the order starts the
    next panel before the rest of the update.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.columns = [list(self._columns(equation)) for equation in graph.equations]
        """For each read of each equation, its columns in `Graph.sources`."""
        updated = [
            NOWHERE if equation.updates is None else columns[equation.updates].start
            for equation, columns in zip(graph.equations, self.columns, strict=True)
        ]
        self.updated = graph.by_kind(updated, NOWHERE)
        """By kind of node, the column of the read whose memory it may take over."""
        self.updated[PUT] = 0

        tasks = np.concatenate([np.zeros(0, np.int64), *graph.levels])
        self.direction = self._directions(tasks)
        """For each index, 1 if values flow towards higher tiles, or -1."""
        self.step = self._steps(tasks)
        self.shape = self._shapes()
        self.home = self._homes()
        """For each node, the put in whose output tile it is computed, or `NOWHERE`."""
        self.whole = self._wholly_needed()
        """False for the nodes of which nothing reads the upper triangle."""
        height = np.repeat(np.arange(len(graph.levels)), [len(level) for level in graph.levels])
        self.order = tasks[np.lexsort((graph.cell[tasks], -height, self.step[tasks]))]

    def _columns(self, equation: Equation) -> Iterator[slice]:
        start = 0
        for read in equation.reads(*self.graph.point(0)):
            spans = read.spans if isinstance(read, Window) else ()
            count = 2 ** sum(span.length > 1 for span in spans)
            yield slice(start, start + count)
            start += count

    def _directions(self, tasks: np.ndarray) -> dict[str, int]:
        """The way in which most reads of a neighbouring point go."""
        graph = self.graph
        defines = graph.by_kind([bool(equation.defines) for equation in graph.equations], False)
        readers = tasks[defines[graph.kind[tasks]]]
        rows, columns = np.nonzero(defines[graph.kind[graph.sources[readers]]])
        here = graph.point(graph.cell[readers[rows]])
        there = graph.point(graph.cell[graph.sources[readers[rows], columns]])
        return {
            index: -1 if (to - start == -1).sum() > (to - start == 1).sum() else 1
            for index, to, start in zip(graph.problem.program.indices, here, there, strict=True)
        }

    def _steps(self, tasks: np.ndarray) -> np.ndarray:
        """The position of a task's point in time, or that of its latest source."""
        graph, program = self.graph, self.graph.problem.program
        point = dict(zip(program.indices, graph.point(graph.cell[tasks]), strict=True))
        extents = dict(zip(program.indices, graph.problem.extents, strict=True))
        moment = []
        for index in program.time:
            at = point[index] if self.direction[index] > 0 else extents[index] - 1 - point[index]
            counts = [
                bool(equation.defines) or index in equation.over for equation in graph.equations
            ]
            moment.append(at * graph.by_kind(counts, False)[graph.kind[tasks]])
        step = np.zeros(len(graph.kind), np.int32)
        step[tasks] = flat_position(moment, [extents[index] for index in program.time])
        for level in reversed(graph.levels):
            step[level] = np.maximum(step[level], step[graph.sources[level]].max(axis=1))
        return step

    def _shapes(self) -> np.ndarray:
        """Rows and columns, which a receiver must know before the tile exists."""
        graph = self.graph
        shape = np.zeros((2, len(graph.kind)), np.int32)
        for name, first in graph.first_tile.items():
            layout = graph.layouts[name]
            own = shape[:, first : first + layout.count]
            own[0], own[1] = layout.tile_shape(layout.index(np.arange(layout.count)))
        for level in reversed(graph.levels[1:]):
            kinds = graph.kind[level]
            for kind in set(kinds.tolist()):
                nodes = level[kinds == kind]
                shape[0, nodes], shape[1, nodes] = self._result_shape(kind, nodes, shape)
        return shape

    def _result_shape(self, kind: int, nodes: np.ndarray, shape: np.ndarray) -> tuple[Any, Any]:
        graph, equation = self.graph, self.graph.equations[kind]
        point, sources = graph.point(graph.cell[nodes]), graph.sources[nodes]
        operands = [
            graph.layouts[read.name].window_shape(read)
            if isinstance(read, Window)
            else Shape(*shape[:, sources[:, columns.start]])
            for read, columns in zip(equation.reads(*point), self.columns[kind], strict=True)
        ]
        assert equation.shape
        return equation.shape(*point, *operands)

    def _homes(self) -> np.ndarray:
        """A chain of updates that ends in a whole output tile works in that tile from its start."""
        graph = self.graph
        home = np.full(len(graph.kind), NOWHERE, np.int32)
        for puts, shape in self._whole_puts():
            home[puts] = puts
            self.shape[0, puts], self.shape[1, puts] = shape
        for level in graph.levels:
            nodes = level[(home[level] != NOWHERE) & (self.updated[graph.kind[level]] != NOWHERE)]
            sources = graph.sources[nodes, self.updated[graph.kind[nodes]]]
            follows = (graph.kind[sources] >= 0) & (graph.rank[sources] == graph.rank[nodes])
            follows &= (graph.readers[sources] == 1) | (graph.kind[nodes] == PUT)
            follows &= (self.shape[:, sources] == self.shape[:, nodes]).all(axis=0)
            home[sources[follows]] = home[nodes[follows]]
        return home

    def _whole_puts(self) -> Iterator[tuple[np.ndarray, Shape]]:
        """The puts that start at the corner of a tile that no other put touches, and its shape."""
        graph = self.graph
        outputs = list(graph.problem.program.outputs)
        for kind, equation in enumerate(graph.equations):
            if not equation.writes:
                continue
            own = np.flatnonzero(graph.kind[graph.put_value] == kind)
            window = graph.written(equation, graph.point(graph.cell[graph.put_value[own]]))
            layout, tiles = graph.layouts[window.name], graph.put_tile[own]
            same_tensor = graph.put_tile[graph.put_tensor == outputs.index(window.name)]
            whole = np.bincount(same_tensor, minlength=layout.count)[tiles] == 1
            for span, at, length in zip(
                window.spans, layout.index(tiles), layout.tile, strict=True
            ):
                whole &= span.start == at * length
            yield graph.first_put + own[whole], layout.tile_shape(layout.index(tiles[whole]))

    def _wholly_needed(self) -> np.ndarray:
        graph = self.graph
        if not any(equation.takes_lower for equation in graph.equations):
            return np.ones(len(graph.kind), bool)
        lower = np.zeros((len(self.updated), graph.sources.shape[1]), bool)
        passed_on = np.zeros_like(lower)
        for kind, equation in enumerate(graph.equations):
            for read in equation.lower_reads:
                lower[kind, self.columns[kind][read]] = True
            passed_on[kind, self.updated[kind]] = equation.takes_lower
        whole = np.zeros(len(graph.kind), bool)
        for level in graph.levels:
            kinds = graph.kind[level]
            spared = lower[kinds] | (passed_on[kinds] & ~whole[level, None])
            whole[graph.sources[level][~spared]] = True
        return whole
