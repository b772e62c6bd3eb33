"""Counts the lines, requests and cycles that each tile costs a DMA engine.

It takes every tensor to be dense and to start at the page of memory after the one before it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import Tensor
from cosmotron.ops.operation import Load, Store, Window
from cosmotron.ops.scales import blocks, in_scale_order, scale_windows
from cosmotron.performance.runs import Runs, combined, fetched, requests_of
from cosmotron.performance.steps import Steps
from cosmotron.plan.dma import SPREADER_CYCLES, plan_dma
from cosmotron.plan.geometry import PAGE_BYTES, Geometry
from cosmotron.plan.machine import Machine
from cosmotron.plan.merged import piece_windows
from cosmotron.plan.ports import ports_of

_LEAST_ACCESS_BYTES = 64
"""Memory moves this much even for a line of a narrower bus."""

_READ_CYCLES = 11
"""What the bus, and the stages that every loader has, add to the latency of memory."""

_WRITE_CYCLES = 9
"""From a storer's last beat to the answer of memory."""

_COMBINER_CYCLES = 6

_RESERVED_CYCLES = 7
"""How much longer than the latency of memory a line holds its place in a loader."""


@dataclass(frozen=True)
class BusTraffic:
    """A number for each tile."""

    lines: np.ndarray
    requests: np.ndarray
    cycles: np.ndarray
    """That the engine takes, if it never waits for memory."""
    window: np.ndarray
    """The share of time for which its lines hold the places that a loader reserves for them."""
    dram_rows: list[list[int]]
    """The row in which each request starts. Empty unless the memory is a DRAM."""


class _Moves(NamedTuple):
    """How the tiles of one array move."""

    runs: Runs
    requests: np.ndarray
    """For each run."""
    cycles: np.ndarray
    """For each tile."""

    @property
    def totals(self) -> list[np.ndarray]:
        """The lines, the requests and the cycles of each tile."""
        counts = self.runs.lines, self.requests
        return [*(np.bincount(self.runs.tiles, n, len(self.cycles)) for n in counts), self.cycles]


class Engine:
    """The DMA engine of a process, as it performs on a machine."""

    def __init__(self, network: Network, process: Process, machine: Machine) -> None:
        operation = process.operation
        assert isinstance(operation, Load | Store)
        self.process, self.machine = process, machine
        self.tensor = network.system.tensors[operation.tensor]
        self._tensors = list(network.system.memory.values())
        self.dma = dma = plan_dma(network, process)
        self._windows = [w.without_gaps() for w in piece_windows(operation.windows, dma.merged)]
        self._pieces, self.loads = dma.merged.pieces if dma.merged else 1, dma.loads
        rows = dma.stream.tile.rows * self._pieces
        self.stream = replace(dma.stream, tile=replace(dma.stream.tile, rows=rows))
        """All the rows that it moves for one tile."""
        self.ports = ports_of(network, process)
        self._words = dma.spread.words if dma.spread else 1
        self.line_bytes = self._words * max(network.system.mapping.bus // 8, _LEAST_ACCESS_BYTES)
        self._read_latency = machine.memory_latency
        if dma.spread:
            self._read_latency += SPREADER_CYCLES + self._words - 1

    def latency(self, traffic: BusTraffic) -> int:
        """From a command to the first beat, or from the last beat to the answer of memory."""
        burst = round(traffic.lines.sum() / max(traffic.requests.sum(), 1))
        scales = self.dma.scales.stream.beats + 2 if self.dma.scales else 0
        reading = self._read_latency + _READ_CYCLES + self.dma.elements.loader_stages
        if not self.loads and self.dma.elements.panel:
            return _WRITE_CYCLES + _COMBINER_CYCLES + scales
        return (reading if self.loads else _WRITE_CYCLES) + max(burst - 1, 0) + scales

    def bus_cycles(self, lines: np.ndarray | float) -> np.ndarray | float:
        """The time that they take of each of the engine's ports."""
        return lines * self.line_bytes / self.machine.sustained_bandwidth / len(self.ports)

    def request_cycles(self, requests: np.ndarray | float) -> np.ndarray | float:
        """The share of time for which reads hold the places for outstanding requests."""
        held = self.machine.memory_latency + 1 if self.loads else 0
        return requests * held / self.machine.memory_requests / len(self.ports)

    def elements(self, tiles: Steps) -> np.ndarray:
        """How many of each tile's elements lie inside the tensor."""
        cuts = _cuts(self._in_pieces(tiles), *self._arrays(tiles.values)[0])
        return self._by_tile(np.prod([stop - first for first, stop in cuts], axis=0))

    def traffic(self, tiles: Steps) -> BusTraffic:
        """The cost of each of `tiles`, which are in the order in which they move."""
        parts = zip(self.dma.arrays, self._arrays(tiles.values), strict=True)
        pieces = self._in_pieces(tiles)
        moves = [_moves(geometry, pieces, self.loads, *array) for geometry, array in parts]
        lines, requests, cycles = self._by_tile(np.array([m.totals for m in moves])).swapaxes(0, 1)
        cycles = cycles + (self.dma.merged.extra_cycles if self.dma.merged else 0)
        held = self._read_latency + _RESERVED_CYCLES if self.loads else 0
        places = np.array([[each.lines_ahead - each.burst_lines] for each in self.dma.arrays])
        window = (lines * held / places).max(axis=0)
        rows = self._dram_rows(tiles, moves) if self.machine.is_dram else []
        return BusTraffic(lines.sum(axis=0), requests.sum(axis=0), cycles.max(axis=0), window, rows)

    def _in_pieces(self, tiles: Steps) -> Steps:
        for loop in self.dma.merged.loops if self.dma.merged else ():
            tiles = tiles.repeated(loop.counter, np.full(len(tiles), len(loop.offsets)))
        return tiles

    def _by_tile(self, of_pieces: np.ndarray) -> np.ndarray:
        *others, count = of_pieces.shape
        return of_pieces.reshape(*others, count // self._pieces, self._pieces).sum(axis=-1)

    def _dram_rows(self, tiles: Steps, moves: Sequence[_Moves]) -> list[list[int]]:
        def span(tensor: Tensor) -> int:
            *leading, row = (int(tiles.values[size]) for size in tensor.shape)
            size = math.prod(leading) * -(-row * tensor.format.stored_bits // 8)
            return -(-size // PAGE_BYTES) * PAGE_BYTES

        base = sum(map(span, self._tensors[: self._tensors.index(self.tensor)]))
        rows: list[list[int]] = [[] for _ in range(len(tiles))]
        for address, array in zip((base, base + span(self.tensor)), moves, strict=False):
            starts = address + array.runs.firsts * (self.dma.bus // 8)
            numbers = np.repeat(starts // self.machine.memory_row_bytes, array.requests)
            owners = np.repeat(array.runs.tiles // self._pieces, array.requests)
            for tile, row in zip(owners.tolist(), numbers.tolist(), strict=True):
                rows[tile].append(row)
        return rows

    def _arrays(self, values: Mapping[str, int]) -> list[tuple[Sequence[Window], list[int]]]:
        """The windows and the shape of the elements, and of the scales if there are any."""
        shape, axis = [values[size] for size in self.tensor.shape], self.dma.blocked_axis
        arrays: list[tuple[Sequence[Window], list[int]]] = [(self._windows, shape)]
        if self.dma.scales:
            *leading, along, across = in_scale_order(shape, axis, 1)
            arrays.append((scale_windows(self._windows, axis), [*leading, blocks(along), across]))
        return arrays


def _cuts(
    tiles: Steps, windows: Sequence[Window], shape: Sequence[int]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each axis, where each tile begins and ends inside the array."""
    cuts = []
    for window, extent in zip(windows, shape, strict=True):
        start = tiles.of(window.start)
        cuts.append((np.clip(start, 0, extent), np.clip(start + window.length, 0, extent)))
    return cuts


def _moves(
    geometry: Geometry, tiles: Steps, loads: bool, windows: Sequence[Window], shape: Sequence[int]
) -> _Moves:
    cuts, per_line = _cuts(tiles, windows, shape), geometry.line_elements
    packed = geometry.stream.tile.format.packed  # a row starts on a byte
    stored = [*shape[:-1], -(-shape[-1] // packed) * packed]
    corner = sum(first * math.prod(stored[axis + 1 :]) for axis, (first, _) in enumerate(cuts))
    width = cuts[-1][1] - cuts[-1][0]
    rows = np.prod([width > 0, *(stop - first for first, stop in cuts[:-1])], axis=0, dtype=int)
    tile = np.repeat(np.arange(len(tiles)), rows)
    row = np.arange(len(tile)) - np.repeat(np.cumsum(rows) - rows, rows)
    start = np.asarray(corner)[tile] + row * stored[-1]
    first, last = start // per_line, (start + width[tile] - 1) // per_line
    edge = start + np.minimum(width[tile], geometry.stream.lanes) - 1
    straddles = edge // per_line > first

    needed = Runs(tile, first, last - first + 1)
    cycles = np.bincount(tile, straddles, len(tiles)) + geometry.stream.beats
    if not (panel := geometry.panel):
        return _Moves(needed, requests_of(geometry, needed), cycles)
    slots = np.zeros(len(tile), int)
    for axis in range(-1, -len(cuts), -1):
        index = cuts[axis - 1][0][tile] + row * (axis == -1)
        slots = slots * panel.lengths[axis] + index % panel.lengths[axis]
    if not loads:
        written = combined(geometry, needed, slots, (start + width[tile]) % per_line == 0)
        return _Moves(written, np.ones_like(written.lines), cycles)
    reach = np.minimum(tiles.of(windows[-1].start) + panel.cols, shape[-1]) - cuts[-1][0]
    read = fetched(geometry, needed, slots, (start + reach[tile] - 1) // per_line)
    return _Moves(read, requests_of(geometry, read), cycles)
