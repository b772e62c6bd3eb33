"""The runs of consecutive lines that an engine moves for its rows, by the rules of `rtl/dma/`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cosmotron.plan.geometry import PAGE_BYTES, Geometry


class Runs(NamedTuple):
    """A number for each run, in the order in which they move."""

    tiles: np.ndarray
    """The tile that sets it off."""
    firsts: np.ndarray
    lines: np.ndarray


def requests_of(geometry: Geometry, runs: Runs) -> np.ndarray:
    """The bursts that begin in each run. Runs that follow one another in memory share them."""
    joins = np.zeros(len(runs.lines), bool)
    joins[1:] = runs.firsts[1:] == (runs.firsts + runs.lines)[:-1]
    before = np.cumsum(runs.lines) - runs.lines
    before -= np.maximum.accumulate(np.where(joins, 0, before))
    return -(-(before + runs.lines) // geometry.burst_lines) + before // -geometry.burst_lines


def fetched(geometry: Geometry, rows: Runs, slots: np.ndarray, reaches: np.ndarray) -> Runs:
    """What a loader reads for `rows`. One that misses the cache reads on to a line of `reaches`."""
    misses, head, kept = [], 0, geometry.cache_lines
    latest = [(0, -1, 0)] * geometry.slots
    columns = rows.firsts, rows.firsts + rows.lines - 1, slots, reaches
    for row, (first, last, slot, reach) in enumerate(_by_rows(*columns)):
        begins, ends, position = latest[slot]
        if first < begins or last > ends or position < head - kept:
            misses.append(row)
            latest[slot] = first, reach, head
            head += reach - first + 1
    return Runs(rows.tiles[misses], rows.firsts[misses], (reaches - rows.firsts + 1)[misses])


def combined(geometry: Geometry, rows: Runs, slots: np.ndarray, fill_lines: np.ndarray) -> Runs:
    """The bursts that a storer makes of `rows`, of which some fill their last lines to the end."""
    closed: list[tuple[int, int, int]] = []
    opened: dict[int, tuple[int, int]] = {}
    longest, page = geometry.burst_lines, 8 * PAGE_BYTES // geometry.bus
    for tile, first, count, slot, fills in _by_rows(*rows, slots, fill_lines):
        for line in range(first, first + count):
            begins, lines = opened.pop(slot, (line, 0))
            follows = line == begins + lines and lines < longest and line % page
            if lines and not (follows or line == begins + lines - 1):
                closed.append((tile, begins, lines))
                begins = line
            lines = line - begins + 1
            if lines == longest and (fills or line < first + count - 1):
                closed.append((tile, begins, lines))
            else:
                opened[slot] = begins, lines
    closed += [(rows.tiles[-1], *run) for run in opened.values()]
    return Runs(*np.array(closed, int).reshape(-1, 3).T)


def _by_rows(*columns: np.ndarray) -> Iterator[tuple[int, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
