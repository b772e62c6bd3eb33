"""Writes tiles of a tensor to memory."""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.plan.geometry import LEVELS_A_STAGE, Geometry
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bursts import Bursts
from cosmotron.rtl.dma.bus import WRITES_IN_FLIGHT, write_port
from cosmotron.rtl.dma.combiner import Combiner
from cosmotron.rtl.dma.datasheets import engine_datasheet
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, lowest, named, none_pending
from cosmotron.rtl.dma.ports import array_members
from cosmotron.rtl.dma.rows import Rows
from cosmotron.rtl.dma.slices import Slicer, rotate, split
from cosmotron.rtl.indexing import valid_lanes
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet

_TILES_IN_STAGES = 8
"""More than the registers and short queues after `Rows` can hold."""
_WIDEST_QUEUED_BUS = 128
"""Up to here it costs little to cut the path from the far master's `ready` into the storer."""


@dataclass(frozen=True)
class _Beat:
    """A beat turned so that each element is at its position."""

    valid: Value
    words: list[Value]
    written: Value
    """The elements of a line that it gives, of the low and of the high line."""
    wraps: Value
    """Those of them that belong to the high line."""
    in_low: Value
    in_high: Value
    closes_two: Signal
    """Whether it ends its row in two lines. It is cleared as the first of them closes."""
    fills: Value
    """Whether it reaches the end of the low line."""
    row_ends: Value
    slot: Value


class Storer(wiring.Component):
    """Writes one tile for each command, as `ops.operation.Store` defines it.

    A tile's beats are taken from about 6 cycles after its command. A burst is requested only when
    all its data is here. Latency: about 10 cycles from a burst's last beat to the bus. Throughput:
    one beat a cycle, across rows and tiles. A row whose last beat lies in two lines takes one cycle
    more. `idle` is high when memory has answered every write of every commanded tile.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                **array_members(geometry),
                "i": In(beat_stream(geometry.stream)),
                "idle": Out(1),
                "port": Out(write_port(geometry.bus)),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        lines = self.geometry.storer_runs * self.geometry.burst_lines or self.geometry.storer_lines
        return engine_datasheet(
            "storer",
            "i",
            self.geometry,
            "Writes a tile for each command, which gives the index of its first element.",
            f"It gathers whole bursts in a RAM of {lines} lines.",
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self.geometry
        m.submodules.rows = rows = Rows(geometry)
        m.submodules.next_rows = next_rows = Fifo(rows.o.payload.shape(), 2)
        rows.attach(m, self)
        wiring.connect(m, rows.o, next_rows.i)

        bursts: Combiner | Bursts
        if geometry.panel:
            m.submodules.bursts = bursts = combiner = Combiner(geometry)
            wiring.connect(m, combiner.port, wiring.flipped(self.port))
            lines, slot = combiner.lines, combiner.slot
        else:
            m.submodules.bursts = bursts = Bursts(geometry)
            wiring.connect(m, bursts.o, wiring.flipped(self.port.request))
            lines, slot = self.port.lines, Signal(0)
            if geometry.bus <= _WIDEST_QUEUED_BUS:
                m.submodules.lines = queue = Fifo(lines.payload.shape(), 2)
                wiring.connect(m, queue.o, wiring.flipped(lines))
                lines = queue.i

        advance = Signal()
        number = Signal(geometry.line_bits, reset_less=True)
        sent = fires(bursts.i) & bursts.i.p.wanted
        beat, tile_ends = self._turn(m, next_rows.o, advance, number, sent)
        self._gather(m, beat, advance, bursts.i, lines)
        m.d.comb += bursts.i.p.line.eq(number), slot.eq(beat.slot)

        most = geometry.address_stages + _TILES_IN_STAGES
        tile_done = advance & beat.valid & tile_ends
        gathered = none_pending(m, "tiles", most, fires(self.command), tile_done)
        if geometry.panel:
            m.d.sync += combiner.flush.eq(gathered)
        asked = fires(self.port.request)
        answered = none_pending(m, "unanswered", 2 * WRITES_IN_FLIGHT, asked, self.port.written)
        m.d.comb += self.idle.eq(gathered & bursts.idle & answered)
        return m

    def _turn(
        self, m: Module, rows: stream.Interface, advance: Value, number: Signal, sent: Value
    ) -> tuple[_Beat, Value]:
        """The next beat to gather, and whether it ends its tile. `number` follows its line."""
        geometry, row, tile = self.geometry, rows.p, self.i.p
        # The rows after a tile's early end pass without beats.
        ended = Signal(int(geometry.stream.tile.rows > 1), name="ended_early")
        lanes, given = geometry.stream.lanes, rows.valid & (self.i.valid | ended.any())
        slicer = Slicer(m, self, row.span, advance & given)
        m.d.comb += self.i.ready.eq(advance & rows.valid & ~ended.any())
        m.d.comb += rows.ready.eq(advance & (self.i.valid | ended.any()) & slicer.row_ends)
        with m.If(advance & given & slicer.row_ends):
            m.d.sync += ended.eq((ended.any() | tile.last) & ~row.span.last)

        stage = PipelineStage(m, "sliced", advance, given)
        valid = valid_lanes(m, slicer.beat, lanes, tile.last_col)
        in_tile = given & ~ended.any() & (row.index <= tile.last_row)
        cut = slicer.hold(stage, Mux(in_tile, valid, 0))
        # Each lane's bit of the mask turns with it.
        words = split(stage.hold("data", tile.data.as_value()), lanes)
        words = [Cat(word, bit) for word, bit in zip(words, cut.mask, strict=True)]
        facts = {"line": row.line, "row_begins": slicer.beat == 0, "row_ends": slicer.row_ends}
        facts |= {"tile_ends": row.span.last & slicer.row_ends, "slot": row.slot}
        facts = {name: stage.hold(name, value) for name, value in facts.items()}
        facts |= {name: value for name, value in vars(cut).items() if name != "mask"}

        turned = len(cut.position) % LEVELS_A_STAGE if len(cut.position) > LEVELS_A_STAGE else 0
        if turned:
            words = rotate(m, words, cut.position[:turned], 0, up=True)
            stage = PipelineStage(m, "half_turned", advance, stage.valid)
            words = split(stage.hold("data", Cat(words)), lanes)
            facts = {name: stage.hold(name, value) for name, value in facts.items()}
        words = rotate(m, words, facts["position"][turned:], turned, up=True)

        with m.If(advance & stage.valid & facts["row_begins"]):
            m.d.sync += number.eq(facts["line"])
        with m.Elif(sent):
            m.d.sync += number.eq(number + 1)

        stage, groups = PipelineStage(m, "turned", advance, stage.valid), geometry.line_beats
        mask, group = Cat(word[-1] for word in words), facts["group"]
        wrapped = named(m, "wrapped", lowest(facts["position"], lanes))
        written = Cat(
            mask & (Mux(group == n, ~wrapped, 0) | Mux(group == (n - 1) % groups, wrapped, 0))
            for n in range(groups)
        )
        beat = _Beat(
            valid=stage.valid,
            words=split(stage.hold("data", Cat(word[:-1] for word in words)), lanes),
            written=stage.hold("written", written),
            wraps=stage.hold("wraps", Mux(group.all(), mask & wrapped, 0)),
            in_low=stage.hold("in_low", facts["in_low"]),
            in_high=stage.hold("in_high", facts["in_high"]),
            closes_two=stage.hold(
                "closes_two", facts["row_ends"] & facts["in_low"] & facts["in_high"]
            ),
            fills=stage.hold("fills", group.all()),
            row_ends=stage.hold("row_ends", facts["row_ends"]),
            slot=stage.hold("slot", facts["slot"]),
        )
        return beat, stage.hold("tile_ends", facts["tile_ends"])

    def _gather(
        self,
        m: Module,
        beat: _Beat,
        advance: Signal,
        places: stream.Interface,
        lines: stream.Interface,
    ) -> None:
        """Writes beats straight into the queue of lines, and closes each line that is complete."""
        geometry, depth = self.geometry, self.geometry.storer_lines
        m.submodules.masks = masks = Fifo(geometry.line_elements, depth - 2)
        step = named(m, "step", beat.valid & masks.i.ready & places.ready)

        # `used` marks what earlier beats gave of the open line.
        used = Signal(geometry.line_elements)
        begun = Signal()
        flushing = Signal()
        spilled = named(m, "spilled", Mux(beat.in_low, beat.wraps, 0), len(used))
        present = named(m, "present", used | Mux(flushing, 0, beat.written & ~spilled))
        spills = named(m, "spills", beat.in_low & beat.in_high & ~flushing)
        holds_any = named(m, "holds_any", begun | beat.in_low | beat.in_high)
        closes = named(m, "closes", beat.fills & beat.in_low | beat.row_ends & holds_any)
        m.d.comb += [
            advance.eq(~beat.valid | masks.i.ready & places.ready & ~beat.closes_two),
            masks.i.valid.eq(beat.valid & closes & places.ready),
            masks.i.payload.eq(present),
            places.valid.eq(beat.valid & (closes | beat.row_ends) & masks.i.ready),
            places.p.wanted.eq(closes),
            places.p.ends_row.eq(beat.row_ends & ~beat.closes_two),
        ]
        with m.If(step & beat.closes_two):
            m.d.sync += beat.closes_two.eq(0)
        with m.If(step):
            m.d.sync += flushing.eq(beat.closes_two), begun.eq(Mux(closes, spills, holds_any))
            m.d.sync += used.eq(Mux(closes, Mux(flushing, 0, spilled), present))

        # Beyond the closed lines lie the open one and the next, so a beat that waits may write too.
        head = Signal(range(depth))
        tail = Signal(range(depth))
        following = Signal.like(tail, name="following", init=1)
        with m.If(fires(masks.o)):
            m.d.sync += head.eq(head + 1)
        with m.If(fires(masks.i)):
            m.d.sync += tail.eq(following), following.eq(following + 1)
        for n, word in enumerate(split(lines.p.data, geometry.line_elements)):
            # A byte is written whole, so the half that an odd row leaves over becomes 0.
            is_spare = ~masks.o.payload[n] if len(word) < 8 and n % 2 else Const(0)
            m.submodules[f"bank{n}"] = bank = Memory(shape=len(word), depth=depth, init=[])
            write, read = bank.write_port(), bank.read_port(domain="comb")
            m.d.comb += [
                write.en.eq(beat.written[n]),
                write.addr.eq(Mux(spilled[n], following, tail)),
                write.data.eq(beat.words[n % len(beat.words)]),
                read.addr.eq(head),
                word.eq(Mux(is_spare, 0, read.data)),
            ]
        elements = (byte * 8 // geometry.element_bits for byte in range(geometry.bus // 8))
        strobes = Cat(masks.o.payload[element] for element in elements)
        m.d.comb += [
            lines.valid.eq(masks.o.valid),
            lines.p.strobes.eq(strobes),
            masks.o.ready.eq(lines.ready),
        ]
