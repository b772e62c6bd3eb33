"""Schedules a spec once for each choice of space indices, on a small array with small tiles.

The rough model scales the costs of these trial networks to other tiles, arrays and blocks.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.tiling import tile_warnings
from cosmotron.formats.factors import Factors
from cosmotron.ir.network import Network, Process
from cosmotron.ir.system import System
from cosmotron.ir.tile_axes import Axes, tile_axes
from cosmotron.lang.load import with_mapping
from cosmotron.ops.operation import Solve
from cosmotron.performance.paths import Paths
from cosmotron.plan.devices import Device, device_of
from cosmotron.plan.machine import Machine
from cosmotron.schedule import build_network
from cosmotron.tuning.regions import Region, regions, visited_share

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
    form: Mapping[str, Any] = field(default_factory=dict)
    """The keys that gave the equations this shape."""
    _paths: dict[str, Paths] = field(default_factory=dict)

    @property
    def order(self) -> tuple[str, ...]:
        """The indices, from the outermost loop."""
        return tuple(dict.fromkeys(self.network.order.values()))

    @cached_property
    def solves(self) -> list[Process]:
        return [p for p in self.network.processes if isinstance(p.operation, Solve)]

    @cached_property
    def regions(self) -> dict[str, Region]:
        return regions(self.network)

    @cached_property
    def visited(self) -> dict[str, float]:
        inside = (nest for nest in self.network.nests if len(nest.site) == len(self.network.array))
        return {nest.name: visited_share(self.network, nest) for nest in inside}

    def paths(self, machine: Machine) -> Paths:
        if repr(machine) not in self._paths:
            self._paths[repr(machine)] = Paths(self.network, machine)
        return self._paths[repr(machine)]

    @cached_property
    def kinds(self) -> list[list[Process]]:
        """The products, in the sets that could share a pool of multipliers."""
        kinds: dict[Factors, list[Process]] = {}
        for pool in self.network.pools:
            kinds.setdefault(pool.dots.factors, []).extend(pool.products)
        return list(kinds.values())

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


def with_large_tiles(system: System, length: int = LARGEST_TILE // 2) -> System:
    """With tiles for the free sizes that have none, so that its points are few to count."""
    free = free_tiles(system, system.document["mapping"].get("tile", {}))
    lengths = {
        size: max(tile.only) if tile.only else min(system.sizes[size].value, length)
        for size, tile in free.items()
    }
    return _tiled(system, {size: FreeTile(n) for size, n in lengths.items()}) or system


def _tiled(system: System, tiles: Mapping[str, FreeTile]) -> System | None:
    try:
        return with_mapping(system, {"tile": _trial_tiles(tiles)}, over=True)
    except CosmotronError:
        return None


def _trial_tiles(tiles: Mapping[str, FreeTile]) -> dict[str, int]:
    return {size: tile.trial for size, tile in tiles.items()}


def probes(
    system: System, form: Mapping[str, Any], kept: Mapping[str, Any], ports: tuple[int, ...]
) -> Iterator[Probe]:
    """One for each choice of space indices with which this form can be scheduled."""
    system = with_mapping(system, form, over=True)
    device, tiles = device_of(system), free_tiles(system, kept.get("tile", ()))
    blockable: tuple[str, ...] = ()
    for space in _spaces(system, len(kept.get("array", ())))[:_MOST_SPACES]:
        keys: dict[str, Any] = {
            "space": list(space),
            "array": [2] * len(space),
            "tile": _trial_tiles(tiles),
        }
        keys |= {"multipliers": None, "lanes": 1}
        trial = partial(_trial_network, system, keys)
        network = trial(blockable) or (trial(()) if blockable else None)
        if network:
            free = tuple(i for i in _long_indices(system) if i not in network.carried)
            blocked = tuple(i for i in system.indices if network.block[i] > 1)
            network, blockable = network if free == blocked else trial(free), free
        if not network:
            continue
        yield (probe := Probe(network, tile_axes(network), tiles, blockable, device, ports, form))
        # Which way a solver's wavefront crosses the array decides what hides its solves.
        if (
            probe.solves
            and set(network.carried) >= set(space) != {space[0]}
            and "order" not in kept
        ):
            other = dict(zip(space, reversed(space), strict=True))
            order = {"order": [other.get(index, index) for index in probe.order]}
            if turned := _trial_network(system, keys | order, blockable):
                yield replace(
                    probe, network=turned, axes=tile_axes(turned), form={**form, **order}, _paths={}
                )


def _trial_network(
    system: System, keys: Mapping[str, Any], blocked: Collection[str]
) -> Network | None:
    block = {index: 1 + (index in blocked) for index in system.indices}
    try:
        return build_network(with_mapping(system, {**keys, "block": block}, over=True))
    except CosmotronError:
        return None


def _long_indices(system: System) -> list[str]:
    return [index for index, size in system.indices.items() if system.sizes[size].value > 1]


def _spaces(system: System, rank: int) -> list[tuple[str, ...]]:
    """The spec's own first. The others take only the longest indices, if there are many."""
    indices = _long_indices(system)
    longest = sorted(indices, key=lambda index: -system.sizes[system.indices[index]].value)[:4]
    indices = [i for i in system.indices if i in longest or len(longest) < max(rank, 1)]
    spaces = (
        s for count in ([rank] if rank else (1, 2)) for s in itertools.combinations(indices, count)
    )
    if system.mapping.is_open:
        return list(spaces)
    own = system.mapping.space
    return [own, *(space for space in spaces if set(space) != set(own))]
