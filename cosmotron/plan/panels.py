"""Finds the neighbouring tiles that a loader or storer can move in the same bursts.

The rows of a tile are often too short for a burst. But where a loop moves along the rows, the
tiles that follow continue them. Those tiles, with all that is moved between them, form a panel.
Where windows overlap, a panel is a line buffer: it holds the rows that later tiles read again.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from cosmotron.ir.network import Nest
from cosmotron.ops.operation import Window
from cosmotron.ops.stream import power_of_two
from cosmotron.poly.affine import Affine

MOST_PANEL_ROWS = 256
_MOST_COLS = 1 << 14


class Panel(NamedTuple):
    """A part of an array that the loops finish before they return to any of its rows."""

    lengths: tuple[int, ...]
    """Along each axis but the last: a power of two, so that an index's low bits name a row."""
    cols: int
    held_rows: int = 0
    """How many rows it holds at one time, if not one for each slot."""

    @property
    def slots(self) -> int:
        return math.prod(self.lengths)


def panels(
    nest: Nest, windows: tuple[Window, ...], line_elements: int, lines: int, loads: bool
) -> list[Panel]:
    """Those that an engine may keep, from about `lines` wide down to the narrowest that helps."""
    widths = (lines >> halvings for halvings in range(lines.bit_length() - (not loads)))
    found = (_neighbours(nest, windows, line_elements, n * line_elements) for n in widths)
    options = [panel for panel in found if panel]
    repeated = _repeated(nest, windows) if loads else None
    if repeated and all(repeated.cols > panel.cols for panel in options):
        options.insert(0, repeated)
    return options


def line_buffers(
    nest: Nest, windows: tuple[Window, ...], sliding: Mapping[str, int], wanted_cols: int
) -> Iterator[Panel]:
    """For each loop that returns to elements, all that is read until it does; innermost first.

    `sliding` has the trips of the loops that move a window, at the spec's sizes. With more trips
    than that, a loader finds fewer rows in its buffer.
    """
    box, has_slid = [window.length for window in windows], False
    for loop in reversed(nest.loops):
        steps = [abs(slope) for slope in _slopes(windows, loop.counter)]
        if any(loop.counter in w.start.symbols for w in windows) and not any(steps):
            return
        trips = sliding.get(loop.counter, loop.maximum + 1)
        has_slid |= loop.counter in sliding and any(steps)
        returns = has_slid and trips > 1 and all(map(Fraction.__lt__, steps, box))
        is_endless = loop.role == "outer" and loop.counter not in sliding and any(steps)
        if not is_endless:
            box = [n + math.ceil(step * (trips - 1)) for n, step in zip(box, steps, strict=True)]
        *lengths, cols = box
        cols = max(cols, wanted_cols) if is_endless and steps[-1] else cols
        panel = Panel(tuple(map(power_of_two, lengths)), cols, math.prod(lengths))
        if returns and panel.slots <= MOST_PANEL_ROWS and cols <= _MOST_COLS:
            yield panel
        if is_endless:
            return


def _repeated(nest: Nest, windows: tuple[Window, ...]) -> Panel | None:
    """All that is read between two steps that take the same tiles, as those of `k // 4` do."""
    lengths = [window.length for window in windows]
    for loop in reversed(nest.loops):
        slopes = [abs(slope) for slope in _slopes(windows, loop.counter)]
        if 0 < max(slopes) < 1:
            panel = Panel(tuple(map(power_of_two, lengths[:-1])), lengths[-1])
            return panel if panel.slots <= MOST_PANEL_ROWS and panel.cols <= _MOST_COLS else None
        lengths = [n + math.ceil(s * loop.maximum) for n, s in zip(lengths, slopes, strict=True)]
    return None


def _neighbours(
    nest: Nest, windows: tuple[Window, ...], line_elements: int, wanted_cols: int
) -> Panel | None:
    """The panel whose width comes nearest to `wanted_cols`. None if tiles gain nothing from one.

    It grows loop by loop, from the innermost. The steps of a loop that is too long are split
    evenly among panels, so that the last of them reaches little further than the loop does.
    """
    *outer, columns = windows
    lengths, cols, panel = [window.length for window in outer], columns.length, None
    for loop in reversed(nest.loops):
        along, down = _slope(columns.start, loop.counter), _slopes(outer, loop.counter)
        wraps = any(loop.counter in w.start.symbols for w in windows) and not (along or any(down))
        if wraps or (along and any(down)) or abs(along) > max(cols, line_elements):
            break
        lengths = [n + math.ceil(abs(s) * loop.maximum) for n, s in zip(lengths, down, strict=True)]
        rows = tuple(map(power_of_two, lengths))
        if math.prod(rows) > MOST_PANEL_ROWS:
            break
        if not along:
            continue
        # Runs only reach forward, so a loop that goes back finds no more than shared lines.
        trips, fitting = loop.maximum + 1, 1 + max(wanted_cols - cols, 0) // abs(along)
        taken = math.ceil(trips / math.ceil(trips / fitting)) if along > 0 else 1
        cols += math.ceil(along * (taken - 1))
        if taken > 1 or abs(along) < line_elements:
            panel = Panel(rows, cols)
        if taken < trips:
            break
    return panel


def _slopes(windows: Sequence[Window], counter: str) -> list[Fraction]:
    return [_slope(window.start, counter) for window in windows]


def _slope(start: Affine, counter: str) -> Fraction:
    """How far a start moves, on average, in one step of a counter."""
    period, origin = start.period(counter), dict.fromkeys(start.symbols, 0)
    return Fraction(start.evaluate(origin | {counter: period}) - start.evaluate(origin), period)
