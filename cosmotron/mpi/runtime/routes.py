"""How each tile gets from its owner to the ranks that use it: once to each, and to no other."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .plan import Plan

Place = tuple[int, ...]


class Hop(NamedTuple):
    """A message to `receiver`, or else a broadcast along `axis` of the grid."""

    step: int
    sender: int
    receiver: int | None
    axis: int | None


def hops_of(plan: Plan, rank: int) -> list[tuple[int, Hop]]:
    """The hops in which a rank takes part, with their tiles, in an order that all ranks share."""
    graph = plan.graph
    router = Router(graph.grid, [plan.direction[i] for i in graph.problem.program.space])
    sources, ranks = graph.sources[plan.order], graph.rank[plan.order]
    positions, columns = np.nonzero(
        (graph.rank[sources] >= 0) & (graph.rank[sources] != ranks[:, None])
    )
    tiles, users = sources[positions, columns].astype(np.int64), ranks[positions]
    concerned = np.zeros(len(graph.kind), bool)
    concerned[tiles[(users == rank) | (graph.rank[tiles] == rank)]] = True
    tiles, users, positions = (part[concerned[tiles]] for part in (tiles, users, positions))
    _, first = np.unique(tiles * len(router.places) + users, return_index=True)
    steps = plan.step[plan.order[positions[first]]]
    uses = zip(
        *(a.tolist() for a in (tiles[first], positions[first], users[first], steps)), strict=True
    )

    found = []
    for tile, group in itertools.groupby(uses, key=lambda use: use[0]):
        own = list(group)
        _, position, _, start = min(own)
        needs = tuple((user, step - start) for _, _, user, step in own)
        route = router.route(int(graph.rank[tile]), needs, bool(graph.broadcast[tile]), rank)
        found += [(start + hop.step, position, tile, n, hop) for n, hop in enumerate(route)]
    return [(tile, hop._replace(step=step)) for step, _, tile, _, hop in sorted(found)]


class Router:
    """Routes on a torus. A shift goes the way of `directions` where it has the choice."""

    def __init__(self, grid: Sequence[int], directions: Sequence[int]) -> None:
        self.grid, self.directions = grid, directions
        self.places: list[Place] = list(itertools.product(*map(range, grid)))
        self._ranks = {place: rank for rank, place in enumerate(self.places)}
        self.route = functools.cache(self._part_of)

    def hops(self, owner: int, needs: Sequence[tuple[int, int]], broadcast: bool) -> Iterator[Hop]:
        """`needs` has each user with the step of its first use.

        A broadcast serves the rows, and then the columns, in which every rank wants the tile. Any
        other user gets it from a neighbour that has it no later, or failing that from the owner.
        """
        waiting, holders = dict(needs), {owner}
        if broadcast:
            start = min(waiting.values())
            for axis in reversed(range(len(self.grid))):
                for root in sorted(holders):
                    others = self._others(root, axis)
                    if others and all(rank in waiting for rank in others):
                        yield Hop(start, root, None, axis)
                        holders.update(others)
                        waiting = {user: at for user, at in waiting.items() if user not in holders}
        for user in sorted(waiting, key=lambda user: (waiting[user], self._distance(owner, user))):
            sender = next((rank for rank in self._neighbours(user) if rank in holders), owner)
            yield Hop(waiting[user], sender, user, None)
            holders.add(user)

    def _part_of(
        self, owner: int, needs: Sequence[tuple[int, int]], broadcast: bool, rank: int
    ) -> list[Hop]:
        return [
            hop
            for hop in self.hops(owner, needs, broadcast)
            if rank in (hop.sender, hop.receiver)
            or (hop.axis is not None and rank in self._others(hop.sender, hop.axis))
        ]

    def _moved(self, rank: int, axis: int, distance: int) -> int:
        place = list(self.places[rank])
        place[axis] = (place[axis] + distance) % self.grid[axis]
        return self._ranks[tuple(place)]

    def _others(self, rank: int, axis: int) -> list[int]:
        return [self._moved(rank, axis, distance) for distance in range(1, self.grid[axis])]

    def _neighbours(self, rank: int) -> list[int]:
        """Those upstream first."""
        ways = list(enumerate(self.directions))
        return [self._moved(rank, axis, side * way) for side in (-1, 1) for axis, way in ways]

    def _distance(self, start: int, end: int) -> int:
        axes = zip(self.places[start], self.places[end], self.directions, self.grid, strict=True)
        return sum((to - at) * way % ranks for at, to, way, ranks in axes)
