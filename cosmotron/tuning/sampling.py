"""A few layers that stand for a whole workload, since a search times each for every mapping."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from cosmotron.tuning.workload import Layer

_MOST_LAYERS = 10


def sample(layers: Sequence[Layer]) -> list[Layer]:
    """Merges the most alike, as Ward's clustering does. The larger then does the work of both."""
    work = {number: each.repeats * _points(each) for number, each in enumerate(layers)}
    places = [[math.log(size) for size in each.sizes.values()] for each in layers]

    def loss(pair: tuple[int, int]) -> float:
        one, other = pair
        return math.dist(places[one], places[other]) ** 2 / (1 / work[one] + 1 / work[other])

    while len(work) > _MOST_LAYERS:
        smaller, larger = sorted(min(combinations(work, 2), key=loss), key=work.__getitem__)
        work[larger] += work.pop(smaller)
    return [replace(layers[n], repeats=round(own / _points(layers[n]))) for n, own in work.items()]


def _points(layer: Layer) -> int:
    return math.prod(layer.sizes.values())
