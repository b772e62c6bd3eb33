"""Reads tiles of a view whose pages lie anywhere in a tensor."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.plan.dma import Dma
from cosmotron.plan.geometry import EXTENT_BITS, START_BITS
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.datasheets import compound_datasheet
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.pipeline import fires
from cosmotron.rtl.dma.ports import array_ports, tensor_members
from cosmotron.rtl.dma.scaled import ScaledLoader
from cosmotron.rtl.dma.word import WORD_BITS, WordReader
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared

_DIGIT_BITS = 3
"""The bits of a quotient that the division finds in a cycle."""


def unpaged_loader(dma: Dma) -> Loader | ScaledLoader:
    return shared(ScaledLoader, dma) if dma.scales else shared(Loader, dma.elements)


class PagedLoader(wiring.Component):
    """A loader that looks up the page of each tile first.

    A page number outside the tensor reads nothing, gives the pad value and sets `fault`.
    Throughput: a tile in 6 cycles at most, and a wait for memory for each line of the table.
    A page length that is no power of two adds up to 9 cycles of division. A tile that crosses
    pages is read in strips of rows, one a cycle, with 4 more cycles for each further page.
    """

    def __init__(self, dma: Dma) -> None:
        self.dma = dma
        buses = ["port", "scale_port", "table_port"] if dma.scales else ["port", "table_port"]
        ports = {"o": Out(beat_stream(dma.stream)), "idle": Out(1), "fault": Out(1)}
        ports |= dict.fromkeys(buses, Out(read_port(dma.bus)))
        super().__init__(tensor_members(dma) | ports)

    @property
    def datasheet(self) -> Datasheet:
        work = "Looks up the page of each command's tile in a table, and then reads the tile."
        fault = "A page outside the tensor reads as the pad value, and sets fault."
        return compound_datasheet("paged_loader", "o", self.dma, work, fault)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        assert self.dma.pages
        axis, length = self.dma.pages
        m.submodules.table = table = shared(WordReader, self.dma.bus)
        m.submodules.loader = loader = self._loader(m)
        wiring.connect(m, table.port, wiring.flipped(self.table_port))

        held = Signal.like(self.command.payload, name="held", reset_less=True)
        start, extent = held.start[axis], self.extents[1 + axis]
        position = _Position(m, length)
        left = Signal(signed(START_BITS + 1), reset_less=True)
        in_page = Signal(range(length + 1))
        page = Signal(signed(WORD_BITS))
        starts = [page, *(position.place if n == axis else at for n, at in enumerate(held.start))]
        extents = [in_page if n == 1 + axis else given for n, given in enumerate(self.extents)]
        pairs = zip([*loader.command.p.start, *loader.extents], starts + extents, strict=True)
        m.d.comb += [port.eq(value) for port, value in pairs]
        entry = position.page << exact_log2(WORD_BITS // 8)
        m.d.sync += table.address.eq(self.table_address + entry)
        m.d.sync += left.eq(extent - position.page_start(start))

        rows = self.dma.in_page.stream.tile.rows
        strips = self.dma.stream.tile.rows // rows
        if strips == 1:
            wiring.connect(m, loader.o, wiring.flipped(self.o))
        has_room = self._join(m, loader.o, strips, start, extent) if strips > 1 else 1
        strip = Signal(range(strips))

        with m.FSM():
            with m.State("waiting"):
                m.d.comb += [self.command.ready.eq(has_room), self.idle.eq(loader.idle)]
                m.d.sync += [held.eq(self.command.payload), strip.eq(0)]
                position.begin(self.command.p.start[axis])
                with m.If(self.command.valid & has_room):
                    m.next = "dividing" if position.steps else "measuring"
            if position.steps:
                with m.State("dividing"), m.If(position.divide()):
                    m.next = "measuring"
            with m.State("measuring"):
                m.next = "looking"
            with m.State("looking"):
                outside = (start < 0) | (left <= 0)
                m.d.comb += table.wanted.eq(~outside)
                cut = Mux(left < length, left, length)
                m.d.sync += [in_page.eq(Mux(outside, 0, cut)), page.eq(table.value)]
                with m.If(outside | table.found):
                    m.next = "loading"
            with m.State("loading"):
                m.d.comb += loader.command.valid.eq(1)
                with m.If((in_page != 0) & (page.as_unsigned() >= self.extents[0])):
                    m.d.sync += self.fault.eq(1)
                with m.If(loader.command.ready & (strip == strips - 1)):
                    m.next = "waiting"
                if strips > 1:
                    with m.Elif(loader.command.ready):
                        m.d.sync += [strip.eq(strip + 1), start.eq(start + rows)]
                        with m.If(position.advance(rows)):
                            m.next = "measuring"
        return m

    def _join(
        self, m: Module, beats: stream.Interface, strips: int, start: Value, extent: Value
    ) -> Value:
        """Makes one tile of every so many strips. Gives whether another may be commanded."""
        geometry, rows = self.dma.elements, self.dma.stream.tile.rows
        m.submodules.heights = heights = Fifo(range(rows), geometry.rows_ahead // rows + 4)
        # Commands are further apart than these two cycles, so room for one stays free.
        taken, inside = Signal(2), Signal(signed(START_BITS + 1), reset_less=True)
        m.d.sync += [taken.eq(Cat(fires(self.command), taken)), inside.eq(extent - start)]
        _, is_filled = geometry.windows[-2]
        is_cut = 0 if is_filled else (start >= 0) & (inside > 0) & (inside < rows)
        m.d.comb += [heights.i.valid.eq(taken[1]), heights.i.p.eq(Mux(is_cut, inside, rows) - 1)]

        strip = Signal(range(strips), name="strip_delivered")
        m.d.comb += [
            self.o.valid.eq(beats.valid),
            beats.ready.eq(self.o.ready),
            self.o.p.data.eq(beats.p.data),
            self.o.p.last_col.eq(beats.p.last_col),
            self.o.p.last_row.eq(heights.o.p),
            self.o.p.last.eq(beats.p.last & (strip == strips - 1)),
            heights.o.ready.eq(fires(self.o) & self.o.p.last),
        ]
        with m.If(fires(beats) & beats.p.last):
            m.d.sync += strip.eq(Mux(self.o.p.last, 0, strip + 1))
        return heights.i.ready

    def _loader(self, m: Module) -> Loader | ScaledLoader:
        """The loader that reads inside a page, connected to memory."""
        in_page = self.dma.in_page
        loader = unpaged_loader(in_page)
        arrays = list(zip(array_ports(loader, in_page), array_ports(self, in_page), strict=True))
        for inner, outer in arrays:
            wiring.connect(m, inner.bus, wiring.flipped(outer.bus))
        for inner, outer in arrays:
            m.d.comb += [a.eq(b) for a, b in zip(inner.location, outer.location, strict=True)]
        return loader


class _Position:
    """An element of the paged axis, as its `page` in the table and its `place` in that page.

    A factor of 2 in the page's length is a shift. The odd rest takes a long division.
    """

    def __init__(self, m: Module, length: int) -> None:
        self._m, self._length = m, length
        self._shift = (length & -length).bit_length() - 1
        self._odd = length >> self._shift
        digits = -(-(EXTENT_BITS - self._shift) // _DIGIT_BITS)
        self.steps = digits if self._odd > 1 else 0
        """The cycles that the division takes."""
        self.page = Signal(digits * _DIGIT_BITS, name="entry", reset_less=True)
        self.place = Signal(range(length), name="place", reset_less=True)
        self._step = Signal(range(self.steps), name="digit", reset_less=True)

    def begin(self, element: Value) -> None:
        shift = self._shift
        self._m.d.sync += [self.page.eq(element[shift:]), self.place.eq(element[:shift])]
        self._m.d.sync += self._step.eq(0)

    def divide(self) -> Value:
        """Shifts a digit of the dividend out of `page`, and one of the quotient in.

        Gives whether that was the last.
        """
        remainder, quotient = self.place[self._shift :], []
        rest: Value = remainder
        for bit in reversed(self.page[-_DIGIT_BITS:]):
            widened = Cat(bit, rest)
            quotient.append(widened >= self._odd)
            rest = Mux(quotient[-1], widened - self._odd, widened)[: len(remainder)]
        self._m.d.sync += [remainder.eq(rest), self.page.eq(Cat(*reversed(quotient), self.page))]
        self._m.d.sync += self._step.eq(self._step + 1)
        return self._step == self.steps - 1

    def page_start(self, element: Value) -> Value:
        return element - self.place if self.steps else element >> self._shift << self._shift

    def advance(self, elements: int) -> Value:
        """Moves on by a divisor of the page's length. Gives whether that turns the page."""
        turns = self.place == self._length - elements
        self._m.d.sync += self.place.eq(Mux(turns, 0, self.place + elements))
        self._m.d.sync += self.page.eq(self.page + turns)
        return turns
