"""One direction of the picture: a line of cells, with room between them for wires."""

from collections.abc import Hashable, Iterable
from typing import Literal

Side = Literal[-1, 1]
"""Before a cell, or after it."""

_LANE_PITCH = 19
_TRACK_PITCH = 8
_CLEARANCE = 14
"""Between a cell and its nearest track: room for an arrowhead."""


class Axis:
    """Wires meet a cell in *lanes*, the same in every cell, and pass it on *tracks* beside it.

    Asking for a lane or a track reserves it and moves the cells apart. So coordinates are final
    only once every wire has been asked for.
    """

    def __init__(self, cells: Iterable[int], size: int, gap: int, thin: dict[int, int]) -> None:
        self._cells = sorted(cells)
        self._size, self._gap, self._thin = size, gap, thin
        self._lanes: list[Hashable] = []
        self._tracks: dict[tuple[int, Side], list[Hashable]] = {}

    def size(self, cell: int) -> int:
        return self._thin.get(cell) or max(self._size, (len(self._lanes) + 1) * _LANE_PITCH)

    def start(self, cell: int) -> float:
        position = self._room(self._cells[0], -1)
        for before, after in zip(self._cells, self._cells[1:], strict=False):
            if before == cell:
                break
            position += self.size(before) + self._gutter(before, after)
        return position

    def edge(self, cell: int, side: Side) -> float:
        return self.start(cell) + (self.size(cell) if side > 0 else 0)

    def lane(self, cell: int, key: Hashable) -> float:
        number = _reserve(self._lanes, key)
        return self.start(cell) + self.size(cell) * (number + 1) / (len(self._lanes) + 1)

    def track(self, cell: int, side: Side, key: Hashable) -> float:
        number = _reserve(self._tracks.setdefault((cell, side), []), key)
        return self.edge(cell, side) + side * (_CLEARANCE + number * _TRACK_PITCH)

    @property
    def length(self) -> float:
        return self.edge(self._cells[-1], 1) + self._room(self._cells[-1], 1)

    def _room(self, cell: int, side: Side) -> int:
        tracks = len(self._tracks.get((cell, side), ()))
        return _CLEARANCE + (tracks - 1) * _TRACK_PITCH if tracks else 0

    def _gutter(self, before: int, after: int) -> int:
        return max(self._gap, self._room(before, 1) + self._room(after, -1) + self._gap // 2)


def _reserve(keys: list[Hashable], key: Hashable) -> int:
    if key not in keys:
        keys.append(key)
    return keys.index(key)
