"""Reads single integers from memory, such as lengths and page numbers."""

from amaranth import Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.plan.geometry import ADDRESS_BITS
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.verilog.datasheet import Datasheet

WORD_BITS = 32


class WordReader(wiring.Component):
    """Reads the int32 at an address, one at a time. It keeps the last line that it fetched.

    Hold `address` and `wanted` until `found` pulses. Latency: 3 cycles, plus memory's on a miss.
    """

    def __init__(self, bus: int) -> None:
        self.bus = bus
        ports = {"address": In(ADDRESS_BITS), "wanted": In(1), "found": Out(1)}
        super().__init__(ports | {"value": Out(signed(WORD_BITS)), "port": Out(read_port(bus))})

    @property
    def datasheet(self) -> Datasheet:
        lines = [
            f"Reads the {WORD_BITS}-bit integer at an address, from lines of {self.bus} bits.",
            "Latency 3 cycles within the last line that it read, and else memory's more.",
        ]
        return Datasheet("word_reader", "", lines)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte_bits, request = exact_log2(self.bus // 8), self.port.request
        number = Signal(ADDRESS_BITS - byte_bits, reset_less=True)
        line = Signal(self.bus, reset_less=True)
        has_line = Signal()
        hit = Signal()
        place = self.address[exact_log2(WORD_BITS // 8) : byte_bits]
        m.d.comb += request.p.address.eq(number << byte_bits)
        with m.FSM():
            with m.State("waiting"), m.If(self.wanted):
                m.d.sync += hit.eq(has_line & (number == self.address[byte_bits:]))
                m.d.sync += number.eq(self.address[byte_bits:])
                m.next = "fetching"
            with m.State("fetching"):
                m.d.comb += request.valid.eq(~hit)
                with m.If(hit):
                    m.d.sync += self.value.eq(line.word_select(place, WORD_BITS))
                    m.next = "answering"
                with m.Elif(request.ready):
                    m.next = "receiving"
            with m.State("receiving"), m.If(self.port.line_valid):
                m.d.sync += [line.eq(self.port.line), has_line.eq(1), hit.eq(1)]
                m.next = "fetching"
            with m.State("answering"):
                m.d.comb += self.found.eq(1)
                m.next = "waiting"
        return m
