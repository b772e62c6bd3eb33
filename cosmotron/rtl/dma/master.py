"""Shares one AXI4 master port among all loaders and storers."""

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.rtl.dma.bus import (
    BURST,
    READS_IN_FLIGHT,
    WRITES_IN_FLIGHT,
    axi_master,
    read_port,
    write_port,
    written_line,
)
from cosmotron.rtl.dma.pipeline import fires, named
from cosmotron.rtl.queues import Fifo

INCREMENTING = 0b01
BUFFERABLE_AND_MODIFIABLE = 0b0011


class Master(wiring.Component):
    """Serves the bursts of loaders and of storers in turn, on one AXI4 port with one ID.

    Latency: 1 cycle each way. Throughput: one request and one line a cycle, for reads and for
    writes. `read_error` and `write_error` pulse on SLVERR or DECERR; the transfer still counts.
    """

    def __init__(self, bus: int, loaders: int, storers: int) -> None:
        self.bus = bus
        super().__init__(
            {
                "axi": Out(axi_master(bus)),
                "readers": In(read_port(bus)).array(loaders),
                "writers": In(write_port(bus)).array(storers),
                "read_error": Out(1),
                "write_error": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for channel in ("ar", "aw"):
            m.d.comb += [
                self._signal(channel, "size").eq(exact_log2(self.bus // 8)),
                self._signal(channel, "burst").eq(INCREMENTING),
                self._signal(channel, "cache").eq(BUFFERABLE_AND_MODIFIABLE),
            ]
        if self.readers:
            self._read(m)
        if self.writers:
            self._write(m)
        axi = self.axi
        m.d.sync += self.read_error.eq(axi.rvalid & axi.rready & axi.rresp[1])
        m.d.sync += self.write_error.eq(axi.bvalid & axi.bready & axi.bresp[1])
        return m

    def _signal(self, channel: str, field: str) -> Signal:
        return getattr(self.axi, channel + field)

    def _arbitrate(
        self, m: Module, channel: str, requests: Sequence[stream.Interface], has_room: Value
    ) -> tuple[Value, Value, data.View]:
        """Feeds an address channel. Gives whether a burst is granted now, whose, and the burst."""
        m.submodules[channel] = queue = Fifo(BURST, 2)
        asking = named(m, f"{channel}_asking", Cat(request.valid for request in requests))
        after_last = Signal(len(requests), name=f"{channel}_after_last")
        later = named(m, f"{channel}_later", asking & after_last)
        candidates = named(m, f"{channel}_candidates", Mux(later.any(), later, asking))
        chosen = Signal(range(len(requests)), name=f"{channel}_chosen")
        for number in reversed(range(len(requests))):
            with m.If(candidates[number]):
                m.d.comb += chosen.eq(number)

        granted = named(m, f"{channel}_granted", fires(queue.i))
        with m.If(granted):
            m.d.sync += after_last.eq(Cat(chosen < number for number in range(len(requests))))
        m.d.comb += [r.ready.eq(granted & (chosen == n)) for n, r in enumerate(requests)]
        m.d.comb += [
            queue.i.valid.eq(asking.any() & has_room),
            queue.i.payload.eq(Array(request.payload.as_value() for request in requests)[chosen]),
            self._signal(channel, "valid").eq(queue.o.valid),
            self._signal(channel, "addr").eq(queue.o.p.address),
            self._signal(channel, "len").eq(queue.o.p.length),
            queue.o.ready.eq(self._signal(channel, "ready")),
        ]
        return granted, chosen, queue.i.payload

    def _read(self, m: Module) -> None:
        axi = self.axi
        m.submodules.read_owners = owners = Fifo(_owner(self.readers), READS_IN_FLIGHT)
        requests = [reader.request for reader in self.readers]
        granted, chosen, _ = self._arbitrate(m, "ar", requests, owners.i.ready)
        line = Signal(self.bus, reset_less=True)
        m.d.sync += line.eq(axi.rdata)
        m.d.comb += [
            owners.i.valid.eq(granted),
            owners.i.payload.eq(chosen),
            axi.rready.eq(owners.o.valid),
            owners.o.ready.eq(axi.rvalid & axi.rlast),
        ]
        for number, reader in enumerate(self.readers):
            m.d.comb += reader.line.eq(line)
            m.d.sync += reader.line_valid.eq(axi.rvalid & axi.rready & (owners.o.payload == number))

    def _write(self, m: Module) -> None:
        axi, owner = self.axi, _owner(self.writers)
        m.submodules.write_owners = owners = Fifo(owner, WRITES_IN_FLIGHT)
        m.submodules.unsent = unsent = Fifo(data.StructLayout({"owner": owner, "length": 8}), 4)
        requests = [writer.request for writer in self.writers]
        granted, chosen, burst = self._arbitrate(m, "aw", requests, owners.i.ready & unsent.i.ready)
        m.d.comb += [
            owners.i.valid.eq(granted),
            owners.i.payload.eq(chosen),
            unsent.i.valid.eq(granted),
            unsent.i.p.owner.eq(chosen),
            unsent.i.p.length.eq(burst.length),
            axi.bready.eq(owners.o.valid),
            owners.o.ready.eq(axi.bvalid),
        ]
        for number, writer in enumerate(self.writers):
            m.d.sync += writer.written.eq(fires(owners.o) & (owners.o.payload == number))
        self._send(m, unsent.o)

    def _send(self, m: Module, bursts: stream.Interface) -> None:
        """Feeds the write data channel, in the order of the granted bursts."""
        axi = self.axi
        beat = data.StructLayout({"line": written_line(self.bus), "last": 1})
        m.submodules.w = queue = Fifo(beat, 2)
        sent = Signal(8)
        last = named(m, "last", sent == bursts.p.length)
        with m.If(fires(queue.i)):
            m.d.sync += sent.eq(Mux(last, 0, sent + 1))
        sources, owner = [writer.lines for writer in self.writers], bursts.p.owner
        for number, source in enumerate(sources):
            m.d.comb += source.ready.eq(bursts.valid & queue.i.ready & (owner == number))
        m.d.comb += [
            queue.i.valid.eq(bursts.valid & Array(source.valid for source in sources)[owner]),
            queue.i.p.line.eq(Array(source.payload.as_value() for source in sources)[owner]),
            queue.i.p.last.eq(last),
            bursts.ready.eq(fires(queue.i) & last),
            axi.wvalid.eq(queue.o.valid),
            axi.wdata.eq(queue.o.p.line.data),
            axi.wstrb.eq(queue.o.p.line.strobes),
            axi.wlast.eq(queue.o.p.last),
            queue.o.ready.eq(axi.wready),
        ]


def _owner(ports: Sequence[object]) -> range:
    """The number of a port. It has a bit even where there is one port, for queues to hold."""
    return range(max(len(ports), 2))
