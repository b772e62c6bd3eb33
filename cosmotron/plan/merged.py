"""How a loader puts a tile with taps together from pieces, which are ordinary tiles.

Where the taps make the tile's rows, the pieces follow each other as they are. Where they make its
columns, a piece is one row of the tensor. Pieces then pass through a shift register, so that rows
of the tile whose windows overlap share them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from cosmotron.ops.operation import Window
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.panels import MOST_PANEL_ROWS, Panel
from cosmotron.poly.affine import Affine


class PieceLoop(NamedTuple):
    axis: int
    offsets: range
    """What it adds to the tile's start along that axis."""

    @property
    def counter(self) -> str:
        return f"piece.axis{self.axis}"


@dataclass(frozen=True)
class Merged:
    stream: Stream
    """The whole tiles."""
    piece: Stream
    loops: tuple[PieceLoop, ...]
    """Those that list the pieces of a tile, outermost first."""
    row_taps: range | None = None
    """If the taps make columns: which trips of the first loop a row takes, from its own on."""
    row_step: int = 1
    """The trips of that loop from one row to the next."""

    @property
    def pieces(self) -> int:
        return math.prod(len(loop.offsets) for loop in self.loops)

    @property
    def trip_beats(self) -> int:
        """The beats of one trip of the first loop."""
        return self.pieces // len(self.loops[0].offsets) * self.piece.beats

    @property
    def held_beats(self) -> int:
        """The length of the shift register."""
        return (self.row_taps[-1] + 1) * self.trip_beats if self.row_taps else 0

    @property
    def sources(self) -> list[tuple[int, int]]:
        """For each column, the beat of the full shift register, oldest first, and its lane."""
        lanes = self.piece.lanes
        return [
            (tap * self.trip_beats + piece + col // lanes, col % lanes)
            for piece in range(0, self.trip_beats, self.piece.beats)
            for tap in self.row_taps or ()
            for col in range(self.piece.tile.cols)
        ]

    @property
    def extra_cycles(self) -> int:
        """Those of a tile in which no beat of a piece is taken, since a row is leaving."""
        return self.stream.beats - self.stream.tile.rows if self.row_taps else 0

    @property
    def panel(self) -> Panel | None:
        """Pieces are short, so each keeps its lines for the one that follows it in memory."""
        if not self.row_taps:
            return None
        lengths = [1] * (self.loops[0].axis + 1)
        for loop in self.loops[1:]:
            lengths[loop.axis] = power_of_two(loop.offsets[-1] + 1)
        panel = Panel(tuple(lengths), self.piece.tile.cols)
        return panel if panel.slots <= MOST_PANEL_ROWS else None


def plan_merged(windows: tuple[Window, ...], stream: Stream) -> Merged | None:
    if not any(window.taps for window in windows):
        return None
    *leading, rows, cols = windows
    loops = tuple(
        PieceLoop(axis, window.taps) for axis, window in enumerate(leading) if window.taps
    )
    if not cols.taps:
        return Merged(
            stream, replace(stream, tile=replace(stream.tile, rows=len(rows.taps))), loops
        )
    tile = replace(stream.tile, rows=1, cols=len(cols.taps))
    piece = Stream(tile, min(stream.lanes, power_of_two(tile.cols)))
    across = PieceLoop(len(leading), range(rows.reach + rows.tap_reach - 1))
    return Merged(stream, piece, (across, *loops), rows.taps or range(1), rows.step)


def piece_windows(windows: tuple[Window, ...], merged: Merged | None) -> tuple[Window, ...]:
    """Those of one piece, in terms of the counters of `merged.loops`."""
    if not merged:
        return windows
    moves = {loop.axis: Affine.of(loop.counter) * loop.offsets.step for loop in merged.loops}
    return tuple(
        Window(window.start + moves[axis], 1)
        if axis in moves
        else Window(window.start, len(window.taps))
        if window.taps
        else window
        for axis, window in enumerate(windows)
    )
