"""Places the rows and the other cells of a network, and wires them up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from amaranth import Cat, DomainRenamer, Module, Value

from cosmotron.plan.classes import CellClass, Copy, Floorplan, Pin, RowPort
from cosmotron.rtl.array.cell import Cell, link_port, loans_of
from cosmotron.rtl.array.loans import Loans
from cosmotron.rtl.array.modules import FabricModule, LinkPort, channel_flags, place_module, wire_up
from cosmotron.rtl.array.pools import own_pools
from cosmotron.rtl.array.row import Row, cell_name, row_link_port, row_loans


class Setting(NamedTuple):
    """A clock domain, and run-time values that are steady while it is out of reset."""

    domain: str
    symbols: Mapping[str, Value]


class Fabric(NamedTuple):
    cells: list[Cell]
    """Those outside the rows."""
    rows: list[Row]
    loans: Loans
    probes: dict[str, Value]
    """From these a simulation tells why a run stands still: `blocked` and `starved` have a bit for
    each channel, set while a copy of it is full or empty. `progress` is set if anything moves."""


def place_fabric(
    m: Module,
    plan: Floorplan,
    usual: Setting,
    setting_of: Callable[[CellClass], Setting | None] = lambda cell_class: None,
) -> Fabric:
    """Adds the cells to `m`: each in the `usual` setting, unless it has its own."""
    network = plan.network
    cells: dict[Copy, Cell] = {}
    for copy, cell_class in plan.cells.items():
        domain, symbols = setting_of(cell_class) or usual
        coordinates = dict(zip(cell_class.nest.site, copy[1], strict=True))
        cells[copy] = place_module(m, Cell, cell_class, symbols, coordinates)
        m.submodules[cell_name(copy)] = DomainRenamer(domain)(cells[copy])
    loans = dict(loans_of(cells))
    for name, pool in own_pools(m, network, loans).items():
        m.submodules[name] = DomainRenamer(usual.domain)(pool)
    rows: dict[int, Row] = {}
    for number, row_class in plan.rows.items():
        rows[number] = place_module(m, Row, row_class, usual.symbols, {0: number})
        m.submodules[f"row_{number}"] = DomainRenamer(usual.domain)(rows[number])
        loans |= row_loans(rows[number], number)

    def ports(side: list[Pin] | tuple[int, RowPort]) -> list[LinkPort]:
        if isinstance(side, tuple):
            return [row_link_port(rows[side[0]], side[1])]
        return [link_port(cells[copy], end) for copy, end in side]

    for cable in plan.cables:
        wire_up(m, ports(cable.senders), ports(cable.receivers))
    modules: list[FabricModule] = [*cells.values(), *rows.values()]
    blocked, starved = channel_flags(modules, range(len(network.channels)))
    progress = Cat(module.moving for module in modules).any()
    probes = {"blocked": blocked, "starved": starved, "progress": progress}
    return Fabric(list(cells.values()), list(rows.values()), loans, probes)
