"""The steps of a loop nest as arrays: all of them, the first few, or a weighted sample."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosmotron.ir.network import Loop, Nest, Network
from cosmotron.poly.affine import Affine, Condition, Piecewise


@dataclass(frozen=True)
class Steps:
    values: Mapping[str, Any]
    """For each symbol one number, or an array with a number for each step."""
    weights: np.ndarray
    """How many steps each one stands for."""

    @staticmethod
    def single(values: Mapping[str, int]) -> Steps:
        return Steps(values, np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: Any) -> Steps:
        values = {s: v[chosen] if np.ndim(v) else v for s, v in self.values.items()}
        return Steps(values, self.weights[chosen])

    def of(self, expression: Affine | Condition, extra: Mapping[str, Any] = {}) -> np.ndarray:
        return np.broadcast_to(expression.evaluate({**self.values, **extra}), len(self))

    def piecewise(self, function: Piecewise) -> np.ndarray:
        conditions = [self.of(condition) for condition, _ in function.pieces]
        choices = [self.of(value) for _, value in function.pieces]
        return np.select(conditions, choices, choices[-1])

    def at(self, step: int) -> dict[str, int]:
        return {s: int(v[step]) if np.ndim(v) else v for s, v in self.values.items()}

    def repeated(self, counter: str, trips: np.ndarray, most: int | None = None) -> Steps:
        """Each step `trips` times, with a new counter.

        With `most`, a longer loop keeps its first and last trips, and the middles of equal
        stretches between them. That sums anything linear in the counter almost exactly.
        """
        kept = trips if most is None else np.minimum(trips, most)
        outer = np.repeat(np.arange(len(self)), kept)
        count = np.arange(len(outer)) - np.repeat(np.cumsum(kept) - kept, kept)
        steps, weights = self[outer], np.ones(len(outer))
        if most is not None:
            total = trips[outer]
            stretch = (total - 2) / (most - 2)
            inside = (total > most) & (count > 0) & (count < most - 1)
            middle = (1 + (count - 0.5) * stretch).astype(np.int64)
            count = np.where(inside, middle, np.where(count == most - 1, total - 1, count))
            weights = np.where(inside, stretch, 1)
        return Steps({**steps.values, counter: count}, steps.weights * weights)

    def trips(self, loop: Loop) -> np.ndarray:
        """How often a loop runs at each step. Its range is convex, so bisection finds the end."""
        low = np.zeros(len(self), np.int64)
        high = np.where(self.of(loop.more, {loop.counter: 0}), loop.maximum, 0)
        while (low < high).any():
            middle = np.minimum((low + high) // 2, 4 * low + 3)
            more = self.of(loop.more, {loop.counter: middle}) & (low < high)
            low, high = np.where(more, middle + 1, low), np.where(more, high, middle)
        return low + 1


def sample(nest: Nest, start: Steps, most: int) -> Steps:
    """At most `most` trips of each loop."""
    for loop in nest.loops:
        start = start.repeated(loop.counter, start.trips(loop), most)
    return start


def process_firings(
    network: Network,
    sizes: Mapping[str, int] | None = None,
    most: Callable[[Nest], int] = lambda _: 4,
) -> dict[str, float]:
    """About how many tiles all the copies of each process handle, from `most` trips a loop."""
    counts = {}
    for nest in network.nests:
        places = Steps.single(network.system.symbol_values(sizes))
        for axis in nest.site:
            count = np.full(len(places), network.array[axis])
            places = places.repeated(network.coordinates[axis], count, most(nest))
        steps = sample(nest, places, most(nest))
        for process in (p for p in network.processes if p.nest.name == nest.name):
            counts[process.name] = steps.weights @ steps.of(process.domain & process.present)
    return counts


def first_steps(nest: Nest, start: Steps, count: int) -> Steps:
    """The first `count` steps, or all if there are fewer."""
    for loop in nest.loops:
        trips = np.minimum(start.trips(loop), count)
        needed = int(np.searchsorted(np.cumsum(trips), count)) + 1
        start = start[:needed].repeated(loop.counter, trips[:needed])[:count]
    return start
