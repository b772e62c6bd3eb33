"""One copy of a nest in hardware: a PE, a feeder, a loader or the drain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from cosmotron.formats.packing import to_bits
from cosmotron.ir.network import Process, is_decoupled, peer
from cosmotron.ir.system import affines
from cosmotron.ops.cost import tiles_in_flight
from cosmotron.ops.operation import (
    Compute,
    Constant,
    Count,
    Forward,
    Load,
    Parameter,
    Store,
)
from cosmotron.plan.classes import CellClass, End
from cosmotron.poly.affine import ALWAYS, Condition
from cosmotron.rtl.array.parts import Part, Symbols, link_signature
from cosmotron.rtl.array.sequencer import Sequencer
from cosmotron.rtl.array.switches import decoupled, join, multicast, number_of, select
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.dma import engines
from cosmotron.rtl.queues import Fifo, Repack, SlotBuffer
from cosmotron.rtl.units.build import unit
from cosmotron.rtl.units.fill import Fill
from cosmotron.rtl.verilog.library import shared


class Cell(Part):
    """The processes of a block, all at work at once, and the channels that it holds."""

    def __init__(self, block: CellClass, symbols: Symbols) -> None:
        self.block = block
        self.module_name = block.nest.name.removesuffix("_loops")
        self.header = [f"{process.name}: {process.comment}" for process in block.processes]
        self.held = [end for end in block.ends if block.holds(end)]
        members = {
            block.port_name(end): (Out if end.sending else In)(
                link_signature(block.channel(end), columns=len(end.columns))
            )
            for end in block.ports
        }
        for process in block.transfers:
            members[f"dma_{process.name}"] = Out(engines.memory_signature(block.network, process))
        super().__init__(symbols, [end.channel for end in self.held], members)

    def elaborate(self, platform: Any) -> Module:
        return _CellBuilder(self).m


class _Mask(NamedTuple):
    flags: Signal
    """For each PE of a row that an end reaches, whether a step means it."""
    some: Signal


class _CellBuilder:
    def __init__(self, cell: Cell) -> None:
        self.cell, self.block = cell, cell.block
        self.m = m = Module()
        self.symbols = cell.symbols
        nest = self.block.nest
        self.sequencer = Sequencer(m, nest, self.symbols, self.block.network.interval(nest))
        self.integers = self.sequencer.integers
        self.sources: dict[tuple[str, int], list[tuple[End, stream.Interface]]] = defaultdict(list)
        self.sinks: dict[str, list[tuple[End, stream.Interface, Any]]] = defaultdict(list)
        self.engines_idle: list[Value] = []
        self._masks: dict[tuple[Condition, tuple[int, ...]], _Mask] = {}

        stores = {end.channel: self._storage(end) for end in cell.held}
        for end in self.block.ends:
            self._attach(end, stores.get(end.channel) if end.inside or end in cell.held else None)
        for process in self.block.processes:
            self._process(process)

        m.d.sync += cell.idle.eq(self.sequencer.finish() & Cat(self.engines_idle).all())
        leaving = Cat(store.o.valid & store.o.ready for store in stores.values())
        m.d.comb += [
            cell.moving.eq(self.sequencer.stepping | leaving.any()),
            cell.full.eq(Cat(~store.i.ready for store in stores.values())),
            cell.empty.eq(Cat(~store.o.valid for store in stores.values())),
        ]

    def _commands(self, process: Process, name: str, shape: Any, when: Any = ALWAYS) -> Any:
        return self.sequencer.commands(name, shape, process.domain & when, process.lag)

    def _storage(self, end: End) -> Any:
        channel = self.block.channel(end)
        width = beat_layout(channel.stream).size
        if channel.buffer is None:
            store: Any = shared(Fifo, width, channel.depth, channel.latency)
        else:
            store = shared(SlotBuffer, channel.stream, channel.buffer.slots, channel.latency)
            command, commands = self._commands(
                channel.receiver, f"read_{channel.name}", store.read.p.shape(), channel.receive
            )
            self.m.d.comb += [
                command.slot.eq(self.integers.piecewise(channel.buffer.read_slot)),
                command.release.eq(self.integers.holds(channel.buffer.release)),
            ]
            join(self.m, commands, store.read)
        self.m.submodules[f"queue_{channel.name}"] = store
        return store

    def _attach(self, end: End, store: Any) -> None:
        """Connects one end of a link to its storage here, or to the cell's port."""
        m, channel = self.m, self.block.channel(end)
        port = None if end.inside else self._port(end)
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

    def _port(self, end: End) -> Any:
        return getattr(self.cell, self.block.port_name(end))

    def _repacked(self, end: End, link: stream.Interface) -> stream.Interface:
        """A link's stream at the width of the process at this end."""
        channel = self.block.channel(end)
        stored, own = channel.stream, channel.beats_at(sending=end.sending)
        if own == stored:
            return link
        lanes = (own.lanes, stored.lanes) if end.sending else (stored.lanes, own.lanes)
        self.m.submodules[f"repack_{self.block.port_name(end)}"] = repack = shared(
            Repack, stored.tile, *lanes
        )
        join(self.m, *((repack.o, link) if end.sending else (link, repack.i)))
        narrow = repack.i if end.sending else repack.o
        if not channel.queues_at_repack(sending=end.sending):
            return narrow
        assert not end.columns
        return decoupled(self.m, f"narrow_{self.block.port_name(end)}", narrow, is_sink=end.sending)

    def _process(self, process: Process) -> None:
        inputs, output = self._operator(process)
        for port, sink in enumerate(inputs):
            self._receive(process, port, sink)
        if output is not None:
            self._send(process, output)

    def _operator(self, process: Process) -> tuple[list[Any], Any]:
        operation, name = process.operation, f"unit_{process.name}"
        if isinstance(operation, Load | Store):
            return self._transfer(process)
        assert process.output is not None
        if isinstance(operation, Forward):
            through = beat_stream(process.output).create(path=(f"tile_{process.name}",))
            return [through], through
        if isinstance(operation, Compute):
            self.m.submodules[name] = made = shared(unit, operation, process.inputs, process.output)
            return [getattr(made, f"i{port}") for port in range(len(process.inputs))], made.o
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

    def _transfer(self, process: Process) -> tuple[list[Any], Any]:
        m, loads = self.m, isinstance(process.operation, Load)
        engine = engines.engine(self.block.network, process)
        m.submodules[f"unit_{process.name}"] = engine
        outside = getattr(self.cell, f"dma_{process.name}")
        for path, member, outer in outside.signature.flatten(outside):
            inner = reduce(
                lambda at, n: at[n] if isinstance(n, int) else getattr(at, n), path, engine
            )
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

        command, commands = self.sequencer.commands(
            f"tiles_{process.name}",
            engine.command.p.shape(),
            process.domain,
            process.lag,
            early=True,
        )
        for axis, start in enumerate(affines(process.operation)):
            m.d.comb += command.start[axis].eq(self.integers.value(start))
        join(m, commands, engine.command)
        self.engines_idle.append(engine.idle)
        port, tiles = (engine.o, process.output) if loads else (engine.i, process.inputs[0])
        assert tiles is not None
        if is_decoupled(tiles):
            port = decoupled(m, f"port_{process.name}", port, is_sink=not loads)
        return ([], port) if loads else ([port], None)

    def _receive(self, process: Process, port: int, sink: stream.Interface) -> None:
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
            m.d.comb += [self._port(end).columns.eq(choices.payload.column) for end in rows]
        select(m, [source for _, source in sources], sink, choices.payload.source, choices.valid)
        m.d.comb += choices.ready.eq(sink.valid & sink.ready & sink.payload.last)

    def _send(self, process: Process, source: stream.Interface) -> None:
        m, taps = self.m, self.sinks[process.name]
        sinks = [sink for _, sink, _ in taps]
        channels = {end.channel: self.block.channel(end) for end, _, _ in taps}
        if all(channel.send == ALWAYS and not channel.buffer for channel in channels.values()):
            every = (self._port(end).columns for end, _, _ in taps if end.columns)
            m.d.comb += [columns.eq(-1) for columns in every]
            return multicast(m, source, sinks, ~Const(0, len(sinks)), Const(1))
        buffers = {f"slot{n}": c.buffer for n, c in channels.items() if c.buffer is not None}
        slots = {name: range(buffer.slots) for name, buffer in buffers.items()}
        masks = {f"columns{n}": pair for n, pair in enumerate(self._by_mask([t[0] for t in taps]))}
        columns = {name: len(mask) for name, (mask, _) in masks.items()}
        layout = data.StructLayout({"chosen": len(taps), **slots, **columns})
        depth = process.lag + tiles_in_flight(process.operation, process.output)
        command, commands = self.sequencer.commands(
            f"to_{process.name}", layout, process.domain, depth
        )
        m.d.comb += command.chosen.eq(Cat(self._guard(end) for end, _, _ in taps))
        for name, buffer in buffers.items():
            m.d.comb += command[name].eq(self.integers.piecewise(buffer.write_slot))
        for name, (mask, rows) in masks.items():
            m.d.comb += command[name].eq(mask)
            m.d.comb += [self._port(end).columns.eq(commands.payload[name]) for end in rows]
        for end, _, slot in taps:
            if slot is not None:
                m.d.comb += slot.eq(commands.payload[f"slot{end.channel}"])
        multicast(m, source, sinks, commands.payload.chosen, commands.valid)
        m.d.comb += commands.ready.eq(source.valid & source.ready & source.payload.last)

    def _guard(self, end: End) -> Value:
        """Whether a step uses this end."""
        row, columns = self._conditions(end)
        holds = self.integers.holds(row)
        return holds & self._mask(columns, end.columns).some if end.columns else holds

    def _conditions(self, end: End) -> tuple[Condition, Condition]:
        """An end's condition as two that must both hold, of which only the second names a column.

        The second is usually the same for all rows, so they share its logic.
        """
        channel = self.block.channel(end)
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

    def _by_mask(self, ends: Sequence[End]) -> list[tuple[Signal, list[End]]]:
        """The ends that lead to whole rows, by the flags that say which PEs of them are meant."""
        groups: dict[tuple[Condition, tuple[int, ...]], list[End]] = defaultdict(list)
        for end in ends:
            if end.columns:
                groups[self._conditions(end)[1], end.columns].append(end)
        return [(self._mask(*key).flags, rows) for key, rows in groups.items()]
