"""Reads tiles of a view whose pages lie anywhere in a tensor."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Member, Out
from amaranth.utils import exact_log2

from cosmotron.rtl.beats import beat_stream
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.geometry import ADDRESS_BITS, START_BITS, Geometry
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.scaled import ScaledGeometry, ScaledLoader
from cosmotron.rtl.dma.word import WORD_BITS, WordReader
from cosmotron.rtl.verilog.library import shared


@dataclass(frozen=True)
class PagedGeometry:
    pages: Geometry | ScaledGeometry
    """The tiles as cut from one page, with the page's number as a first axis."""
    axis: int
    """The view's paged axis. Its extent is that of all its pages together."""
    length: int

    @property
    def bus(self) -> int:
        return self.pages.bus

    @property
    def bus_ports(self) -> list[str]:
        return ["port", *(["scale_port"] if isinstance(self.pages, ScaledGeometry) else [])]

    def tensor_ports(self) -> dict[str, Member]:
        ports = self.pages.tensor_ports()
        starts = data.ArrayLayout(signed(START_BITS), ports["extents"].dimensions[0] - 1)
        command = In(stream.Signature(data.StructLayout({"start": starts})))
        return ports | {"table_address": In(ADDRESS_BITS), "command": command}


class PagedLoader(wiring.Component):
    """A loader that looks up the page of each tile first.

    A page number outside the tensor reads nothing, gives the pad value and sets `fault`.
    Throughput: a tile in 6 cycles at most, and a wait for memory for each line of the table.
    """

    def __init__(self, geometry: PagedGeometry) -> None:
        self.geometry = geometry
        bus = dict.fromkeys([*geometry.bus_ports, "table_port"], Out(read_port(geometry.bus)))
        ports = {"o": Out(beat_stream(geometry.pages.stream)), "idle": Out(1), "fault": Out(1)}
        super().__init__(geometry.tensor_ports() | ports | bus)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, axis = self.geometry, self.geometry.axis
        m.submodules.table = table = shared(WordReader, geometry.bus)
        m.submodules.loader = loader = self._loader(m)
        wiring.connect(m, table.port, wiring.flipped(self.table_port))

        bits, extent = exact_log2(geometry.length), self.extents[1 + axis]
        held = Signal.like(self.command.payload, name="held", reset_less=True)
        start = held.start[axis]
        left = Signal(signed(START_BITS + 1), reset_less=True)
        in_page = Signal(range(geometry.length + 1))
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
                cut = Mux(left < geometry.length, left, geometry.length)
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

    def _loader(self, m: Module) -> Any:
        pages = self.geometry.pages
        loader: Any = shared(ScaledLoader if isinstance(pages, ScaledGeometry) else Loader, pages)
        for name in ("o", *self.geometry.bus_ports):
            wiring.connect(m, getattr(loader, name), wiring.flipped(getattr(self, name)))
        for prefix in (name.removesuffix("port") for name in self.geometry.bus_ports):
            ours, theirs = (
                [getattr(owner, f"{prefix}address"), *getattr(owner, f"{prefix}strides")]
                for owner in (self, loader)
            )
            m.d.comb += [port.eq(value) for port, value in zip(theirs, ours, strict=True)]
        return loader
