"""Finds recurrences whose meaning changes with the tile, because their offsets count tiles."""

import copy
import math
from collections.abc import Iterator, Mapping

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.values import reference
from cosmotron.lang.load import resized, system_from_document
from cosmotron.lang.system import System

_SMALL_TILE = 3
_MOST_POINTS = 1 << 17
_ATTEMPTS = 20
_TOLERANCE = 1e-7


def tile_warnings(system: System) -> list[str]:
    """A warning if, on small random ragged input, the reference differs from that at tile 1."""
    tiled = [size for size in system.sizes.values() if size.tile > 1]
    if not tiled:
        return []
    rng = np.random.default_rng(0)
    for problem in _problems(system, rng):
        try:
            scalar = _retiled(problem, {size.name: 1 for size in tiled})
            if math.prod(scalar.sizes[s].value for s in scalar.indices.values()) > _MOST_POINTS:
                continue
            inputs = random_inputs(problem, rng)
            expected, found = reference(scalar, inputs), reference(problem, inputs)
        except CosmotronError:
            continue
        changed = [name for name in expected if _differ(expected[name], found[name])]
        if not changed:
            return []
        position = system.mapping.origins.get(f"tile.{tiled[0].name}", system.position)
        tiles = ", ".join(f"{size.name}: {size.tile}" for size in tiled)
        return [
            f"{position}: the values of {', '.join(changed)} change with the tile ({tiles}): on "
            "random input they differ from those at tile 1. Offsets such as i-1 or i+k count "
            "tiles, not elements; use tile 1 if elements are meant."
        ]
    return []


def _problems(system: System, rng: np.random.Generator) -> Iterator[System]:
    """Versions of the system with a few small tiles along each size, and a ragged last one."""
    try:
        small = {name: min(size.tile, _SMALL_TILE) for name, size in system.sizes.items()}
        shrunk = _retiled(system, small)
    except CosmotronError:
        shrunk = system  # some tile has to match a fixed size
    free = [size for size in shrunk.sizes.values() if not size.fixed]
    for _ in range(_ATTEMPTS):
        sizes = {
            size.name: int(size.tile * rng.integers(2, 6) + rng.integers(1, max(size.tile, 2)))
            for size in free
            if size.expression is None
        }
        try:
            problem = resized(shrunk, sizes)
        except CosmotronError:
            continue
        if all(problem.sizes[size.name].value > size.tile for size in free):
            yield problem
    yield system


def _retiled(system: System, tiles: Mapping[str, int]) -> System:
    document = copy.deepcopy(dict(system.document))
    mapping = document["mapping"]
    for key in ("style", "styles"):
        mapping.pop(key, None)
    mapping["tile"] = {name: tiles.get(name, size.tile) for name, size in system.sizes.items()}
    return system_from_document(document, system.position.file)


def _differ(expected: np.ndarray, found: np.ndarray) -> bool:
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return not np.allclose(found, expected, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)
