"""Reads tiles of a tensor from memory."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.plan.geometry import Geometry
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.datasheets import engine_datasheet
from cosmotron.rtl.dma.fetcher import Fetcher
from cosmotron.rtl.dma.modes import Mode
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, lowest, named, none_pending
from cosmotron.rtl.dma.ports import array_members
from cosmotron.rtl.dma.rows import Rows, span_layout
from cosmotron.rtl.dma.slices import Slicer, rotate, split
from cosmotron.rtl.indexing import select
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet

_TILES_IN_STAGES = 16
"""More than the registers and short queues after `Rows` can hold."""


class Loader(wiring.Component):
    """Reads one tile for each command, as `ops.operation.Load` defines it.

    Latency: that of memory and about 25 cycles, hidden where commands come that far ahead.
    Throughput: one beat a cycle, across rows and tiles. A row whose first beat lies in two lines
    takes one cycle more. `idle` is high when every commanded tile has been delivered, and no line
    is on its way.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                **array_members(geometry),
                "o": Out(beat_stream(geometry.stream)),
                "idle": Out(1),
                "port": Out(read_port(geometry.bus)),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        geometry = self.geometry
        return engine_datasheet(
            "loader",
            "o",
            geometry,
            "Reads a tile for each command, which gives the index of its first element.",
            f"It asks for up to {geometry.lines_ahead} lines ahead, to hide a memory latency of "
            f"{geometry.memory.latency} cycles, and caches {geometry.cache_lines}.",
            f"Elements outside the array read as 'h{geometry.pad_bits:x}.",
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self.geometry
        m.submodules.rows = rows = Rows(geometry)
        m.submodules.fetcher = fetcher = Fetcher(geometry)
        m.submodules.wanted = wanted = Fifo(fetcher.i.payload.shape(), 2)
        m.submodules.spans = spans = Fifo(span_layout(geometry), geometry.rows_ahead + 2, latency=3)
        rows.attach(m, self)
        wiring.connect(m, wanted.o, fetcher.i)
        wiring.connect(m, fetcher.port, wiring.flipped(self.port))

        row = rows.o.p
        m.d.comb += [
            rows.o.ready.eq(spans.i.ready & wanted.i.ready),
            spans.i.valid.eq(rows.o.valid & wanted.i.ready),
            spans.i.payload.eq(row.span),
            wanted.i.valid.eq(rows.o.valid & spans.i.ready & (row.span.stop != 0)),
            wanted.i.p.line.eq(row.line),
            wanted.i.p.more.eq((row.offset + row.further) >> exact_log2(geometry.line_elements)),
            wanted.i.p.reach.eq((row.offset + row.reach) >> exact_log2(geometry.line_elements)),
            wanted.i.p.slot.eq(row.slot),
        ]
        self._unpack(m, self._plan(m, spans.o), fetcher)

        most = geometry.rows_ahead + _TILES_IN_STAGES + geometry.address_stages
        delivered = fires(self.o) & self.o.p.last
        finished = none_pending(m, "tiles", most, fires(self.command), delivered)
        m.d.comb += self.idle.eq(finished & fetcher.answered)
        return m

    def _plan(self, m: Module, spans: stream.Interface) -> stream.Interface:
        """A step for each beat, and one before it where the beat needs two new lines."""
        span, advance = spans.p, Signal()
        slicer = Slicer(m, self, span, advance & spans.valid)
        m.d.comb += spans.ready.eq(advance & slicer.row_ends)
        sliced = PipelineStage(m, "sliced", advance, spans.valid)
        beat = slicer.hold(sliced, allowed=Const(-1))
        tags = sliced.hold("tags", Cat(span.last_row, span.last_col, span.last & slicer.row_ends))
        new_line = sliced.hold("opens", slicer.opens) | (Cat(beat.position, beat.group) == 0)

        planned = PipelineStage(m, "planned", advance, sliced.valid)
        new_low = planned.hold("new_low", beat.in_low & new_line)
        fields = {"position": beat.position, "group": beat.group, "in_high": beat.in_high}
        fields |= {"mask": beat.mask, "tags": tags}
        fields = {name: planned.hold(name, value) for name, value in fields.items()}

        has_low = Signal()
        gives = named(m, "gives", ~(new_low & fields["in_high"]) | has_low)
        fields |= {"takes": new_low | fields["in_high"], "gives": gives}
        step = data.StructLayout({name: len(value) for name, value in fields.items()})
        m.submodules.steps = steps = Fifo(step, 2)
        m.d.comb += [
            steps.i.valid.eq(planned.valid),
            steps.i.payload.eq(Cat(fields.values())),
            advance.eq(~planned.valid | steps.i.ready & gives),
        ]
        with m.If(fires(steps.i)):
            m.d.sync += has_low.eq(~gives)
        return steps.o

    def _unpack(self, m: Module, steps: stream.Interface, fetcher: Fetcher) -> None:
        """Cuts beats from the newest line and the last group of the one before."""
        geometry, step = self.geometry, steps.p
        lanes, bits = geometry.stream.lanes, geometry.element_bits
        deliver = named(m, "deliver", ~self.o.valid | self.o.ready)
        possible = named(m, "possible", fetcher.o.valid | ~step.takes)
        m.d.comb += [
            steps.ready.eq(deliver & possible),
            fetcher.o.ready.eq(deliver & steps.valid & step.takes),
            fetcher.read.eq(deliver),
        ]
        fetched = PipelineStage(m, "fetched", deliver, steps.valid & possible & step.gives)
        takes = fetched.hold("takes", steps.valid & step.takes & fetcher.o.valid)
        step = data.View(step.shape(), fetched.hold("step", step.as_value()))

        line = Signal(geometry.bus, reset_less=True)
        tail = Signal((lanes - 1) * bits, reset_less=True)
        with m.If(deliver & takes):
            m.d.sync += line.eq(fetcher.line), tail.eq(line[geometry.bus - len(tail) :])
        stage = PipelineStage(m, "filled", deliver, fetched.valid)
        turned, *levels = geometry.rotation_levels
        words = self._pick(m, stage, step, line, tail, turned)
        amount = stage.hold("amount", step.position[turned:])
        mask, tags = stage.hold("mask", step.mask), stage.hold("tags", step.tags)

        for room in levels[:-1]:
            words = rotate(m, words, amount[:room], turned, up=False)
            stage, turned = (
                PipelineStage(m, f"turned{turned + room}", deliver, stage.valid),
                turned + room,
            )
            words = split(stage.hold("data", Cat(words)), lanes)
            mask, tags = stage.hold("mask", mask), stage.hold("tags", tags)
            amount = stage.hold("amount", amount[room:])
        words = rotate(m, words, amount, turned, up=False)

        out = PipelineStage(m, "out", deliver, stage.valid)
        pad = named(m, "pad", Mode(m, self).constant("own_pad", lambda mode: mode.pad_bits), bits)
        padded = Cat(Mux(mask[lane], word, pad) for lane, word in enumerate(words))
        m.d.comb += [
            self.o.valid.eq(out.valid),
            self.o.p.data.eq(out.hold("data", padded)),
            Cat(self.o.p.last_row, self.o.p.last_col, self.o.p.last).eq(out.hold("tags", tags)),
        ]

    def _pick(
        self,
        m: Module,
        stage: PipelineStage,
        step: data.View,
        line: Value,
        tail: Value,
        turned: int,
    ) -> list[Value]:
        """A beat's elements by position, with the first `turned` levels of their rotation done."""
        lanes, bits = self.geometry.stream.lanes, self.geometry.element_bits
        elements = split(line, self.geometry.line_elements)
        turns = stage.hold("turns", step.position[:turned])
        wrapped = lowest(step.position >> turned << turned, lanes)
        next_group = named(m, "next_group", step.group + 1, len(step.group))

        def choice(position: int, group: Value, from_tail: Value) -> Value:
            newest = select(Cat(elements[position::lanes]), group, bits)
            return (
                Mux(from_tail, split(tail, lanes - 1)[position - 1], newest) if position else newest
            )

        words = []
        for n in range(lanes):
            group = stage.hold(f"group{n}", Mux(wrapped[n], next_group, step.group))
            from_tail = stage.hold(f"from_tail{n}", step.in_high & ~wrapped[n])
            choices = (choice((n + turn) % lanes, group, from_tail) for turn in range(turned + 1))
            words.append(select(Cat(choices), turns, bits))
        return split(named(m, "picked", Cat(words)), lanes)
