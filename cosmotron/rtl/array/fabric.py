"""Places the rows and the other cells of a network, and wires them up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, DomainRenamer, Module, Signal, Value

from cosmotron.ir.network import Network, Process
from cosmotron.plan.classes import Bus, Copy, Floorplan, Pin
from cosmotron.rtl.array.cell import Cell
from cosmotron.rtl.array.parts import Part, any_part, part_at, wire_up
from cosmotron.rtl.array.row import Row, bus_name, cell_name
from cosmotron.rtl.verilog.netlist import PROBE


@dataclass(frozen=True)
class Fabric:
    engines: list[tuple[Process, Any]]
    """Each copy of a load or a store, with its `transfers.memory_signature`."""
    idle: Value


def place_fabric(m: Module, network: Network, symbols: Mapping[str, Value]) -> Fabric:
    """Adds the cells to the `run` domain of `m`. `symbols` are steady while it is out of reset."""
    plan = Floorplan(network)
    cells: dict[Copy, Cell] = {}
    for copy, block in plan.blocks.items():
        coordinates = dict(zip(block.nest.site, copy[1], strict=True))
        cells[copy] = part_at(m, Cell, block, symbols, coordinates)
        m.submodules[cell_name(copy)] = DomainRenamer("run")(cells[copy])
    rows: dict[int, Row] = {}
    for number, line in plan.rows.items():
        rows[number] = part_at(m, Row, line, symbols, {0: number})
        m.submodules[f"row_{number}"] = DomainRenamer("run")(rows[number])

    def ports(side: list[Pin] | tuple[int, Bus]) -> list[Any]:
        if isinstance(side, tuple):
            return [getattr(rows[side[0]], bus_name(network, side[1]))]
        return [getattr(cells[copy], plan.blocks[copy].port_name(end)) for copy, end in side]

    for cable in plan.cables:
        wire_up(m, ports(cable.senders), ports(cable.receivers))
    parts: list[Part] = [*cells.values(), *rows.values()]
    _watch(m, network, parts)
    engines = [
        (process, getattr(cell, f"dma_{process.name}"))
        for cell in cells.values()
        for process in cell.block.transfers
    ]
    return Fabric(engines, Cat(part.idle for part in parts).all())


def _watch(m: Module, network: Network, parts: Sequence[Part]) -> None:
    channels = range(len(network.channels))
    probes = {
        "blocked": any_part(parts, "full", channels),
        "starved": any_part(parts, "empty", channels),
        "progress": Cat(part.moving for part in parts).any(),
    }
    for name, value in probes.items():
        m.d.comb += Signal(len(value), name=name, attrs={PROBE: 1}).eq(value)
