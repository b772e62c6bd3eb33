"""Orders the values that the outputs need, and refuses undefined or circular ones."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.graph import UNDEFINED, DependenceGraph, Grid
from cosmotron.evaluate.writes import describe_point, write_conditions
from cosmotron.ir.copies import resolve_copies
from cosmotron.ir.system import Equation, Expression, Read, System
from cosmotron.ops.operation import Load
from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class EvaluationOrder:
    graph: DependenceGraph
    wavefronts: list[np.ndarray]
    """Outputs first. A node reads only nodes of later entries."""


def grid_of(system: System) -> Grid:
    # Inlining a copy can hide an index that an output mentions, so check the outputs as written.
    writes = write_conditions(system)
    resolved, _ = resolve_copies(system, rings=True)
    return Grid(resolved, writes if resolved is system else write_conditions(resolved))


def evaluation_order(grid: Grid, *, check_loads: bool = True) -> EvaluationOrder:
    graph = DependenceGraph(grid)
    needed = graph.needed()
    all_needed = np.flatnonzero(needed)
    numbers = graph.equation[all_needed]
    for number, equation in enumerate(grid.system.equations):
        nodes = all_needed[numbers == number]
        for column, (read, part) in enumerate(grid.reads[number].items()):
            missing = graph.equation[graph.sources[nodes, column]] == UNDEFINED
            if missing.any():
                raise _missing(grid, equation, read, part, _point(grid, nodes[missing][0]))
        if check_loads and len(nodes):
            _check_loads(grid, equation, nodes)
    wavefronts = graph.wavefronts(needed)
    if sum(map(len, wavefronts)) < len(all_needed):
        needed[np.concatenate(wavefronts)] = False
        raise _cycle(graph, np.flatnonzero(needed))
    return EvaluationOrder(graph, wavefronts)


def _point(grid: Grid, node: Any) -> dict[str, int]:
    coordinates = grid.coordinates(node)
    return {index: int(coordinates.get(index, 0)) for index in grid.system.indices}


def _reader(grid: Grid, equation: Equation, point: dict[str, int]) -> str:
    shown = list(point) if isinstance(equation.target, str) else grid.system.mentioned(equation)
    place = describe_point(shown, [point[index] for index in shown])
    return f"'{equation.text}' at {place}" if place else f"'{equation.text}'"


def _missing(
    grid: Grid, equation: Equation, read: Read, part: Expression, point: dict[str, int]
) -> CosmotronError:
    system = grid.system
    values = (coordinate.evaluate(grid.constants | point) for coordinate in read.point)
    source = dict(zip(system.indices, values, strict=True))
    beyond = [index for index, count in grid.extents.items() if not 0 <= source[index] < count]
    remedy = "Put an equation for this edge case first, or add a condition to this one."
    if beyond:
        fault = f"is outside the domain: {beyond[0]} runs from 0 to {grid.extents[beyond[0]] - 1}"
    elif not system.domain.evaluate(grid.constants | source):
        fault = f"is outside the domain ({system.document.get('domain', system.domain)})"
    else:
        fault = "no equation defines"
        remedy = f"Add an equation for {read.variable} that covers this point."
    value = f"{read.variable}({','.join(map(str, source.values()))})"
    cause = f"{_reader(grid, equation, point)} needs {value}, which {fault}"
    return CosmotronError(cause, part.position, remedy)


def _check_loads(grid: Grid, equation: Equation, nodes: np.ndarray) -> None:
    system = grid.system
    symbols = grid.constants | grid.coordinates(nodes)
    for part in equation.value.walk():
        load = part.operation
        if not isinstance(load, Load) or system.tensors[load.tensor].pad is not None:
            continue
        is_merged = any(window.taps for window in load.windows)  # and so filled without a pad
        for window, extent in zip(load.windows, system.shape(load.tensor), strict=True):
            for corner in _corners(grid, window.start):
                start = window.start.evaluate(symbols | corner)
                end = start + (window.reach if window.fill and not is_merged else window.tap_reach)
                outside = np.flatnonzero((start < 0) | (end > extent))
                if len(outside):
                    point = _point(grid, nodes[outside[0]]) | corner
                    raise _outside(grid, equation, load, part, point)


def _corners(grid: Grid, value: Affine) -> Iterator[dict[str, int]]:
    """Points of the batch among which an expression takes its least and its largest value."""
    ends = {
        index: sorted({*range(count)[:period], *range(count)[-period:]})
        for index, count in grid.batch.items()
        if index in value.symbols and (period := value.period(index))
    }
    return (dict(zip(ends, at, strict=True)) for at in itertools.product(*ends.values()))


def _outside(
    grid: Grid, equation: Equation, load: Load, part: Expression, point: dict[str, int]
) -> CosmotronError:
    starts = [window.start.evaluate(grid.constants | point) for window in load.windows]
    return CosmotronError(
        f"{_reader(grid, equation, point)} reads outside {load.tensor}: the tile starts at "
        f"element {starts}, and the shape is {list(grid.system.shape(load.tensor))}",
        part.position,
        f"Give such reads a value with 'pad: {{{load.tensor}: 0}}', or leave this point out "
        "with a condition.",
    )


def _cycle(graph: DependenceGraph, stuck: np.ndarray) -> CosmotronError:
    # Every stuck node has a stuck reader, so following readers must come round.
    reader = np.zeros(len(graph.equation), np.int32)
    reader[graph.sources[stuck]] = stuck[:, None]
    visited: dict[int, int] = {}
    node = int(stuck[0])
    while node not in visited:
        visited[node] = len(visited)
        node = int(reader[node])
    cycle = [node, *reversed(list(visited)[visited[node] :])]

    def name(node: int) -> str:
        variable = graph.system.equations[graph.equation[node]].name
        return f"{variable}({','.join(map(str, _point(graph.grid, node).values()))})"

    shown = 6
    path = [name(step) for step in cycle[:shown]]
    if len(cycle) > shown:
        path[-1:] = ["...", name(node)]
    equation = graph.system.equations[graph.equation[node]]
    return CosmotronError(
        f"'{equation.text}' makes {name(node)} depend on itself: {' needs '.join(path)}",
        equation.position,
        "Read an earlier point, or put an equation that starts the recurrence first.",
    )
