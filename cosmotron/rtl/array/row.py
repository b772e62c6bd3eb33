"""One row of a two-dimensional array, as a module that equal rows share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from amaranth import Cat, Const, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Channel
from cosmotron.plan.channels import plan_channel, short_depth
from cosmotron.plan.classes import Copy, Pin, RowClass, RowPort
from cosmotron.rtl.array.cell import Cell, link_port, loans_of
from cosmotron.rtl.array.loans import Loans, loan_name, loan_signature
from cosmotron.rtl.array.modules import (
    FabricModule,
    LinkPort,
    Symbols,
    channel_flags,
    describe_places,
    link_signature,
    place_module,
    wire_up,
)
from cosmotron.rtl.array.pools import own_pools
from cosmotron.rtl.array.switches import multicast, select
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.library import shared
from cosmotron.rtl.verilog.naming import free_name


def cell_name(copy: Copy) -> str:
    name, place = copy
    return "_".join(["cell", name, *map(str, place)])


class Row(FabricModule):
    """A row of PEs with its feeders. Each port carries the links of one channel side by side."""

    def __init__(self, row_class: RowClass, symbols: Symbols) -> None:
        self.row_class, network = row_class, row_class.network
        self.port_names: dict[RowPort, str] = {}
        taken: set[str] = set()
        members = {}
        for port, pins in row_class.row_ports:
            sizes = {"columns" if port.switched else "count": len(pins)}
            channel = network.channels[port.channel]
            signature = link_signature(channel, **sizes)
            name = free_name(f"{'tx' if port.sending else 'rx'}_{channel.name}", taken)
            self.port_names[port] = name
            members[name] = (Out if port.sending else In)(signature)
        self.lent = {
            (borrower, place): loan_name(borrower, place)
            for (_, place), cell_class in row_class.cells
            for borrower in cell_class.borrowers
            if borrower in network.borrowers
        }
        for (_, place), cell_class in row_class.cells:
            for borrower, item in cell_class.borrowers.items():
                if name := self.lent.get((borrower, place), ""):
                    members[name] = Out(loan_signature(network, borrower, item))
        cells = {cell_class for _, cell_class in row_class.cells}
        held = {
            end.channel for cell_class in cells for end in cell_class.ends if cell_class.holds(end)
        }
        super().__init__(symbols, sorted(held), members)

    @property
    def datasheet(self) -> Datasheet:
        row_class = self.row_class
        [where] = describe_places(row_class.network, [0], [(row,) for row in row_class.numbers])
        cells = Counter(name.removesuffix("_loops") for (name, _), _ in row_class.cells)
        lines = [
            f"A row of the array. {counted(len(row_class.numbers), 'instance')}: {where}.",
            f"It holds {', '.join(f'{count} x {name}' for name, count in cells.items())}.",
            "Each port carries the links of one channel side by side.",
        ]
        traits = [where.replace("row", "at"), f"first_at{min(row_class.numbers)}"]
        return Datasheet("row", "", lines, traits)

    def elaborate(self, platform: object) -> Module:
        m, row_class = Module(), self.row_class
        cells: dict[Copy, Cell] = {}
        for copy, cell_class in row_class.cells:
            column = dict(zip((1,), copy[1], strict=False))
            cells[copy] = place_module(m, Cell, cell_class, self.symbols, column)
            m.submodules[cell_name(copy)] = cells[copy]
        loans = loans_of(cells)
        for name, pool in own_pools(m, row_class.network, loans).items():
            m.submodules[name] = pool
        for key, name in self.lent.items():
            wiring.connect(m, loans[key], wiring.flipped(getattr(self, name)))

        def cell_port(pin: Pin) -> LinkPort:
            return link_port(cells[pin[0]], pin[1])

        for sender, receiver in row_class.wires:
            wire_up(m, [cell_port(sender)], [cell_port(receiver)])
        for port, pins in row_class.row_ports:
            self._connect(m, port, list(map(cell_port, pins)))

        full, empty = channel_flags(cells.values(), self.watched)
        m.d.sync += self.idle.eq(Cat(cell.idle for cell in cells.values()).all())
        m.d.comb += [
            self.moving.eq(Cat(cell.moving for cell in cells.values()).any()),
            self.full.eq(full),
            self.empty.eq(empty),
        ]
        return m

    def _connect(self, m: Module, port: RowPort, inner: Sequence[LinkPort]) -> None:
        outer = row_link_port(self, port)
        if not port.switched:
            wire_up(m, *((inner, [outer]) if port.sending else ([wiring.flipped(outer)], inner)))
        elif port.sending:
            select(m, inner, outer, outer.columns, Const(1))
        else:
            network = self.row_class.network
            channel = network.channels[port.channel]
            has_queue = plan_channel(network, channel).row_entrance is not None
            link = _queued(m, channel, outer) if has_queue else outer
            multicast(m, link, inner, link.columns, Const(1))
            m.d.comb += [each.slot.eq(link.slot) for each in inner if channel.buffer]


def row_loans(row: Row, number: int) -> Loans:
    """Those that lead out of the kernel."""
    return {(b, (number, *place)): getattr(row, name) for (b, place), name in row.lent.items()}


def row_link_port(row: Row, port: RowPort) -> LinkPort:
    return getattr(row, row.port_names[port])


def _queued(m: Module, channel: Channel, link: LinkPort) -> LinkPort:
    """The same link into the row, behind a short queue that also holds its slot and columns."""
    later = link.signature.flip().create(path=(f"queued_{channel.name}",))
    fields = [name for name in link.signature.members if name not in ("valid", "ready")]
    given, taken = (Cat(getattr(port, name) for name in fields) for port in (link, later))
    m.submodules[f"entrance_{channel.name}"] = queue = shared(
        Fifo, len(given), short_depth(len(given))
    )
    m.d.comb += [
        queue.i.payload.eq(given),
        queue.i.valid.eq(link.valid),
        link.ready.eq(queue.i.ready),
        taken.eq(queue.o.payload),
        later.valid.eq(queue.o.valid),
        queue.o.ready.eq(later.ready),
    ]
    return later
