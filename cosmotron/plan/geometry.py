"""The shape of one loader or storer, and the depths of its RAMs and queues.

A line is one aligned word of the memory bus, or several for a loader that is spread over ports. A
loader asks for lines ahead of their use, joined into bursts, and cuts them into beats. A storer
gathers beats into lines. Where the rows of a tile are too short for a burst, either keeps a panel
of neighbouring tiles, and moves each of its rows as one run of lines.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from cosmotron.ir.system import MAX_SIZE
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.machine import FAR, REFERENCE
from cosmotron.plan.panels import Panel

ADDRESS_BITS = 64
STRIDE_BITS = 32
START_BITS = 32
EXTENT_BITS = MAX_SIZE.bit_length()

PAGE_BYTES = 4096
"""No burst crosses a multiple of this."""

LEAST_BURST_LINES = 4
BLOCK_RAM_DEPTH = 512

_LAPS_BITS = 10
"""A cache counts so many bits of laps round its ring. It is emptied when they overflow."""

NEAR_BITS = 16
"""A cache subtracts only so many bits of line numbers. A row hits only if the others are equal."""

STROBED_BYTE = 9
"""A storer's panel keeps each byte's strobe above it."""

_MOST_SPARE_RUNS = 16

LEVELS_A_STAGE = 4
"""How many two-way multiplexers in series fit into a clock cycle."""

CYCLES_ON_THE_WAY, _BURSTS_ON_THE_WAY = 20, 8
"""What the way from a loader to memory and back adds to a `MemoryTiming`."""


class MemoryTiming(NamedTuple):
    """The memory that a loader is sized for."""

    latency: int
    """Cycles from a request to its first line."""
    bursts: int
    """How many may be unanswered at once."""


REFERENCE_MEMORY = MemoryTiming(REFERENCE.memory_latency, REFERENCE.memory_requests)
FAR_MEMORY = MemoryTiming(FAR.memory_latency, FAR.memory_requests)


@dataclass(frozen=True)
class Geometry:
    """The tiles that a loader or storer cuts from one array in memory, and the sizes it needs."""

    stream: Stream
    windows: tuple[tuple[int, bool], ...]
    """The `length` and `fill` of each axis's `Window`."""
    pad_bits: int
    """The bit pattern of an element outside the tensor."""
    bus: int
    panel: Panel | None = None
    burst_lines: int = LEAST_BURST_LINES
    """The longest burst."""
    memory: MemoryTiming = REFERENCE_MEMORY
    tile_cycles: int = 1
    """The average time from one tile to the next, while the array works at full speed."""

    block_tiles: int = 1
    """Those that the array takes for one step on a block."""

    def __post_init__(self) -> None:
        tile = self.stream.tile
        lengths = [1, *(length for length, _ in self.windows)]
        if lengths[-2:] != [tile.rows, tile.cols] or any(n != 1 for n in lengths[:-2]):
            raise ValueError(f"windows of lengths {lengths[1:]} do not cut a {tile} tile")
        if self.stream.lanes > self.line_elements:
            raise ValueError(f"a beat of {self.stream} is wider than the {self.bus}-bit bus")

    @property
    def modes(self) -> tuple[Geometry, ...]:
        """The kinds of tile that the engine can be set to. `plan.modes` makes one with several."""
        return (self,)

    @property
    def rank(self) -> int:
        return len(self.windows)

    @property
    def element_bits(self) -> int:
        return self.stream.tile.format.bits

    @property
    def line_elements(self) -> int:
        return self.bus // self.element_bits

    @property
    def line_beats(self) -> int:
        return self.line_elements // self.stream.lanes

    @property
    def line_bits(self) -> int:
        """The width of a line's number: its address without the bytes inside it."""
        return ADDRESS_BITS - (self.bus // 8 - 1).bit_length()

    @property
    def row_lines(self) -> int:
        """The lines in one aligned row of a tile."""
        return -(-self.stream.tile.cols // self.line_elements)

    @property
    def slots(self) -> int:
        """The rows of the panel. Each has a slot, which describes its latest run."""
        return self.panel.slots if self.panel else 0

    @property
    def held_rows(self) -> int:
        return (self.panel.held_rows or self.slots) if self.panel else 0

    @property
    def run_cols(self) -> int:
        return self.panel.cols if self.panel else self.stream.tile.cols

    @property
    def run_lines(self) -> int:
        """The lines in one aligned row of the panel."""
        return -(-self.run_cols // self.line_elements)

    @property
    def line_rate(self) -> float:
        """The lines that the array takes in a cycle, on average."""
        tile = self.stream.tile
        lines = tile.cols / self.line_elements if self.panel else self.row_lines
        return tile.rows * lines / max(self.tile_cycles, self.stream.beats)

    @property
    def rows_ahead(self) -> int:
        """The rows that a loader has looked up and not yet delivered.

        That is enough for a beat a cycle from the reference memory, and for the array's pace from
        the planned one. A panel's runs are asked for all at once, in turns with other loaders'.
        """
        fastest = REFERENCE_MEMORY.latency + CYCLES_ON_THE_WAY + LEAST_BURST_LINES
        a_run = max(2 * self.memory.latency / self.memory.bursts, self.run_lines)
        cycles = self.memory.latency + CYCLES_ON_THE_WAY + self.burst_lines + self.held_rows * a_run
        paced = cycles * self.stream.tile.rows / max(self.tile_cycles, self.stream.beats)
        rows = max(fastest / self.stream.row_beats, min(paced, BLOCK_RAM_DEPTH - 4))
        return math.ceil(rows) + 2

    @property
    def first_lines(self) -> int:
        """Those that a loader must fetch before all PEs can start."""
        if self.panel:
            return self.held_rows * self.run_lines
        return self.block_tiles * self.stream.tile.rows * self.row_lines

    @property
    def cache_lines(self) -> int:
        """The latest lines, which a loader keeps: a run for each row, aligned or not."""
        return self.held_rows * (self.run_lines + 1)

    @property
    def least_lines_ahead(self) -> int:
        """The lines that a loader must be able to ask for before it uses them.

        It hides both latencies, as for `rows_ahead`. Of a panel it needs at least half, since the
        first tiles take a line from every run, and more as it keeps the bus busier.
        """

        def needed(memory: MemoryTiming, rate: float) -> float:
            panel = self.first_lines * max(rate, 1 / 2) if self.panel else 0
            return (memory.latency + CYCLES_ON_THE_WAY) * rate + 2 * self.burst_lines + panel

        cols, row_beats = self.stream.tile.cols, self.stream.row_beats
        full_rate = cols / self.line_elements / row_beats
        paced = needed(self.memory, self.line_rate)
        streaming = needed(REFERENCE_MEMORY, full_rate) if self.panel else 0
        # Where the tensor is narrower than the panel, each row is a burst of its own.
        fastest = (REFERENCE_MEMORY.latency + CYCLES_ON_THE_WAY) * self.row_lines / row_beats
        if cols < self.line_elements:  # such rows seldom join into bursts
            fastest = min(fastest, REFERENCE_MEMORY.bursts + _BURSTS_ON_THE_WAY)
        fastest += max(self.burst_lines, 2 * LEAST_BURST_LINES)
        return math.ceil(max(paced, streaming, fastest))

    @property
    def loader_lines(self) -> int:
        """The depth of a loader's ring, which holds both the cache and the lines that wait."""
        least = self.cache_lines + self.least_lines_ahead
        return power_of_two(least) if self.panel else least

    @property
    def lines_ahead(self) -> int:
        return self.loader_lines - self.cache_lines

    @property
    def place_bits(self) -> int:
        """A place in the ring has two bits more than its address, so that two can be ordered."""
        return (self.loader_lines - 1).bit_length() + 2

    @property
    def position_bits(self) -> int:
        """The width of a count of all the lines that have passed through the ring."""
        return (self.loader_lines - 1).bit_length() + _LAPS_BITS

    @property
    def storer_lines(self) -> int:
        """The depth of the queue in which a storer gathers lines, and without a panel bursts."""
        return 8 if self.panel else power_of_two(2 * self.burst_lines + 8)

    @property
    def spare_runs(self) -> int:
        """Those that a storer with a panel can gather while it writes others."""
        return min(max(self.slots, 4), _MOST_SPARE_RUNS)

    @property
    def storer_runs(self) -> int:
        """The runs for which a storer has room, each of `burst_lines`."""
        return self.slots + self.spare_runs if self.panel else 0

    @property
    def copies_corner(self) -> bool:
        """Whether a further register holds a tile's address while its rows are listed."""
        return self.stream.beats > 1

    @property
    def address_stages(self) -> int:
        """Cycles from a command to the address of its first row. A tree adds up the strides."""
        return 5 + max(self.rank - 2, 0).bit_length() + self.copies_corner

    @property
    def rotation_levels(self) -> list[int]:
        """How a loader spreads the levels of the rotation that aligns a beat.

        The first number is for the multiplexer that picks the beat from its line, the second for
        the rest of that cycle, and each further one for a pipeline stage of its own.
        """
        left = self.stream.lanes.bit_length() - 1
        levels = [left % 2 if self.line_beats == 1 else 0]
        # Picking the beat takes up levels too, in whole four-way multiplexers.
        picking = self.line_beats.bit_length()
        levels.append(min(max(LEVELS_A_STAGE - picking - picking % 2, 0), left - levels[0]))
        while sum(levels) < left:
            levels.append(min(LEVELS_A_STAGE, left - sum(levels)))
        return levels

    @property
    def loader_stages(self) -> int:
        """The pipeline stages that vary among loaders: for addresses, cache and alignment."""
        return self.address_stages + 6 * bool(self.panel) + len(self.rotation_levels) - 2
