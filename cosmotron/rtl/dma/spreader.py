"""Lets one loader read through several AXI masters."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.plan.dma import Spread
from cosmotron.rtl.dma.bus import BURST, read_port
from cosmotron.rtl.dma.pipeline import fires, named
from cosmotron.rtl.indexing import counter, pick
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


class Spreader(wiring.Component):
    """Deals a loader's bursts to `ports` in turn, and gives it their lines in order.

    A line of the loader is `spread.words` words of a port. A port's words cannot be refused, so a
    burst waits until its port's FIFO has room for the longest.

    Latency: 1 cycle for a request, and 5 after a line's last word. Throughput: one line a cycle.
    """

    def __init__(self, spread: Spread) -> None:
        self.spread = spread
        super().__init__(
            {
                "loader": In(read_port(spread.bus * spread.words)),
                "ports": Out(read_port(spread.bus)).array(spread.ports),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        spread = self.spread
        lines = [
            f"Deals a loader's bursts to {spread.ports} masters in turn, and gives it their lines "
            "in order.",
            f"A line is {counted(spread.words, 'word')} of {spread.bus} bits, and up to "
            f"{spread.port_lines} wait at each master.",
        ]
        return Datasheet("spreader", f"{spread.ports}x{spread.words}", lines)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spread, request = self.spread, self.loader.request
        m.submodules.lengths = lengths = Fifo(range(spread.burst_lines), spread.open_bursts)
        asked, _ = counter(m, "asked", spread.ports, fires(request))
        sent = Signal(range(spread.burst_lines))
        gives = Signal()
        ends = named(m, "ends", gives & (sent == lengths.o.payload))
        oldest, _ = counter(m, "oldest", spread.ports, ends)

        may_ask, arrived = [], []
        for number in range(spread.ports):
            lines = self._gather(m, number)
            m.d.comb += lines.ready.eq(lengths.o.valid & (oldest == number))
            may_ask.append(self._ask(m, number, fires(request) & (asked == number), fires(lines)))
            arrived.append(lines)
        m.d.comb += [
            request.ready.eq(lengths.i.ready & pick(may_ask, asked)),
            lengths.i.valid.eq(fires(request)),
            lengths.i.payload.eq(request.p.length),
            gives.eq(Cat(map(fires, arrived)).any()),
            lengths.o.ready.eq(ends),
        ]
        with m.If(gives):
            m.d.sync += sent.eq(Mux(ends, 0, sent + 1))
        line = Signal.like(self.loader.line, name="line", reset_less=True)
        m.d.sync += line.eq(pick([lines.payload for lines in arrived], oldest))
        m.d.sync += self.loader.line_valid.eq(gives)
        m.d.comb += self.loader.line.eq(line)
        return m

    def _ask(self, m: Module, number: int, asks: Value, freed: Value) -> Value:
        """Passes the loader's burst to a port on `asks`. Gives whether the port can take one."""
        spread, burst = self.spread, self.loader.request.p
        m.submodules[f"bursts{number}"] = bursts = Fifo(BURST, 2)
        wiring.connect(m, bursts.o, wiring.flipped(self.ports[number].request))
        m.d.sync += self.ports[number].early.eq(self.loader.early)
        most = spread.port_lines - spread.burst_lines
        spare = Signal(range(-spread.burst_lines, most + 1), init=most, name=f"spare{number}")
        m.d.sync += spare.eq(spare + freed - Mux(asks, burst.length + 1, 0))
        m.d.comb += [
            bursts.i.valid.eq(asks),
            bursts.i.p.address.eq(burst.address),
            bursts.i.p.length.eq(burst.length << exact_log2(spread.words) | spread.words - 1),
        ]
        return bursts.i.ready & ~spare[-1]

    def _gather(self, m: Module, number: int) -> stream.Interface:
        """The lines that a port's words make up."""
        spread, port = self.spread, self.ports[number]
        line = Signal.like(self.loader.line, name=f"gathered{number}", reset_less=True)
        m.submodules[f"lines{number}"] = lines = Fifo(len(line), spread.port_lines)
        _, is_last = counter(m, f"word{number}", spread.words, port.line_valid)
        with m.If(port.line_valid):
            m.d.sync += line.eq(Cat(line[spread.bus :], port.line))
        m.d.sync += lines.i.valid.eq(port.line_valid & is_last)
        m.d.comb += lines.i.payload.eq(line)
        return lines.o
