"""Schedules a spec once for each choice of space indices, on a small array with small tiles.

The rough model scales the costs of these trial networks to other tiles, arrays and blocks.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.formats.factors import Factors
from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import System
from cosmotron.ir.tile_axes import Axes, tile_axes
from cosmotron.lang.load import system_from_document
from cosmotron.performance.steps import process_firings
from cosmotron.plan.devices import Device, device_of
from cosmotron.schedule import build_network

_MOST_SPACES = 10
LARGEST_TILE = 128
_POWERS = [1 << n for n in range(1, LARGEST_TILE.bit_length())]


@dataclass(frozen=True)
class FreeTile:
    """A size whose tile does not change what the spec computes."""

    trial: int
    only: tuple[int, ...] = ()
    """The lengths that it may have, where MX blocks, bytes or groups rule out most."""


@dataclass(frozen=True)
class Probe:
    """The trial network for one choice of space indices."""

    network: Network
    axes: Mapping[str, Axes]
    """Those of each process's tile."""
    tunable: Mapping[str, FreeTile]
    """The sizes whose tile may change."""
    blockable: tuple[str, ...]
    """The indices that carry no dependence, so that a PE may interleave their tiles."""
    device: Device
    ports: tuple[int, ...] = ()
    """The numbers of AXI masters to choose from. Without any, the mapping's own stay."""

    @cached_property
    def kinds(self) -> list[list[Process]]:
        """The products, in the sets that could share a pool of multipliers."""
        kinds: dict[Factors, list[Process]] = {}
        for pool in self.network.pools:
            kinds.setdefault(pool.dots.factors, []).extend(pool.products)
        return list(kinds.values())

    @cached_property
    def activity(self) -> dict[str, float]:
        """The share of a PE's points at which each of its processes runs."""
        network, counts = self.network, process_firings(self.network)
        inside = {
            p.name: counts[p.name] for p in network.processes if len(p.site) == len(network.array)
        }
        most = max([1, *inside.values()])
        return {name: count / most for name, count in inside.items()}

    def contraction(self, product: Process) -> tuple[Collection[str], int]:
        """The sizes along which a product sums, and its trial length there."""
        plan, a = product.matmul_plan, self.network.incoming(product, 0)[0].sender
        return self.axes[a.name][not plan.operation.transpose_a], plan.contracted


def layered(keys: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Mapping keys with others over them. Two maps merge key by key."""
    merged = dict(keys)
    for key, value in later.items():
        both_maps = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if both_maps else value
    return merged


def remapped(system: System, keys: Mapping[str, Any]) -> System:
    """The system under more mapping keys, as if they came from a mapping file."""
    mapping = layered(system.document["mapping"], keys)
    return system_from_document({**system.document, "mapping": mapping}, system.position.file)


def free_tiles(system: System, kept: Collection[str] = ()) -> dict[str, FreeTile]:
    """A small trial tile for each size that is free, other than those in `kept`.

    Each differs from every other length, so the type checker refuses it if it has to match one.
    """
    taken = {n for size in system.sizes.values() for n in (size.tile, size.fixed * size.value)}
    odd = (length for length in itertools.count(3, 2) if length not in taken)
    tiles: dict[str, FreeTile] = {}
    if tile_warnings(system):
        return tiles
    for size in dict.fromkeys(s for s in system.indices.values() if s not in kept):
        free: FreeTile | None = FreeTile(length := next(odd))
        if not _tiled(system, tiles | {size: FreeTile(length)}):
            # A leading axis takes no power of two, and one that must match another only one.
            valid = tuple(n for n in _POWERS if _tiled(system, tiles | {size: FreeTile(n)}))
            free = FreeTile(valid[0], valid) if len(valid) > 1 else None
        if free and (tiled := _tiled(system, tiles | {size: free})) and not tile_warnings(tiled):
            tiles[size] = free
    return tiles


def with_large_tiles(system: System, tiles: Mapping[str, FreeTile] | None = None) -> System:
    """With tiles for the free sizes that have none, so that its points are few to count."""
    given = system.document["mapping"].get("tile", {})
    free = free_tiles(system, given) if tiles is None else tiles
    lengths = {
        size: max(tile.only) if tile.only else min(system.sizes[size].value, LARGEST_TILE // 2)
        for size, tile in free.items()
    }
    return _tiled(system, {size: FreeTile(n) for size, n in lengths.items()}) or system


def _tiled(system: System, tiles: Mapping[str, FreeTile]) -> System | None:
    try:
        return remapped(system, {"tile": {size: tile.trial for size, tile in tiles.items()}})
    except CosmotronError:
        return None


def probes(
    system: System, tiles: Mapping[str, FreeTile], ports: tuple[int, ...], rank: int | None
) -> Iterator[Probe]:
    """One for each choice of space indices that can be scheduled: `rank` of them, or any number."""
    device = device_of(system)
    for space in _spaces(system, rank)[:_MOST_SPACES]:
        keys = {
            "space": list(space),
            "array": [2] * len(space),
            "tile": {size: tile.trial for size, tile in tiles.items()},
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
        yield Probe(network, tile_axes(network), tiles, blockable, device, ports)


def _spaces(system: System, rank: int | None) -> list[tuple[str, ...]]:
    """The spec's own first. The others take only the longest indices, if there are many."""
    extents = {index: system.sizes[size].value for index, size in system.indices.items()}
    longest = sorted(extents, key=lambda index: -extents[index])[:4]
    indices = [index for index in system.indices if index in longest]
    spaces = (
        s for count in ([rank] if rank else (1, 2)) for s in itertools.combinations(indices, count)
    )
    if system.mapping.is_open:
        return list(spaces)
    own = system.mapping.space
    return [own, *(space for space in spaces if set(space) != set(own))]
