"""Places the rows and the other cells of a network, and wires them up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth import Cat, DomainRenamer, Module, Signal, Value

from cosmotron.ir.network import Network
from cosmotron.plan.classes import Copy, Floorplan, Pin, RowPort
from cosmotron.rtl.array.cell import Cell, EnginePorts, engine_ports, link_port
from cosmotron.rtl.array.modules import FabricModule, LinkPort, channel_flags, place_module, wire_up
from cosmotron.rtl.array.pools import connected_pools
from cosmotron.rtl.array.row import Row, cell_name, row_link_port
from cosmotron.rtl.verilog.netlist import PROBE


class Fabric(NamedTuple):
    engines: list[EnginePorts]
    idle: Value


def place_fabric(m: Module, network: Network, symbols: Mapping[str, Value]) -> Fabric:
    """Adds the cells to the `run` domain of `m`. `symbols` are steady while it is out of reset."""
    plan = Floorplan(network)
    cells: dict[Copy, Cell] = {}
    for copy, cell_class in plan.cells.items():
        coordinates = dict(zip(cell_class.nest.site, copy[1], strict=True))
        cells[copy] = place_module(m, Cell, cell_class, symbols, coordinates)
        m.submodules[cell_name(copy)] = DomainRenamer("run")(cells[copy])
    for name, pool in connected_pools(m, network, cells).items():
        m.submodules[name] = DomainRenamer("run")(pool)
    rows: dict[int, Row] = {}
    for number, row_class in plan.rows.items():
        rows[number] = place_module(m, Row, row_class, symbols, {0: number})
        m.submodules[f"row_{number}"] = DomainRenamer("run")(rows[number])

    def ports(side: list[Pin] | tuple[int, RowPort]) -> list[LinkPort]:
        if isinstance(side, tuple):
            return [row_link_port(rows[side[0]], side[1])]
        return [link_port(cells[copy], end) for copy, end in side]

    for cable in plan.cables:
        wire_up(m, ports(cable.senders), ports(cable.receivers))
    modules: list[FabricModule] = [*cells.values(), *rows.values()]
    _watch(m, network, modules)
    engines = [engine_ports(cell, p) for cell in cells.values() for p in cell.cell_class.transfers]
    return Fabric(engines, Cat(module.idle for module in modules).all())


def _watch(m: Module, network: Network, modules: Sequence[FabricModule]) -> None:
    """Adds the signals from which a simulation tells why a run stands still."""
    full, empty = channel_flags(modules, range(len(network.channels)))
    probes = {
        "blocked": full,
        "starved": empty,
        "progress": Cat(module.moving for module in modules).any(),
    }
    for name, value in probes.items():
        m.d.comb += Signal(len(value), name=name, attrs={PROBE: 1}).eq(value)
