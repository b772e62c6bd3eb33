"""Reads tiles of a view whose pages lie anywhere in a tensor."""

from dataclasses import replace

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.plan.dma import START_BITS, Dma
from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.datasheets import compound_datasheet
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.ports import array_ports, tensor_members
from cosmotron.rtl.dma.scaled import ScaledLoader
from cosmotron.rtl.dma.word import WORD_BITS, WordReader
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


def unpaged_loader(dma: Dma) -> Loader | ScaledLoader:
    return shared(ScaledLoader, dma) if dma.scales else shared(Loader, dma.elements)


class PagedLoader(wiring.Component):
    """A loader that looks up the page of each tile first.

    A page number outside the tensor reads nothing, gives the pad value and sets `fault`.
    Throughput: a tile in 6 cycles at most, and a wait for memory for each line of the table.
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

        bits, extent = exact_log2(length), self.extents[1 + axis]
        held = Signal.like(self.command.payload, name="held", reset_less=True)
        start = held.start[axis]
        left = Signal(signed(START_BITS + 1), reset_less=True)
        in_page = Signal(range(length + 1))
        page = Signal(signed(WORD_BITS))
        starts = [page, *(start[:bits] if n == axis else at for n, at in enumerate(held.start))]
        extents = [in_page if n == 1 + axis else given for n, given in enumerate(self.extents)]
        pairs = zip([*loader.command.p.start, *loader.extents], starts + extents, strict=True)
        m.d.comb += [port.eq(value) for port, value in pairs]
        entry = start[bits:] << exact_log2(WORD_BITS // 8)
        m.d.sync += table.address.eq(self.table_address + entry)
        m.d.sync += left.eq(extent - (start >> bits << bits))

        with m.FSM():
            with m.State("waiting"):
                m.d.comb += [self.command.ready.eq(1), self.idle.eq(loader.idle)]
                m.d.sync += held.eq(self.command.payload)
                with m.If(self.command.valid):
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
                with m.If(loader.command.ready):
                    m.next = "waiting"
        return m

    def _loader(self, m: Module) -> Loader | ScaledLoader:
        """The loader that reads inside a page, connected to the output and to memory."""
        in_page = replace(self.dma, pages=None)
        loader = unpaged_loader(in_page)
        wiring.connect(m, loader.o, wiring.flipped(self.o))
        arrays = list(zip(array_ports(loader, in_page), array_ports(self, in_page), strict=True))
        for inner, outer in arrays:
            wiring.connect(m, inner.bus, wiring.flipped(outer.bus))
        for inner, outer in arrays:
            m.d.comb += [a.eq(b) for a, b in zip(inner.location, outer.location, strict=True)]
        return loader
