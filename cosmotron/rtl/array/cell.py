"""One copy of a nest in hardware: a PE, a feeder, a loader or the drain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Borrower, Process, UnitKind, peer
from cosmotron.ir.system import affines
from cosmotron.ops.operation import (
    Compute,
    Constant,
    Count,
    Forward,
    Load,
    Parameter,
    Store,
)
from cosmotron.plan.channels import Queue, engine_queue, plan_channel
from cosmotron.plan.classes import CellClass, Copy, LinkEnd
from cosmotron.plan.commands import plan_commands, sequencer_intervals, steers_outputs
from cosmotron.plan.dma import Dma, plan_dma
from cosmotron.poly.affine import ALWAYS, Condition
from cosmotron.rtl.array.loans import Loans, loan_name, loan_signature
from cosmotron.rtl.array.modules import (
    FabricModule,
    LinkPort,
    Symbols,
    describe_places,
    link_signature,
)
from cosmotron.rtl.array.sequencer import Sequencer
from cosmotron.rtl.array.switches import join, multicast, number_of, select
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.dma import engines
from cosmotron.rtl.queues import Fifo, Repack, SlotBuffer
from cosmotron.rtl.units.build import unit
from cosmotron.rtl.units.fill import Fill
from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.library import shared
from cosmotron.rtl.verilog.naming import free_name


class Cell(FabricModule):
    """The processes of one copy of a nest, all at work at once, and the storage of its links."""

    def __init__(self, cell_class: CellClass, symbols: Symbols) -> None:
        self.cell_class = cell_class
        taken: set[str] = set()
        self.end_names = {e: free_name(_end_name(cell_class, e), taken) for e in cell_class.ends}
        self.held = [end for end in cell_class.ends if cell_class.holds(end)]
        members = {
            self.end_names[end]: (Out if end.sending else In)(
                link_signature(cell_class.channel(end), columns=len(end.columns))
            )
            for end in cell_class.ports
        }
        for process in cell_class.own_engines:
            dma = plan_dma(cell_class.network, process)
            members[f"dma_{process.name}"] = Out(engines.memory_signature(dma))
        for borrower, item in cell_class.borrowers.items():
            members[loan_name(borrower)] = Out(loan_signature(cell_class.network, borrower, item))
        super().__init__(symbols, [end.channel for end in self.held], members)

    @property
    def datasheet(self) -> Datasheet:
        cell_class = self.cell_class
        nest, places = cell_class.nest, cell_class.places
        where = describe_places(cell_class.network, nest.site, places)
        interval = sequencer_intervals(cell_class.network)[nest.name]
        loops = ", ".join(loop.counter for loop in nest.loops)
        work: dict[str, list[str]] = defaultdict(list)
        for process in cell_class.processes:
            work[process.comment].append(process.name)
        lines = [
            f"{counted(len(places), 'instance')}{': ' * bool(where)}{' '.join(where)}.",
            f"It steps through the loops ({loops}), at most once in {counted(interval, 'cycle')}.",
            "Its processes all work at once. They are listed below what they compute or move:",
        ]
        for comment, names in work.items():
            lines += [f"  {comment}", f"    [{', '.join(names)}]"]
        first = "first_at" + "x".join(map(str, min(places)))
        return Datasheet(nest.name.removesuffix("_loops"), "", lines, [*where, first])

    def elaborate(self, platform: object) -> Module:
        return _CellBuilder(self).m


def _end_name(cell_class: CellClass, end: LinkEnd) -> str:
    """`tx` or `rx`, the channel, and which PE is meant where the channel leads to several."""
    peer_place = "x".join(str(at) for _, at in end.peers)
    name = f"{'tx' if end.sending else 'rx'}_{cell_class.channel(end).name}"
    return f"{name}_pe{peer_place}" if peer_place else name


class EnginePorts(NamedTuple):
    process: Process
    tensor: str
    dma: Dma
    ports: wiring.PureInterface
    """With the engine's `memory_signature`."""


def engine_ports(cell: Cell, process: Process) -> EnginePorts:
    assert isinstance(process.operation, Load | Store)
    dma = plan_dma(cell.cell_class.network, process)
    return EnginePorts(process, process.operation.tensor, dma, getattr(cell, f"dma_{process.name}"))


def link_port(cell: Cell, end: LinkEnd) -> LinkPort:
    return getattr(cell, cell.end_names[end])


def loans_of(cells: Mapping[Copy, Cell]) -> Loans:
    return {
        (borrower, place): getattr(cell, loan_name(borrower))
        for (_, place), cell in cells.items()
        for borrower in cell.cell_class.borrowers
    }


_UnitPorts = tuple[list[stream.Interface], stream.Interface | None]
"""Where a process takes its operands, and where it gives its result."""


class _Mask(NamedTuple):
    flags: Signal
    """For each PE of a row that an end reaches, whether a step means it."""
    some: Signal


class _CellBuilder:
    def __init__(self, cell: Cell) -> None:
        self.cell, self.cell_class, self.network = cell, cell.cell_class, cell.cell_class.network
        self.m = m = Module()
        self.symbols = cell.symbols
        nest = self.cell_class.nest
        interval = sequencer_intervals(self.network)[nest.name]
        self.queues = {
            p.name: plan_commands(self.network, p, interval) for p in self.cell_class.processes
        }
        self.sequencer = Sequencer(m, nest, self.symbols, interval)
        self.integers = self.sequencer.integers
        self.sources: dict[tuple[str, int], list[tuple[LinkEnd, stream.Interface]]] = defaultdict(
            list
        )
        self.sinks: dict[str, list[tuple[LinkEnd, stream.Interface, Value | None]]] = defaultdict(
            list
        )
        self.drained: list[Value] = []
        self._masks: dict[tuple[Condition, tuple[int, ...]], _Mask] = {}

        stores = {end.channel: self._storage(end) for end in cell.held}
        for end in self.cell_class.ends:
            self._attach(end, stores.get(end.channel) if end.inside or end in cell.held else None)
        for process in self.cell_class.processes:
            self._process(process)

        m.d.sync += cell.idle.eq(self.sequencer.finish() & Cat(self.drained).all())
        leaving = Cat(store.o.valid & store.o.ready for store in stores.values())
        m.d.comb += [
            cell.moving.eq(self.sequencer.stepping | leaving.any()),
            cell.full.eq(Cat(~store.i.ready for store in stores.values())),
            cell.empty.eq(Cat(~store.o.valid for store in stores.values())),
        ]

    def _commands(
        self, process: Process, name: str, shape: ShapeLike, when: Condition = ALWAYS
    ) -> tuple[Signal, stream.Interface]:
        return self.sequencer.commands(
            name, shape, process.domain & when, self.queues[process.name].operands
        )

    def _loan(self, unit: UnitKind, name: str) -> wiring.PureInterface | None:
        return getattr(self.cell, loan_name(Borrower(unit, name)), None)

    def _behind(
        self, name: str, plan: Queue | None, port: stream.Interface, *, is_sink: bool
    ) -> stream.Interface:
        """The same port behind a short queue, if the plan has one there."""
        if plan is None:
            return port
        self.m.submodules[name] = queue = shared(Fifo, port.payload.shape(), plan.depth)
        join(self.m, *((queue.o, port) if is_sink else (port, queue.i)))
        if self.cell_class.is_loader:
            self.drained.append(queue.empty)
        return queue.i if is_sink else queue.o

    def _storage(self, end: LinkEnd) -> Fifo | SlotBuffer:
        channel = self.cell_class.channel(end)
        plan, loan = plan_channel(self.network, channel), self._loan("ram", channel.name)
        tiles, depth, latency = plan.storage
        options = {} if loan is None else {"borrows": True}
        store: Fifo | SlotBuffer
        if channel.buffer is None:
            store = shared(Fifo, beat_layout(tiles).size, depth, latency, **options)
        else:
            short_tiles = channel.sender.name in self.network.ending_early
            entrance = plan.buffer_entrance.depth if plan.buffer_entrance else 0
            slots, options = channel.buffer.slots, options | {"cuts_through": plan.cuts_through}
            store = shared(SlotBuffer, tiles, slots, latency, entrance, short_tiles, **options)
            command, commands = self._commands(
                channel.receiver, f"read_{channel.name}", store.read.p.shape(), channel.receive
            )
            self.m.d.comb += [
                command.slot.eq(self.integers.piecewise(channel.buffer.read_slot)),
                command.release.eq(
                    self.integers.holds(channel.buffer.release, f"frees_{channel.name}")
                ),
            ]
            join(self.m, commands, store.read)
        self.m.submodules[f"queue_{channel.name}"] = store
        if loan is not None:
            wiring.connect(self.m, store.ram, wiring.flipped(loan))
        return store

    def _attach(self, end: LinkEnd, store: Fifo | SlotBuffer | None) -> None:
        """Connects one end of a link to its storage here, or to the cell's port."""
        m, channel = self.m, self.cell_class.channel(end)
        port = None if end.inside else link_port(self.cell, end)
        slot = port.slot if port and channel.buffer else None
        if store and port:
            join(m, *((store.o, port) if end.sending else (port, store.i)))
            if slot is not None:
                m.d.comb += store.write_slot.eq(slot)
        if end.sending:
            sink = self._repacked(end, store.i if store else port)
            slot = store.write_slot if store and channel.buffer else slot
            self.sinks[channel.sender.name].append((end, sink, slot))
        else:
            source = self._repacked(end, store.o if store else port)
            self.sources[channel.receiver.name, channel.port].append((end, source))

    def _repacked(self, end: LinkEnd, link: stream.Interface) -> stream.Interface:
        """A link's stream at the width of the process at this end."""
        plan = plan_channel(self.network, self.cell_class.channel(end))
        name = self.cell.end_names[end]
        adapter, stored = plan.sending if end.sending else plan.receiving, plan.storage.stream
        if not adapter.repacks:
            return link
        own = adapter.stream
        lanes = (own.lanes, stored.lanes) if end.sending else (stored.lanes, own.lanes)
        self.m.submodules[f"repack_{name}"] = repack = shared(Repack, stored.tile, *lanes)
        join(self.m, *((repack.o, link) if end.sending else (link, repack.i)))
        narrow = repack.i if end.sending else repack.o
        assert not (adapter.queue and end.columns)
        return self._behind(f"narrow_{name}", adapter.queue, narrow, is_sink=end.sending)

    def _process(self, process: Process) -> None:
        inputs, output = self._operator(process)
        for port, sink in enumerate(inputs):
            self._receive(process, port, sink)
        if output is not None:
            self._send(process, output)

    def _operator(self, process: Process) -> _UnitPorts:
        operation, name = process.operation, f"unit_{process.name}"
        if isinstance(operation, Load | Store):
            return self._transfer(process)
        assert process.output is not None
        if isinstance(operation, Forward):
            through = beat_stream(process.output).create(path=(f"tile_{process.name}",))
            return [through], through
        if isinstance(operation, Compute):
            lanes = self._loan("lanes", process.name)
            streams = process.inputs, process.output
            dsp, slow_ram = self.network.dsp, self.network.slow_ram
            made = shared(unit, operation, *streams, dsp, lanes is not None, slow_ram)
            self.m.submodules[name] = made
            if turn := lanes or self._loan("multipliers", process.name):
                wiring.connect(self.m, made.turn, wiring.flipped(turn))
            return made.operands, made.o
        self.m.submodules[name] = fill = shared(Fill, process.output, isinstance(operation, Count))
        self._command_fill(process, fill.command)
        return [], fill.o

    def _command_fill(self, process: Process, fill: stream.Interface) -> None:
        assert process.output is not None
        m, operation, tile = self.m, process.operation, process.output.tile
        counting = isinstance(operation, Count)
        shape = fill.payload.shape() if counting else 0
        queued, commands = self._commands(process, f"make_{process.name}", shape)
        # Only counts vary from tile to tile; the rest need not pass through the queue.
        command = queued if counting else fill.payload
        m.d.comb += fill.valid.eq(commands.valid), commands.ready.eq(fill.ready)
        m.d.comb += command.last_row.eq(tile.rows - 1), command.last_col.eq(tile.cols - 1)
        match operation:
            case Constant(value=value):
                m.d.comb += command.value.eq(int(to_bits(np.array([value]), tile.format)[0]))
            case Parameter(name=name):
                m.d.comb += command.value.eq(self.symbols[name])
            case Count(start=start, stop=stop):
                m.d.comb += fill.payload.eq(commands.payload)
                m.d.comb += command.value.eq(self.integers.value(start))
                if stop is not None:
                    last, most = self.integers.value(stop - start - 1), tile.rows * tile.cols - 1
                    tag = command.last_row if tile.rows > 1 else command.last_col
                    m.d.comb += tag.eq(Mux(last < most, last, most))

    def _own_engine(self, process: Process) -> wiring.Component:
        m, (*_, dma, outside) = self.m, engine_ports(self.cell, process)
        m.submodules[f"unit_{process.name}"] = engine = engines.engine(dma)
        inner = {path: value for path, _, value in engine.signature.flatten(engine)}
        for path, member, outer in outside.signature.flatten(outside):
            m.d.comb += inner[path].eq(outer) if member.flow == In else outer.eq(inner[path])
        return engine

    def _transfer(self, process: Process) -> _UnitPorts:
        m, loads = self.m, isinstance(process.operation, Load)
        engine = self._loan("engine", process.name) or self._own_engine(process)
        command, commands = self.sequencer.commands(
            f"tiles_{process.name}",
            engine.command.p.shape(),
            process.domain,
            self.queues[process.name].addresses,
        )
        for axis, start in enumerate(affines(process.operation)):
            m.d.comb += command.start[axis].eq(self.integers.value(start))
        join(m, commands, engine.command)
        self.drained.append(engine.idle)
        port, queue = engine.o if loads else engine.i, engine_queue(process)
        port = self._behind(f"port_{process.name}", queue, port, is_sink=not loads)
        return ([], port) if loads else ([port], None)

    def _receive(self, process: Process, port: int, sink: stream.Interface) -> None:
        """Feeds an operand port from the one link that each step names."""
        m, sources = self.m, self.sources[process.name, port]
        ends = [end for end, _ in sources]
        if len(ends) == 1 and not ends[0].columns:
            return join(m, sources[0][1], sink)
        widest = max(len(end.columns) for end in ends)
        layout = data.StructLayout({"source": range(len(ends)), "column": range(widest)})
        choice, choices = self._commands(process, f"from{port}_{process.name}", layout)
        m.d.comb += choice.source.eq(number_of([self._guard(end) for end in ends]))
        for mask, rows in self._by_mask(ends):
            with m.If(Cat(map(self._guard, rows)).any()):
                m.d.comb += choice.column.eq(number_of(list(mask)))
            m.d.comb += [
                link_port(self.cell, end).columns.eq(choices.payload.column) for end in rows
            ]
        select(m, [source for _, source in sources], sink, choices.payload.source, choices.valid)
        m.d.comb += choices.ready.eq(sink.valid & sink.ready & sink.payload.last)

    def _send(self, process: Process, source: stream.Interface) -> None:
        """Gives each result to all the links that its step names."""
        m, taps = self.m, self.sinks[process.name]
        sinks = [sink for _, sink, _ in taps]
        channels = {end.channel: self.cell_class.channel(end) for end, _, _ in taps}
        if not steers_outputs(channels.values()):
            every = (link_port(self.cell, end).columns for end, _, _ in taps if end.columns)
            m.d.comb += [columns.eq(-1) for columns in every]
            return multicast(m, source, sinks, ~Const(0, len(sinks)), Const(1))
        buffers = {f"slot{n}": c.buffer for n, c in channels.items() if c.buffer is not None}
        slots = {name: range(buffer.slots) for name, buffer in buffers.items()}
        masks = {f"columns{n}": pair for n, pair in enumerate(self._by_mask([t[0] for t in taps]))}
        columns = {name: len(mask) for name, (mask, _) in masks.items()}
        layout = data.StructLayout({"chosen": len(taps), **slots, **columns})
        command, commands = self.sequencer.commands(
            f"to_{process.name}", layout, process.domain, self.queues[process.name].results
        )
        m.d.comb += command.chosen.eq(Cat(self._guard(end) for end, _, _ in taps))
        for name, buffer in buffers.items():
            m.d.comb += command[name].eq(self.integers.piecewise(buffer.write_slot))
        for name, (mask, rows) in masks.items():
            m.d.comb += command[name].eq(mask)
            m.d.comb += [
                link_port(self.cell, end).columns.eq(commands.payload[name]) for end in rows
            ]
        for end, _, slot in taps:
            if slot is not None:
                m.d.comb += slot.eq(commands.payload[f"slot{end.channel}"])
        at_most_one = self._exclude_each_other([end for end, _, _ in taps])
        multicast(m, source, sinks, commands.payload.chosen, commands.valid, at_most_one)
        m.d.comb += commands.ready.eq(source.valid & source.ready & source.payload.last)

    def _exclude_each_other(self, ends: Sequence[LinkEnd]) -> bool:
        site, places = self.cell_class.nest.site, self.cell_class.places
        first, *others = (self.network.position(site, place).items() for place in places)
        in_every_copy = dict(set(first).intersection(*others))
        guards = (self._conditions(end)[0].substitute(in_every_copy) for end in ends)
        return all(one.excludes(other) for one, other in combinations(guards, 2))

    def _guard(self, end: LinkEnd) -> Value:
        """Whether a step uses this end."""
        row, columns = self._conditions(end)
        holds = self.integers.holds(row, f"uses_{self.cell.end_names[end]}")
        return holds & self._mask(columns, end.columns).some if end.columns else holds

    def _conditions(self, end: LinkEnd) -> tuple[Condition, Condition]:
        """An end's condition as two that must both hold, of which only the second names a column.

        The second is usually the same for all rows, so they share its logic.
        """
        channel = self.cell_class.channel(end)
        whole = (channel.send if end.sending else channel.receive).substitute(dict(end.peers))
        if not end.columns:
            return whole, ALWAYS
        if len(whole.clauses) != 1:
            return ALWAYS, whole
        by_column = tuple(c for c in whole.clauses[0] if peer(1) in c.expression.symbols)
        others = tuple(c for c in whole.clauses[0] if c not in by_column)
        return Condition((others,)), Condition((by_column,))

    def _mask(self, condition: Condition, columns: tuple[int, ...]) -> _Mask:
        if (condition, columns) not in self._masks:
            flags, some = Signal(len(columns), name="columns"), Signal(name="some_column")
            each = (condition.substitute({peer(1): column}) for column in columns)
            self.m.d.comb += flags.eq(Cat(map(self.integers.holds, each))), some.eq(flags.any())
            self._masks[condition, columns] = _Mask(flags, some)
        return self._masks[condition, columns]

    def _by_mask(self, ends: Sequence[LinkEnd]) -> list[tuple[Signal, list[LinkEnd]]]:
        """The ends that lead to whole rows, by the flags that say which PEs of them are meant."""
        groups: dict[tuple[Condition, tuple[int, ...]], list[LinkEnd]] = defaultdict(list)
        for end in ends:
            if end.columns:
                groups[self._conditions(end)[1], end.columns].append(end)
        return [(self._mask(*key).flags, rows) for key, rows in groups.items()]
