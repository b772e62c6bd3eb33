"""Divides the storage of a DMA engine between its own memories and the adapter of its pointer.

Vitis gives a pointer room for all its open bursts at their longest. That room does the work of a
part of the RTL's ring or runs, and is taken from them.
"""

from typing import NamedTuple

from cosmotron.hls.wiring import FULL_RATE
from cosmotron.ops.stream import power_of_two
from cosmotron.plan.geometry import PAGE_BYTES, REFERENCE_MEMORY, Geometry

PATIENCE = 16
"""The rows for which a burst waits to be joined by more lines."""

_LONGEST_AXI_BURST = 256
_OPEN_WRITES, _LEAST_SPARE_RUNS = 8, 4
_ROW_BITS = 64
"""What the record of a row has more than the RTL's."""


class Adapter(NamedTuple):
    bursts: int
    """How many may be open."""
    burst_words: int
    """It splits a longer one."""


class LoaderSizes(NamedTuple):
    adapter: Adapter
    cache_lines: int
    ring_lines: int
    rows_ahead: int


TABLE_SIZES = LoaderSizes(Adapter(2, 1), cache_lines=2, ring_lines=4, rows_ahead=2 * PATIENCE)
"""For the numbers of pages, of which one line serves many rows."""


class StorerSizes(NamedTuple):
    adapter: Adapter
    runs: int


def _words(lines: int, geometry: Geometry, bus: int) -> int:
    """The longest burst that Vitis can be told, of at most so many lines."""
    words = power_of_two(max(lines, 1) + 1) // 2 * geometry.bus // bus
    return min(words, 8 * PAGE_BYTES // bus, _LONGEST_AXI_BURST)


def loader_sizes(geometry: Geometry, bus: int, ports: int) -> LoaderSizes:
    cache = max(geometry.cache_lines, geometry.run_lines + 1)
    # `fetch` asks for nothing while it waits for a word, which can double the way of a row.
    rows = geometry.rows_ahead * (1 if geometry.panel else 2) + PATIENCE
    lines = geometry.loader_lines - rows * _ROW_BITS // geometry.bus * bool(geometry.panel)
    spare = max(lines - cache - FULL_RATE, geometry.burst_lines)
    if geometry.panel:
        # Its first tile needs a line of every run, so the ring should take in the next panel early.
        spare -= min(geometry.first_lines, spare // 2)
    # Rows of one line seldom join, so they need many bursts more than long ones.
    most = REFERENCE_MEMORY.bursts
    longest = geometry.burst_lines if geometry.run_lines > 1 else spare // most
    words = _words(min(longest, geometry.burst_lines), geometry, bus)
    adapter = Adapter(max(min(spare * geometry.bus // bus // words, most), 1), words)
    left = lines - ports * adapter.bursts * words * bus // geometry.bus
    ring = max(cache + FULL_RATE, left * bool(geometry.panel))
    return LoaderSizes(adapter, cache, ring + ring % 2, rows)


def storer_sizes(geometry: Geometry) -> StorerSizes:
    spare = max(geometry.spare_runs // 2, _LEAST_SPARE_RUNS)
    words = _words(2 * geometry.burst_lines - 1, geometry, geometry.bus)
    return StorerSizes(Adapter(_OPEN_WRITES, words), geometry.slots + spare)
