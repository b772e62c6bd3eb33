"""Describes the points at which a process runs, so that they can be counted for any tile or array.

A product at `j <= i` runs on half of the box of `i` and `j`. A solve at `j == k` runs once for each
value of the two, and an epilogue at `k == last` not along `k` at all.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cosmotron.ir.network import Nest, Network
from cosmotron.ir.system import tile_count
from cosmotron.ir.universe import Universe
from cosmotron.performance.steps import Steps, sample
from cosmotron.poly.sets import Set, isl

_SAMPLES, _TRIPS = 4096, 4
_WHOLE = 0.95
"""A denser set lacks only a face of its box, as `k > 0` does."""


@dataclass(frozen=True)
class Region:
    spans: tuple[tuple[str, ...], ...]
    """The indices along which it extends. Those that are equal throughout it stand together."""
    density: float = 1
    """Its share of the box of the `spans`."""
    slanted: frozenset[str] = frozenset()
    """The indices that bound each other."""

    def covers(self, other: Region) -> bool:
        return self == other or (self.density == 1 and set(self.spans) >= set(other.spans))

    def share(self, trips: Mapping[str, Any]) -> Any:
        """The `density` where a loop over each index has these trips: a slant cuts half of one."""
        if not self.slanted or not self.density:
            return self.density
        fewest = reduce(np.minimum, (trips[index] for index in self.slanted))
        return np.minimum(self.density + 0.5 / fewest, 1)

    def points(self, tiles: Mapping[str, Any], pes: Mapping[str, Any]) -> Any:
        """Those of the busiest PE, given the tiles and the PEs along each index."""
        trips = {index: np.ceil(count / pes[index]) for index, count in tiles.items()}
        count = self.share(trips)
        for span in self.spans:
            sharing = reduce(np.lcm, (np.asarray(pes[index], int) for index in span))
            count = count * np.ceil(reduce(np.minimum, (tiles[i] for i in span)) / sharing)
        return count


def regions(network: Network) -> dict[str, Region]:
    """That of each process, by its name."""
    system = network.system
    if network.skew:
        whole = Region(tuple((index,) for index in system.indices))
        return {process.name: whole for process in network.processes}
    universe, values = Universe(system), dict[str, Any](system.symbol_values())
    rng = np.random.default_rng(0)
    for index, last in universe.last.items():
        values[index] = rng.integers(0, last.evaluate(values) + 1, _SAMPLES)
    # isl may rewrite a set when it is used, so all are printed first.
    texts = {process.name: str(process.points) for process in network.processes}
    sets = {texts[process.name]: process.points for process in network.processes}
    found = {text: _region(points, universe, values) for text, points in sets.items()}
    return {name: found[text] for name, text in texts.items()}


def _region(points: Set, universe: Universe, samples: Mapping[str, Any]) -> Region:
    indices = universe.indices
    spans = _spans(points, universe)
    kept = {span[0] for span in spans}
    for dim, index in enumerate(indices):
        if index not in kept:
            points = points.eliminate(isl.dim_type.set, dim, 1)
    inside = universe.condition(points.compute_divs().gist(universe.box), indices)
    density = float(np.mean(inside.evaluate(samples)))
    bounds = (test.expression.symbols & kept for clause in inside.clauses for test in clause)
    slanted = frozenset().union(*(names for names in bounds if len(names) > 1))
    return Region(spans, 1) if density > _WHOLE else Region(spans, density, slanted)


def _spans(points: Set, universe: Universe) -> tuple[tuple[str, ...], ...]:
    spans: list[tuple[str, ...]] = [(index,) for index in universe.indices]
    flat = universe.condition(isl.Set.from_basic_set(points.affine_hull()), universe.indices)
    for test in (test for clause in flat.clauses for test in clause):
        if test.equality and not test.expression.divided_symbols & set(universe.indices):
            tied = [span for span in spans if test.expression.symbols.intersection(span)]
            spans = [span for span in spans if span not in tied]
            # Of three or more, the last follows from the others.
            spans += [(*tied[0], *tied[1])] if len(tied) == 2 else tied[:-1]
    return tuple(sorted(tuple(sorted(span)) for span in spans))


def visited_share(network: Network, nest: Nest) -> float:
    """The share of its loops' box that a nest's sequencer steps through."""
    system, values = network.system, network.system.symbol_values()
    steps = sample(nest, Steps.single(values | dict.fromkeys(network.coordinates, 0)), _TRIPS)
    pes = dict(zip(system.mapping.space, network.array, strict=True))
    looped = (loop.index for loop in nest.loops if loop.role == "outer")
    box = math.prod(-(-values[tile_count(system.indices[i])] // pes.get(i, 1)) for i in looped)
    share = steps.weights.sum() / box
    return 1 if share > _WHOLE else share
