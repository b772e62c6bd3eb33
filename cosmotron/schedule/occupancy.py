"""In what order tiles pass through a channel, and how many wait in it at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cosmotron.poly.sets import Map, Set, extreme, for_any_parameters, isl
from cosmotron.schedule.graph import is_identity

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out

# Coalescing compares all pairs of pieces, which for hundreds of them takes minutes.
_MOST_TO_COALESCE = 64


@dataclass(frozen=True, eq=False)
class TileOrder:
    """When the tiles of one channel are sent and read, under the sequential schedule."""

    source: Map
    """From the timestamp of each read to the timestamp at which its tile is sent."""
    places: tuple[int, ...]
    """The dimensions of a timestamp that tell the channel's copies apart."""
    at_sender: bool
    """Whether those are dimensions of the sender's timestamp, and not of the receiver's."""

    @cached_property
    def sent(self) -> Set:
        """The timestamps at which a tile is sent."""
        return self.source.range()

    @cached_property
    def is_immediate(self) -> bool:
        """Whether each tile is read at the very timestamp at which it is sent."""
        return is_identity(self.source)

    @cached_property
    def in_order(self) -> bool:
        """Whether each tile is read once, and in the order of sending."""
        if self.is_immediate:
            return True
        overtaking = self._tiles_read_later().intersect(self._in_one_copy(isl.Map.lex_ge))
        return bool(overtaking.is_empty())

    def queues(self) -> list[TileOrder] | None:
        """The channel as one FIFO, or as one for each loop that carries some of its tiles.

        None if neither keeps the tiles in order, so that it needs a buffer.
        """
        if self.in_order:
            return [self]
        if not self._tile.is_injective():
            return None
        pieces, rest = [], self.source
        for dim in range(self._rank):
            pieces.append(rest.order_gt(_IN, dim, _OUT, dim))
            rest = rest.equate(_IN, dim, _OUT, dim)
        queues = [replace(self, source=p.coalesce()) for p in [*pieces, rest] if not p.is_empty()]
        return queues if all(queue.in_order for queue in queues) else None

    @cached_property
    def last_reads(self) -> Set:
        """The timestamps of the reads after which a tile is not needed again."""
        again = self._tile.apply_range(self._tile.reverse()).intersect(isl.Map.lex_lt(self._space))
        return self.source.domain().subtract(again.domain()).coalesce()

    def moduli(self, bounds: Set) -> list[int] | None:
        """A modulus for each dimension, so that tiles which wait together differ in a remainder.

        This is modular array contraction: the remainders can address a buffer, and the product of
        the moduli bounds the number of waiting tiles. None if that has no bound at the sizes in
        `bounds`. The dimensions may be taken in any order, so the better of two is used.
        """
        if self.is_immediate:
            return [1] * self._rank
        distances = self._waiting_distances.intersect_params(bounds)
        orders = range(self._rank), range(self._rank - 1, -1, -1)
        found = [moduli for order in orders if (moduli := _successive_moduli(distances, order))]
        return min(found, key=math.prod, default=None)

    @property
    def _rank(self) -> int:
        return int(self.source.dim(_IN))

    @property
    def _space(self) -> object:
        return self.source.domain().get_space()

    @cached_property
    def _tile(self) -> Map:
        """From a read to its tile: the timestamp of sending, then the copy of the channel."""
        tile = self.source.add_dims(_OUT, len(self.places))
        for n, dim in enumerate(self.places):
            tile = tile.equate(_OUT if self.at_sender else _IN, dim, _OUT, self._rank + n)
        return tile

    def _in_one_copy(self, ordering: Callable[[Any], Map]) -> Map:
        """The pairs of tiles in one copy of the channel whose timestamps are so ordered."""
        count = len(self.places)
        pairs = ordering(self._space).add_dims(_IN, count).add_dims(_OUT, count)
        for dim in range(self._rank, self._rank + count):
            pairs = pairs.equate(_IN, dim, _OUT, dim)
        return pairs

    def _tiles_read_later(self) -> Map:
        later = isl.Map.lex_lt(self._space)
        if not self.at_sender:
            for dim in self.places:
                later = later.equate(_IN, dim, _OUT, dim)
        return self._tile.reverse().apply_range(later).apply_range(self._tile)

    @cached_property
    def _waiting_distances(self) -> Set:
        """From each tile to those sent after it and before a read of it.

        A queue leaves out a tile sent at the very timestamp of the read, and has one more place.
        """
        before = (isl.Map.lex_gt if self.in_order else isl.Map.lex_ge)(self._space)
        pairs = self._tile.reverse().apply_range(before.add_dims(_OUT, len(self.places)))
        pairs = pairs.intersect(self._in_one_copy(isl.Map.lex_lt))
        distances = pairs.intersect_range(self._tile.range().coalesce()).deltas()
        return distances if distances.n_basic_set() > _MOST_TO_COALESCE else distances.coalesce()


def _successive_moduli(distances: Set, order: Sequence[int]) -> list[int] | None:
    """Lefebvre and Feautrier's successive moduli; None if a distance has no bound.

    A dimension's modulus exceeds its largest distance among the pairs of tiles that the dimensions
    before it do not tell apart.
    """
    distances = for_any_parameters(distances)
    moduli = [1] * len(order)
    for dim in order:
        if distances.is_empty():
            break
        low, high = (extreme(distances, dim, largest=largest) for largest in (False, True))
        if low is None or high is None:
            return None
        moduli[dim] = max(high, -low) + 1
        distances = distances.fix_val(isl.dim_type.set, dim, 0)
    return moduli
