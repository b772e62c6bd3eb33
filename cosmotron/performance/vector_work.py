"""The lanes of a network's vector units, and the elements that they work on."""

import math
from collections.abc import Mapping

from cosmotron.ir.network import Network, Process
from cosmotron.ir.tile_axes import tile_axes
from cosmotron.ops.operation import Elementwise, Reduce
from cosmotron.ops.stream import Stream
from cosmotron.performance.memory_totals import trips_kept
from cosmotron.performance.steps import process_firings
from cosmotron.plan.lanes import lane_pools


def vector_lanes(network: Network) -> int:
    """Those of reductions and element-wise operators but conversions. Shared ones count once."""
    borrowers = {process.name for _, *others in lane_pools(network) for process in others}
    units = (unit for unit in _units(network) if unit[0].name not in borrowers)
    return sum(tiles.lanes * len(network.places(process)) for process, tiles in units)


def vector_operations(network: Network, sizes: Mapping[str, int] | None = None) -> int:
    """The elements that pass through those lanes, without the padding of tiles.

    It counts from a sample of each loop, which is exact where the domain is a box.
    """
    system, axes = network.system, tile_axes(network)
    values = system.symbol_values(sizes)
    firings, total = process_firings(network, sizes, trips_kept), 0.0
    for process, tiles in _units(network):
        is_reduction = isinstance(process.operation, Reduce)
        shaped = network.incoming(process, 0)[0].sender if is_reduction else process
        elements: float = tiles.tile.rows * tiles.tile.cols
        for along in axes[shaped.name]:
            indexed = [size for size in system.indices.values() if size in along]
            for size in indexed[:1]:
                exact = values[size] / system.sizes[size].tile
                elements *= exact / math.ceil(exact)
        total += firings[process.name] * elements
    return round(total)


def _units(network: Network) -> list[tuple[Process, Stream]]:
    units = []
    for process in network.processes:
        match process.operation:
            case Elementwise(name=name) if name != "convert" and process.output:
                units.append((process, process.output))
            case Reduce():
                units.append((process, process.inputs[0]))
    return units
