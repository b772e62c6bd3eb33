"""The coordinates of the picture's rows, or of its columns, with room between them for wires."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Literal

Side = Literal[-1, 1]
"""Before a band, or after it."""

_PIN_PITCH = 19
_TRACK_PITCH = 8
_CLEARANCE = 14
"""Between a band and its nearest track: room for an arrowhead."""


class Spacing:
    """Spaces out *bands*, which are the rows of boxes or else the columns.

    A wire meets a box at a *pin*, which lies at the same height in every band, and passes a box on
    a *track* beside the band. Asking for a pin or a track reserves it and moves the bands apart, so
    coordinates are final only once every wire has been routed.
    """

    def __init__(self, bands: Iterable[int], size: int, gap: int, fixed: Mapping[int, int]) -> None:
        """A band is at least `size` wide and grows with its pins, unless `fixed` gives its size."""
        self._bands = sorted(bands)
        self._size, self._gap, self._fixed = size, gap, fixed
        self._pins: list[Hashable] = []
        self._tracks: dict[tuple[int, Side], list[Hashable]] = {}

    def size(self, band: int) -> int:
        return self._fixed.get(band) or max(self._size, (len(self._pins) + 1) * _PIN_PITCH)

    def start(self, band: int) -> float:
        position = self._room(self._bands[0], -1)
        for before, after in zip(self._bands, self._bands[1:], strict=False):
            if before == band:
                break
            position += self.size(before) + self._gutter(before, after)
        return position

    def edge(self, band: int, side: Side) -> float:
        return self.start(band) + (self.size(band) if side > 0 else 0)

    def pin(self, band: int, key: Hashable) -> float:
        number = _reserve(self._pins, key)
        return self.start(band) + self.size(band) * (number + 1) / (len(self._pins) + 1)

    def track(self, band: int, side: Side, key: Hashable) -> float:
        number = _reserve(self._tracks.setdefault((band, side), []), key)
        return self.edge(band, side) + side * (_CLEARANCE + number * _TRACK_PITCH)

    @property
    def length(self) -> float:
        return self.edge(self._bands[-1], 1) + self._room(self._bands[-1], 1)

    def _room(self, band: int, side: Side) -> int:
        tracks = len(self._tracks.get((band, side), ()))
        return _CLEARANCE + (tracks - 1) * _TRACK_PITCH if tracks else 0

    def _gutter(self, before: int, after: int) -> int:
        return max(self._gap, self._room(before, 1) + self._room(after, -1) + self._gap // 2)


def _reserve(keys: list[Hashable], key: Hashable) -> int:
    if key not in keys:
        keys.append(key)
    return keys.index(key)
