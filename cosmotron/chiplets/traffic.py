"""What loads and stores ask of memory, for dense tensors that each start a page."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.steps import Steps
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import power_of_two
from cosmotron.schedule.network import Network, Process

LINE_BYTES = 64
"""A beat on the bus costs whole lines of memory."""

READ_CYCLES = 22
"""What a loader and the bus add to the latency of memory."""

WRITE_CYCLES = 11
"""From a storer's last beat to the answer of memory."""

COMMANDS_HELD = 5
"""The stages of an engine's address pipeline."""

_RESERVED_CYCLES = 7
_LOOKAHEAD, _REQUESTS, _MOST_CACHE_LINES = 84, 40, 256


@dataclass(frozen=True)
class Traffic:
    """A number for each tile."""

    elements: np.ndarray
    words: np.ndarray
    """Beats on the bus."""
    requests: np.ndarray
    cycles: np.ndarray
    """That the engine takes, if it never waits for memory."""


class Engine:
    """The loader or storer of a process."""

    def __init__(self, network: Network, process: Process, machine: Machine) -> None:
        assert isinstance(process.operation, Load | Store)
        self.process, self.operation, self.machine = process, process.operation, machine
        self.tensor = network.system.tensors[self.operation.tensor]
        self.stream = process.output or process.inputs[0]
        self.loads = isinstance(self.operation, Load)
        bus = network.system.mapping.bus
        self.word_bytes = max(bus // 8, LINE_BYTES)
        self.word_elements = bus // (8 * self.tensor.format.stored_bytes)
        self.row_words = -(-self.stream.tile.cols // self.word_elements)
        self.burst_words = max(4, min(self.row_words, 16, 4096 // bus))

    @property
    def rows_ahead(self) -> int:
        return -(-(_LOOKAHEAD + self.burst_words) // self.stream.row_beats) + 2

    @property
    def words_ahead(self) -> int:
        words = -(-_LOOKAHEAD * self.row_words // self.stream.row_beats)
        if self.stream.tile.cols < self.word_elements:
            words = min(words, _REQUESTS)
        return words + 2 * self.burst_words

    @property
    def cache_words(self) -> int:
        *outer, columns = self.operation.windows
        loops, strides = self.process.nest.loops, dict(columns.start.terms)
        down = {symbol for window in outer for symbol in window.start.symbols}
        rows = math.prod(window.length for window in outer)
        counts = (
            rows * math.prod(n.maximum + 1 for n in loops[level + 1 :] if n.counter in down)
            for level, loop in enumerate(loops)
            if self.loads and 0 < abs(strides.get(loop.counter, 0)) < self.word_elements
        )
        return max((power_of_two(n) for n in counts if n <= _MOST_CACHE_LINES), default=0)

    def bus_cycles(self, words: np.ndarray | float) -> np.ndarray | float:
        return words * self.word_bytes / self.machine.memory_bandwidth

    def request_cycles(self, requests: np.ndarray | float) -> np.ndarray | float:
        """The share of time for which reads hold the places for outstanding requests."""
        held = self.machine.memory_latency + 1 if self.loads else 0
        return requests * held / self.machine.memory_requests

    def window_cycles(self, words: np.ndarray | float) -> np.ndarray | float:
        """The share of time for which words hold the places that a loader reserves for them."""
        held = self.machine.memory_latency + _RESERVED_CYCLES if self.loads else 0
        return words * held / (self.words_ahead - self.burst_words)

    def elements(self, tiles: Steps) -> np.ndarray:
        """How many of each tile's elements lie inside the tensor."""
        return np.prod([stop - first for first, stop in self._cuts(tiles)], axis=0)

    def _shape(self, values: Mapping[str, int]) -> list[int]:
        return [values[size] for size in self.tensor.shape]

    def _cuts(self, tiles: Steps) -> list[tuple[np.ndarray, np.ndarray]]:
        cuts = []
        for window, extent in zip(self.operation.windows, self._shape(tiles.values), strict=True):
            start = tiles.of(window.start)
            cuts.append((np.clip(start, 0, extent), np.clip(start + window.length, 0, extent)))
        return cuts

    def traffic(self, tiles: Steps) -> Traffic:
        """For tiles in the order in which they move."""
        cuts, shape, elements = self._cuts(tiles), self._shape(tiles.values), self.elements(tiles)
        corner = sum(first * math.prod(shape[axis + 1 :]) for axis, (first, _) in enumerate(cuts))
        width = cuts[-1][1] - cuts[-1][0]
        rows = elements // np.maximum(width, 1)
        tile = np.repeat(np.arange(len(tiles)), rows)
        row = np.arange(len(tile)) - np.repeat(np.cumsum(rows) - rows, rows)
        start = np.asarray(corner)[tile] + row * shape[-1]
        first, last = start // self.word_elements, (start + width[tile] - 1) // self.word_elements
        edge = start + np.minimum(width[tile], self.stream.lanes) - 1
        straddles = edge // self.word_elements > first

        if slots := self.cache_words:
            slot = ((cuts[-2][0][tile] if len(cuts) > 1 else 0) + row) % slots
            order = np.argsort(slot, kind="stable")
            later, earlier = order[1:], order[:-1]
            same = (slot[later] == slot[earlier]) & (first[later] == last[earlier])
            first[later[same]] += 1
        words = last - first + 1

        # Rows that follow one another in memory share bursts.
        joins = np.zeros(len(tile), bool)
        joins[1:] = (first[1:] == last[:-1] + 1) & (words[:-1] > 0)
        before = np.cumsum(words) - words
        before -= np.maximum.accumulate(np.where(joins, 0, before))
        requests = -(-(before + words) // self.burst_words) + before // -self.burst_words

        words, requests, straddles = (
            np.bincount(tile, each, len(tiles)) for each in (words, requests, straddles)
        )
        return Traffic(elements, words, requests, self.stream.beats + straddles)
