"""Learns, from a few trial schedules, how a spec's costs follow from its mapping.

Each size that may be tiled gets a prime of its own as its tile. The length of an axis in the
trial network then tells which size it belongs to.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.ir.network import Network
from cosmotron.ir.system import System
from cosmotron.lang.load import system_from_document
from cosmotron.plan.devices import device_of
from cosmotron.schedule import build_network

_PRIMES = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47)
_MOST_SPACES = 10


@dataclass(frozen=True)
class Probe:
    """The trial network for one choice of space indices."""

    network: Network
    tiles: Mapping[str, int]
    """The prime of each size whose tile may change."""
    free: tuple[str, ...]
    """The indices along which no value flows, which may be blocked."""
    family: str
    """Of the mapping's device."""


def remapped(system: System, keys: Mapping[str, Any]) -> System:
    """The system under more mapping keys, as if they came from a mapping file."""
    mapping = dict(system.document["mapping"])
    for key, value in keys.items():
        both_maps = isinstance(value, dict) and isinstance(mapping.get(key), dict)
        mapping[key] = mapping[key] | value if both_maps else value
    return system_from_document({**system.document, "mapping": mapping}, system.position.file)


def free_tiles(system: System) -> dict[str, int]:
    """A prime for each size whose tile does not change what the spec computes."""
    taken = {n for size in system.sizes.values() for n in (size.tile, size.fixed * size.value)}
    primes = (prime for prime in _PRIMES if prime not in taken)
    tiles: dict[str, int] = {}
    if tile_warnings(system):
        return tiles
    for size, prime in zip(dict.fromkeys(system.indices.values()), primes, strict=False):
        try:
            if not tile_warnings(remapped(system, {"tile": tiles | {size: prime}})):
                tiles[size] = prime
        except CosmotronError:
            continue  # a leading axis, or one that has to match another
    return tiles


def probes(system: System, tiles: Mapping[str, int]) -> Iterator[Probe]:
    """One for each choice of space indices that can be scheduled, the spec's own first."""
    own, family = system.mapping.space, device_of(system).family
    others = (s for count in (1, 2) for s in itertools.combinations(system.indices, count))
    spaces = [own, *(space for space in others if set(space) != set(own))]
    for space in spaces[:_MOST_SPACES]:
        keys = {
            "space": list(space),
            "array": [2] * len(space),
            "tile": dict(tiles),
            "block": dict.fromkeys(system.indices, 1),
            "multipliers": None,
            "lanes": 1,
        }
        try:
            unblocked = build_network(remapped(system, keys))
            free = tuple(index for index in system.indices if index not in unblocked.carried)
            blocked = remapped(unblocked.system, {"block": dict.fromkeys(free, 2)})
            yield Probe(build_network(blocked), tiles, free, family)
        except CosmotronError:
            continue
