"""What loads and stores ask of memory, for dense tensors that each start a page."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cosmotron.formats.format import INT8
from cosmotron.ir.network import Network, Process
from cosmotron.ops.operation import Load, Store, TileType, Window
from cosmotron.ops.scales import blocks, in_scale_order, scale_windows
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.performance.machine import Machine
from cosmotron.performance.steps import Steps
from cosmotron.plan.dma import plan_dma

LINE_BYTES = 64
"""A beat on the bus costs whole lines of memory."""

_READ_CYCLES = 11
"""What the bus, and the stages that every loader has, add to the latency of memory."""

_WRITE_CYCLES = 9
"""From a storer's last beat to the answer of memory."""

_RESERVED_CYCLES = 7
_LOOKAHEAD, _REQUESTS, _MOST_CACHE_LINES = 84, 40, 256


@dataclass(frozen=True)
class BusTraffic:
    """A number for each tile."""

    words: np.ndarray
    """Beats on the bus."""
    requests: np.ndarray
    cycles: np.ndarray
    """That the engine takes, if it never waits for memory."""
    window: np.ndarray
    """The share of time for which its words hold the places that a loader reserves for them."""


class Engine:
    """The loader or storer of a process. That of an MX tensor has a second part for the scales."""

    def __init__(self, network: Network, process: Process, machine: Machine) -> None:
        operation, bus = process.operation, network.system.mapping.bus
        assert isinstance(operation, Load | Store)
        self.process, self.machine = process, machine
        self.tensor = tensor = network.system.tensors[operation.tensor]
        self.stream = stream = process.output or process.inputs[0]
        self.loads = isinstance(operation, Load)
        self.dma = plan_dma(network, process)
        self.word_bytes = max(bus // 8, LINE_BYTES)
        self.movers = [Mover(process, operation.windows, stream, tensor.format.stored_bytes, bus)]
        if tensor.format.is_scaled:
            windows = scale_windows(operation.windows, tensor.blocked_axis)
            rows, cols = windows[-2].length, windows[-1].length
            scales = Stream(TileType(rows, cols, INT8), min(stream.lanes, power_of_two(cols)))
            self.movers.append(Mover(process, windows, scales, 1, bus, fewest_cached=rows + 1))

    def latency(self, traffic: BusTraffic) -> int:
        """From a command to the first beat, or from the last beat to the answer of memory."""
        burst = round(traffic.words.sum() / max(traffic.requests.sum(), 1))
        scales = sum(mover.stream.beats + 2 for mover in self.movers[1:])
        reading = self.machine.memory_latency + _READ_CYCLES + self.dma.elements.loader_stages
        return (reading if self.loads else _WRITE_CYCLES) + max(burst - 1, 0) + scales

    def bus_cycles(self, words: np.ndarray | float) -> np.ndarray | float:
        return words * self.word_bytes / self.machine.memory_bandwidth

    def request_cycles(self, requests: np.ndarray | float) -> np.ndarray | float:
        """The share of time for which reads hold the places for outstanding requests."""
        held = self.machine.memory_latency + 1 if self.loads else 0
        return requests * held / self.machine.memory_requests

    def elements(self, tiles: Steps) -> np.ndarray:
        """How many of each tile's elements lie inside the tensor."""
        cuts = self.movers[0].cuts(tiles, self._shapes(tiles.values)[0])
        return np.prod([stop - first for first, stop in cuts], axis=0)

    def traffic(self, tiles: Steps) -> BusTraffic:
        """For tiles in the order in which they move."""
        parts = zip(self.movers, self._shapes(tiles.values), strict=True)
        moves = np.array([mover.moves(tiles, shape) for mover, shape in parts])
        words, requests, cycles = moves.swapaxes(0, 1)
        held = self.machine.memory_latency + _RESERVED_CYCLES if self.loads else 0
        places = np.array([[mover.words_ahead - mover.burst_words] for mover in self.movers])
        window = (words * held / places).max(axis=0)
        return BusTraffic(words.sum(axis=0), requests.sum(axis=0), cycles.max(axis=0), window)

    def _shapes(self, values: Mapping[str, int]) -> list[list[int]]:
        shape = [values[size] for size in self.tensor.shape]
        if len(self.movers) == 1:
            return [shape]
        *leading, along, lines = in_scale_order(shape, self.tensor.blocked_axis, 1)
        return [shape, [*leading, blocks(along), lines]]


class Mover:
    """Moves tiles of one array in memory. A word is one beat of the bus."""

    def __init__(
        self,
        process: Process,
        windows: Sequence[Window],
        stream: Stream,
        element_bytes: int,
        bus: int,
        fewest_cached: int = 0,
    ) -> None:
        self.windows, self.stream = windows, stream
        self.element_bits = 8 * element_bytes
        self.word_elements = bus // self.element_bits
        self.row_words = -(-stream.tile.cols // self.word_elements)
        self.burst_words = max(4, min(self.row_words, 16, 4096 // bus))
        counts = [*self._rows_between_steps(process), fewest_cached] if process.output else []
        self.cache_words = max((power_of_two(count) for count in counts if count), default=0)

    @property
    def rows_ahead(self) -> int:
        return -(-(_LOOKAHEAD + self.burst_words) // self.stream.row_beats) + 2

    @property
    def words_ahead(self) -> int:
        words = -(-_LOOKAHEAD * self.row_words // self.stream.row_beats)
        if self.stream.tile.cols < self.word_elements:
            words = min(words, _REQUESTS)
        return words + 2 * self.burst_words

    def _rows_between_steps(self, process: Process) -> Iterator[int]:
        """For each loop that takes short steps along the rows, if a cache could hold that many."""
        *outer, columns = self.windows
        loops, strides = process.nest.loops, dict(columns.start.terms)
        down = {symbol for window in outer for symbol in window.start.symbols}
        rows = math.prod(window.length for window in outer)
        for level, loop in enumerate(loops):
            count = rows * math.prod(n.maximum + 1 for n in loops[level + 1 :] if n.counter in down)
            is_short = 0 < abs(strides.get(loop.counter, 0)) < self.word_elements
            if is_short and count <= _MOST_CACHE_LINES:
                yield count

    def cuts(self, tiles: Steps, shape: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each axis, where each tile begins and ends inside the array."""
        cuts = []
        for window, extent in zip(self.windows, shape, strict=True):
            start = tiles.of(window.start)
            cuts.append((np.clip(start, 0, extent), np.clip(start + window.length, 0, extent)))
        return cuts

    def moves(self, tiles: Steps, shape: Sequence[int]) -> list[np.ndarray]:
        """The words, the requests and the cycles of each tile."""
        cuts = self.cuts(tiles, shape)
        corner = sum(first * math.prod(shape[axis + 1 :]) for axis, (first, _) in enumerate(cuts))
        width = cuts[-1][1] - cuts[-1][0]
        rows = np.prod([width > 0, *(stop - first for first, stop in cuts[:-1])], axis=0, dtype=int)
        tile = np.repeat(np.arange(len(tiles)), rows)
        row = np.arange(len(tile)) - np.repeat(np.cumsum(rows) - rows, rows)
        start = np.asarray(corner)[tile] + row * shape[-1]
        first, last = start // self.word_elements, (start + width[tile] - 1) // self.word_elements
        edge = start + np.minimum(width[tile], self.stream.lanes) - 1
        straddles = edge // self.word_elements > first

        words = last - first + 1
        if slots := self.cache_words:
            slot = ((cuts[-2][0][tile] if len(cuts) > 1 else 0) + row) % slots
            order = np.argsort(slot, kind="stable")
            kept = np.full(len(tile), -1)
            kept[order[1:]] = np.where(np.diff(slot[order]) == 0, last[order[:-1]], -1)
            words -= (first <= kept) & (kept <= last)
            first, last = first + (kept == first), last - (kept == last)

        # Rows that follow one another in memory share bursts.
        joins = np.zeros(len(tile), bool)
        joins[1:] = (first[1:] == last[:-1] + 1) & (words[:-1] > 0)
        before = np.cumsum(words) - words
        before -= np.maximum.accumulate(np.where(joins, 0, before))
        requests = -(-(before + words) // self.burst_words) + before // -self.burst_words

        words, requests, straddles = (
            np.bincount(tile, each, len(tiles)) for each in (words, requests, straddles)
        )
        return [words, requests, self.stream.beats + straddles]
