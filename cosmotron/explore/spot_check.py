"""Holds the estimate against the simulator, on a problem cut down to simulate quickly."""

import math
from collections.abc import Mapping

from cosmotron.chiplets import Machine, simulate
from cosmotron.errors import CosmotronError
from cosmotron.explore.estimation import estimate
from cosmotron.lang.load import resized
from cosmotron.schedule.network import Network

_WANTED_FIRINGS, _MOST_FIRINGS = 20_000, 100_000


def underestimate(network: Network, sizes: Mapping[str, int], machine: Machine) -> float:
    """The simulator's cycles over the estimate's; 1 where no part is small enough."""
    sizes = _cut_down(network, dict(sizes))
    if _firings(network, sizes) > _MOST_FIRINGS:
        return 1
    simulated = simulate(network, None, machine, sizes=sizes).cycles
    return simulated / estimate(network, sizes, machine).cycles


def _firings(network: Network, sizes: Mapping[str, int]) -> int:
    system = network.system
    tiles = (-(-sizes[size] // system.sizes[size].tile) for size in system.indices.values())
    return math.prod(tiles) * len(network.processes)


def _cut_down(network: Network, sizes: dict[str, int]) -> dict[str, int]:
    """Drops whole blocks, so that the ragged ones at the edges stay as they are."""
    system = network.system
    pes = dict(zip(system.mapping.space, network.array, strict=True))
    spans = {n: s.tile for n, s in system.sizes.items() if not s.fixed and not s.expression}
    for index, name in system.indices.items():
        if name in spans:
            span = system.sizes[name].tile * pes.get(index, 1) * network.block.get(index, 1)
            spans[name] = math.lcm(spans[name], span)
    while spans and _firings(network, sizes) > _WANTED_FIRINGS:
        name = max(spans, key=lambda size: sizes[size] / spans[size])
        if sizes[name] < 2 * spans[name]:
            break
        dropped = sizes[name] // spans[name] // 2 * spans[name]
        try:
            smaller = resized(system, {n: sizes[n] - dropped * (n == name) for n in spans})
        except CosmotronError:
            break
        sizes = {n: size.value for n, size in smaller.sizes.items()}
    return sizes
