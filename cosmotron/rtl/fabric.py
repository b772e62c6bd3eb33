"""Places the cells of a network and wires them up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, DomainRenamer, Module, Shape, Signal, Value

from cosmotron.rtl.cell import Cell
from cosmotron.rtl.floorplan import Block, Copy, Floorplan
from cosmotron.rtl.library import shared
from cosmotron.rtl.netlist import PROBE
from cosmotron.rtl.switches import join
from cosmotron.schedule.network import Network, Process


@dataclass(frozen=True)
class Fabric:
    engines: list[tuple[Process, Any]]
    """Each copy of a load or a store, with its `transfers.memory_signature`."""
    idle: Value


def place_fabric(m: Module, network: Network, symbols: Mapping[str, Value]) -> Fabric:
    """Adds the cells to the `run` domain of `m`. `symbols` are steady while it is out of reset."""
    plan = Floorplan(network)
    cells = {copy: _cell(m, network, symbols, copy, block) for copy, block in plan.blocks.items()}
    for sender, sending, receiver, receiving in plan.wires:
        out = plan.blocks[sender].port_name(sending)
        into = plan.blocks[receiver].port_name(receiving)
        join(m, getattr(cells[sender], out), getattr(cells[receiver], into))
        if network.channels[sending.channel].buffer:
            slot = getattr(cells[sender], f"slot_{out}")
            m.d.comb += getattr(cells[receiver], f"slot_{into}").eq(slot)
    placed = list(cells.values())
    _watch(m, network, placed)
    engines = [(p, getattr(cell, f"dma_{p.name}")) for cell in placed for p in cell.block.transfers]
    return Fabric(engines, Cat(cell.idle for cell in placed).all())


def _cell(
    m: Module, network: Network, symbols: Mapping[str, Value], copy: Copy, block: Block
) -> Cell:
    name, place = copy
    values: dict[str, Any] = {**symbols}
    shapes = {symbol: signal.shape() for symbol, signal in symbols.items()}
    for axis, at in zip(block.nest.site, place, strict=True):
        coordinate = network.coordinates[axis]
        values[coordinate], shapes[coordinate] = at, Shape.cast(range(network.array[axis]))
    cell = shared(Cell, block, tuple(item for item in shapes.items() if item[0] in block.symbols))
    m.submodules["_".join(["cell", name, *map(str, place)])] = DomainRenamer("run")(cell)
    m.d.comb += [getattr(cell, port).eq(values[s]) for s, port in cell.symbol_ports.items()]
    return cell


def _watch(m: Module, network: Network, cells: Sequence[Cell]) -> None:
    full: dict[int, list[Value]] = defaultdict(list)
    empty: dict[int, list[Value]] = defaultdict(list)
    for cell in cells:
        for bit, end in enumerate(cell.held):
            full[end.channel].append(cell.full[bit])
            empty[end.channel].append(cell.empty[bit])
    channels = range(len(network.channels))
    probes = {
        "blocked": Cat(Cat(full[number]).any() for number in channels),
        "starved": Cat(Cat(empty[number]).any() for number in channels),
        "progress": Cat(cell.moving for cell in cells).any(),
    }
    for name, value in probes.items():
        m.d.comb += Signal(len(value), name=name, attrs={PROBE: 1}).eq(value)
