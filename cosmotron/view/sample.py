"""Cuts a design down to what one page can show."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.ir.network import Network
from cosmotron.ir.system import System, affines
from cosmotron.lang.load import resized, system_from_document
from cosmotron.schedule import build_network
from cosmotron.view.dataflows import in_pes

MOST_PES = 8
"""The most PEs that the picture shows along one axis."""
MOST_STEPS = 60_000
"""The most firings, of all the PEs' processes together, that the page's simulation may have."""

_DEPTH_WEIGHT = 16
"""A short sum leaves the array waiting for its drain, so the indices of outputs are cut first."""
_MOST_POINTS_COUNTED = 1 << 20


def drawable(network: Network) -> Network:
    """The network itself or, if its array is too large to draw, the same mapping on fewer PEs."""
    array = tuple(min(count, MOST_PES) for count in network.array)
    if array == network.array:
        return network
    system = network.system
    # The equations may name the array's extent, so the spec is read again.
    document = {**system.document, "mapping": {**system.document["mapping"], "array": list(array)}}
    smaller = system_from_document(document, system.position.file)
    return build_network(replace(smaller, mapping=replace(system.mapping, array=array)))


def playable(network: Network) -> Network | None:
    """The same hardware with a problem short enough to play, or None if there is none."""
    system = network.system
    stuck = {name for name, size in system.sizes.items() if size.fixed}
    while over := _to_shrink(network, system, stuck):
        name, value = over
        smaller = _with_size(system, name, value)
        if smaller is None or not 0 < _points(smaller) <= _points(system):
            stuck.add(name)
        else:
            system = smaller
    if _steps(network, system) > MOST_STEPS or _past_limits(network, system):
        return None
    return replace(network, system=replace(system, mapping=network.system.mapping))


def _to_shrink(network: Network, system: System, stuck: set[str]) -> tuple[str, int] | None:
    """The next size to cut, and its new value. Whole blocks are kept for as long as possible."""
    for name in _past_limits(network, system):
        if name not in stuck:
            return name, network.limits[name]
    if _steps(network, system) <= MOST_STEPS:
        return None
    pes = dict(zip(system.mapping.space, network.array, strict=True))
    stores = (equation.target for equation in system.equations)
    stored = {symbol for store in stores for start in affines(store) for symbol in start.symbols}
    choices = []
    for index, name in system.indices.items():
        tiles, count = _tiles(system, name), pes.get(index, 1)
        if name in stuck or tiles == 1:
            continue
        block = count * network.block.get(index, 1)
        unit = next(unit for unit in (block, count, 1) if tiles > unit)
        fewer = -(-tiles // unit) * 2 // 3 * unit
        spare = tiles / block / (1 if index in stored else _DEPTH_WEIGHT)
        choices.append((tiles > count, spare, name, fewer * system.sizes[name].tile))
    return max(choices)[2:] if choices else None


def _with_size(system: System, name: str, value: int) -> System | None:
    try:
        smaller = resized(system, {name: value})
    except CosmotronError:
        return None
    # A fixed size is part of the hardware, and may be derived from the one that changed.
    same = all(
        smaller.sizes[n].value == size.value for n, size in system.sizes.items() if size.fixed
    )
    return smaller if same else None


def _past_limits(network: Network, system: System) -> list[str]:
    return [name for name, limit in network.limits.items() if system.sizes[name].value > limit]


def _tiles(system: System, name: str) -> int:
    return -(-system.sizes[name].value // system.sizes[name].tile)


def _points(system: System) -> int:
    """Counts the domain's points. If they are far too many to play, counts its bounding box."""
    extents = [_tiles(system, name) for name in system.indices.values()]
    if math.prod(extents) > _MOST_POINTS_COUNTED:
        return math.prod(extents)
    grid = dict(zip(system.indices, np.indices(extents, sparse=True), strict=True))
    inside = system.domain.evaluate(system.symbol_values() | grid)
    return int(np.broadcast_to(inside, extents).sum())


def _steps(network: Network, system: System) -> int:
    return _points(system) * sum(in_pes(network, process) for process in network.processes)
