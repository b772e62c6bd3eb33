"""Places each PE's pools of multipliers beside its cells, since passes have a cell each."""

from collections import defaultdict
from collections.abc import Mapping

from amaranth import Module
from amaranth.lib import wiring

from cosmotron.ir.network import Network, Place, Process
from cosmotron.plan.classes import Copy
from cosmotron.rtl.array.cell import Cell, turn_port
from cosmotron.rtl.units.pool import MultiplierPool
from cosmotron.rtl.verilog.library import shared


def connected_pools(
    m: Module, network: Network, cells: Mapping[Copy, Cell]
) -> dict[str, MultiplierPool]:
    """The pools of these cells, by the names of their instances. The caller adds them to `m`."""
    instances = {}
    for number, pool in enumerate(network.shared_pools):
        users: dict[Place, list[tuple[Process, Cell]]] = defaultdict(list)
        for product in pool.products:
            for (_, place), cell in cells.items():
                if any(product is process for process in cell.cell_class.processes):
                    users[place].append((product, cell))
        for place, here in users.items():
            plans = tuple(product.matmul_plan for product, _ in here)
            made = shared(MultiplierPool, plans, network.dsp)
            for (product, cell), turn in zip(here, made.turns, strict=True):
                wiring.connect(m, turn_port(cell, product), turn)
            instances["_".join([f"pool{number}", *map(str, place)])] = made
    return instances
