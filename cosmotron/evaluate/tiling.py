"""Finds recurrences whose meaning changes with the tile, because their offsets count tiles."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.inputs import random_inputs
from cosmotron.evaluate.values import reference
from cosmotron.formats.format import FORMATS, FP32, INT8
from cosmotron.ir.system import Size, System, affines
from cosmotron.lang.load import resized, system_from_document

_SMALL_TILE = 3
_MOST_POINTS = 1 << 17
_MOST_TILES = (4, 4, 3, 3, 2, 2, 2, 1, 1, 1)
"""The whole tiles along a size, in each attempt at a problem that is valid and small enough."""
_TOLERANCE = 1e-7
_FORMAT_KEYS = ("format", "output_format")


def tile_warnings(system: System) -> list[str]:
    """A warning if, on small random ragged input, the reference differs from that at tile 1."""
    trial = _trial(system)
    if trial is None or not trial.changed:
        return []
    # Of the tiles that the mapping sets, those that can stay do.
    at_fault = list(_tiles(system))
    for name in list(at_fault):
        others = [other for other in at_fault if other != name]
        if others and trial.agrees_without(others):
            at_fault = others
    position = system.mapping.origins.get(f"tile.{at_fault[0]}", system.position)
    tiles = ", ".join(f"{name}: {system.sizes[name].tile}" for name in at_fault)
    options = " ".join(f"--set mapping.tile.{name}=1" for name in at_fault)
    return [
        f"{position}: the values of {', '.join(trial.changed)} change with the tile ({tiles}): on "
        "random input they differ from those at tile 1. Offsets and strides such as i-1, i+k or "
        f"2*i count tiles, not elements. If elements are meant, use the spec with {options}"
    ]


@dataclass(frozen=True)
class _TileTrial:
    """A small problem, its outputs at tile 1, and those of them that its tiles change."""

    problem: System
    inputs: Mapping[str, np.ndarray]
    expected: Mapping[str, np.ndarray]
    changed: list[str]

    def agrees_without(self, tiled: Iterable[str]) -> bool:
        try:
            found = reference(_retiled(self.problem, dict.fromkeys(tiled, 1)), self.inputs)
        except CosmotronError:
            return False
        return not _changed(self.expected, found)


def _trial(system: System) -> _TileTrial | None:
    """None where nothing is tiled, or where no small problem runs both tiled and at tile 1."""
    untiled = dict.fromkeys(_tiles(system), 1)
    if not untiled:
        return None
    try:
        reach = _reach(_retiled(system, untiled))
    except CosmotronError:
        reach = {}
    rng = np.random.default_rng(0)
    for problem in _problems(system, reach, rng):
        if math.prod(problem.sizes[s].value for s in problem.indices.values()) <= _MOST_POINTS:
            with suppress(CosmotronError):
                scalar, inputs = _retiled(problem, untiled), random_inputs(problem, rng)
                expected, found = reference(scalar, inputs), reference(problem, inputs)
                return _TileTrial(problem, inputs, expected, _changed(expected, found))
    return None


def _tiles(system: System) -> dict[str, int]:
    """Those above 1 that the mapping sets. Other sizes take theirs from these."""
    tiles = system.document["mapping"].get("tile") or {}
    return {name: tile for name, tile in tiles.items() if tile > 1}


def _reach(scalar: System) -> dict[str, int]:
    """The largest offset along each size. In a shorter problem it would have no effect."""
    params = {name: int(param.value) for name, param in scalar.params.items() if param.integer}
    reach: dict[str, int] = {}
    for equation in scalar.equations:
        operations = [equation.target, *(part.operation for part in equation.value.walk())]
        places = [place for operation in operations for place in affines(operation)]
        places += [test.expression for clause in equation.guard.clauses for test in clause]
        for place in places:
            for size in (scalar.indices[name] for name in place.symbols if name in scalar.indices):
                reach[size] = max(reach.get(size, 0), abs(place.substitute(params).constant))
    return reach


def _problems(
    system: System, reach: Mapping[str, int], rng: np.random.Generator
) -> Iterator[System]:
    """Ever smaller versions of the system: a few small tiles a size, and a ragged last one."""
    try:
        small = {name: min(tile, _SMALL_TILE) for name, tile in _tiles(system).items()}
        shrunk = _retiled(system, small)
    except CosmotronError:
        shrunk = system  # some tile has to match a fixed size
    free = [size for size in shrunk.sizes.values() if not size.fixed]
    plain = [size for size in free if size.expression is None]
    indexed = [size for size in free if size.name in shrunk.indices.values()]
    # What an index with an offset reads may lie along any size that has no index of its own.
    farthest = max(reach.values(), default=0)
    reach = {size.name: reach.get(size.name, 0) if size in indexed else farthest for size in free}

    def drawn(sizes: Iterable[Size], most: int) -> dict[str, int]:
        return {
            size.name: int(rng.integers(min(2, most), most + 1)) * size.tile
            + int(rng.integers(1, max(size.tile, 2)))
            + (reach[size.name] // size.tile * size.tile if most > 2 else 0)
            for size in sizes
        }

    for most in _MOST_TILES:
        problem = shrunk
        with suppress(CosmotronError):
            problem = resized(problem, drawn(plain, most))
        if any(size.expression for size in indexed):
            # Behind a stride, only solving for the indices' sizes gives them several tiles.
            with suppress(CosmotronError):
                problem = resized(problem, drawn(indexed, most))
        if problem is not shrunk and all(
            problem.sizes[size.name].value > size.tile for size in free
        ):
            yield problem
    yield shrunk
    yield system


def _retiled(system: System, tiles: Mapping[str, int]) -> System:
    """With some tiles changed, and without the formats that need tiles of their own."""
    document = copy.deepcopy(dict(system.document))
    mapping = document["mapping"]
    for key in ("style", "styles"):
        mapping.pop(key, None)
    mapping["tile"] = {**mapping["tile"], **tiles}
    formats = {key: _at_any_tile(mapping[key]) for key in _FORMAT_KEYS if mapping.get(key)}
    stored = {name: _at_any_tile(f) for name, f in (mapping.get("formats") or {}).items()}
    mapping |= {**formats, "formats": stored}
    return system_from_document(document, system.position.file)


def _at_any_tile(name: str) -> str:
    format = FORMATS[name]
    return FP32.name if format.is_scaled else INT8.name if format.packed > 1 else name


def _changed(expected: Mapping[str, np.ndarray], found: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name in expected if _differ(expected[name], found[name])]


def _differ(expected: np.ndarray, found: np.ndarray) -> bool:
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return not np.allclose(found, expected, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)
