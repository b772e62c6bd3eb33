"""One row of a two-dimensional array, as a module that equal rows share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Channel, Network, is_decoupled
from cosmotron.plan.classes import Bus, Copy, Pin, RowClass
from cosmotron.rtl.array.cell import Cell
from cosmotron.rtl.array.parts import Part, Symbols, any_part, link_signature, part_at, wire_up
from cosmotron.rtl.array.switches import multicast, select, short_queue


def bus_name(network: Network, bus: Bus) -> str:
    return f"{'tx' if bus.sending else 'rx'}{bus.channel}_{network.channels[bus.channel].name}"


def cell_name(copy: Copy) -> str:
    name, place = copy
    return "_".join(["cell", name, *map(str, place)])


class Row(Part):
    """A row of PEs with its feeders. Each port carries the links of one channel side by side."""

    def __init__(self, line: RowClass, symbols: Symbols) -> None:
        self.line, network = line, line.network
        members = {}
        for bus, pins in line.buses:
            sizes = {"columns" if bus.switched else "count": len(pins)}
            signature = link_signature(network.channels[bus.channel], **sizes)
            members[bus_name(network, bus)] = (Out if bus.sending else In)(signature)
        blocks = {block for _, block in line.blocks}
        held = {end.channel for block in blocks for end in block.ends if block.holds(end)}
        super().__init__(symbols, sorted(held), members)

    def elaborate(self, platform: Any) -> Module:
        m, line = Module(), self.line
        cells: dict[Copy, Cell] = {}
        for copy, block in line.blocks:
            column = dict(zip((1,), copy[1], strict=False))
            cells[copy] = part_at(m, Cell, block, self.symbols, column)
            m.submodules[cell_name(copy)] = cells[copy]

        def port(pin: Pin) -> Any:
            cell = cells[pin[0]]
            return getattr(cell, cell.block.port_name(pin[1]))

        for sender, receiver in line.wires:
            wire_up(m, [port(sender)], [port(receiver)])
        for bus, pins in line.buses:
            self._connect(m, bus, list(map(port, pins)))

        m.d.sync += self.idle.eq(Cat(cell.idle for cell in cells.values()).all())
        m.d.comb += [
            self.moving.eq(Cat(cell.moving for cell in cells.values()).any()),
            self.full.eq(any_part(cells.values(), "full", self.watched)),
            self.empty.eq(any_part(cells.values(), "empty", self.watched)),
        ]
        return m

    def _connect(self, m: Module, bus: Bus, inner: Sequence[Any]) -> None:
        outer = getattr(self, bus_name(self.line.network, bus))
        if not bus.switched:
            wire_up(m, *((inner, [outer]) if bus.sending else ([wiring.flipped(outer)], inner)))
        elif bus.sending:
            select(m, inner, outer, outer.columns, Const(1))
        else:
            channel = self.line.network.channels[bus.channel]
            link = _queued(m, channel, outer) if is_decoupled(channel.stream) else outer
            multicast(m, link, inner, link.columns, Const(1))
            m.d.comb += [port.slot.eq(link.slot) for port in inner if channel.buffer]


def _queued(m: Module, channel: Channel, link: Any) -> Any:
    """The same link into the row, behind a short queue."""
    later = link.signature.flip().create(path=(f"queued_{channel.name}",))
    fields = [name for name in link.signature.members if name not in ("valid", "ready")]
    given, taken = (Cat(getattr(port, name) for name in fields) for port in (link, later))
    m.submodules[f"entrance_{channel.name}"] = queue = short_queue(len(given))
    m.d.comb += [
        queue.i.payload.eq(given),
        queue.i.valid.eq(link.valid),
        link.ready.eq(queue.i.ready),
        taken.eq(queue.o.payload),
        later.valid.eq(queue.o.valid),
        queue.o.ready.eq(later.ready),
    ]
    return later
