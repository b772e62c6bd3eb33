"""Schedules a spec once for each choice of space indices, on a small array with small tiles.

The rough model scales the costs of these trial networks to other tiles, arrays and blocks.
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
from cosmotron.ir.tile_axes import Axes, tile_axes
from cosmotron.lang.load import system_from_document
from cosmotron.plan.devices import Device, device_of
from cosmotron.schedule import build_network

_MOST_SPACES = 10


@dataclass(frozen=True)
class Probe:
    """The trial network for one choice of space indices."""

    network: Network
    axes: Mapping[str, Axes]
    """Those of each process's tile."""
    tunable: tuple[str, ...]
    """The sizes whose tile may change."""
    blockable: tuple[str, ...]
    """The indices that carry no dependence, so that a PE may interleave their tiles."""
    device: Device
    ports: tuple[int, ...] = ()
    """The numbers of AXI masters to choose from. Without any, the mapping's own stay."""


def remapped(system: System, keys: Mapping[str, Any]) -> System:
    """The system under more mapping keys, as if they came from a mapping file."""
    mapping = dict(system.document["mapping"])
    for key, value in keys.items():
        both_maps = isinstance(value, dict) and isinstance(mapping.get(key), dict)
        mapping[key] = mapping[key] | value if both_maps else value
    return system_from_document({**system.document, "mapping": mapping}, system.position.file)


def free_tiles(system: System) -> dict[str, int]:
    """A small trial tile for each size whose tile does not change what the spec computes.

    Each differs from every other length, so the type checker refuses it if it has to match one.
    """
    taken = {n for size in system.sizes.values() for n in (size.tile, size.fixed * size.value)}
    lengths = (length for length in itertools.count(3, 2) if length not in taken)
    tiles: dict[str, int] = {}
    if tile_warnings(system):
        return tiles
    for size, length in zip(dict.fromkeys(system.indices.values()), lengths, strict=False):
        try:
            if not tile_warnings(remapped(system, {"tile": tiles | {size: length}})):
                tiles[size] = length
        except CosmotronError:
            continue  # a leading axis, or one that has to match another
    return tiles


def probes(
    system: System, tiles: Mapping[str, int], ports: tuple[int, ...] = ()
) -> Iterator[Probe]:
    """One for each choice of space indices that can be scheduled, the spec's own first."""
    own, device = system.mapping.space, device_of(system)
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
            network = build_network(remapped(system, keys))
            if blockable := tuple(i for i in system.indices if i not in network.carried):
                blocked = remapped(network.system, {"block": dict.fromkeys(blockable, 2)})
                network = build_network(blocked)
        except CosmotronError:
            continue
        yield Probe(network, tile_axes(network), tuple(tiles), blockable, device, ports)
