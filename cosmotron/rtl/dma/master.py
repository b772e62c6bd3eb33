"""Shares one AXI4 master port among all loaders and storers."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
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
from cosmotron.rtl.dma.pipeline import PipelineStage, fires, named
from cosmotron.rtl.indexing import select
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import Datasheet, counted

INCREMENTING = 0b01
BUFFERABLE_AND_MODIFIABLE = 0b0011


class Master(wiring.Component):
    """Serves the bursts of loaders and of storers in turn, on one AXI4 port with one ID.

    Latency: 1 cycle each way, and 1 more for a request that has to get its turn.
    Throughput: one request and one line a cycle, for reads and for
    writes. `read_error` and `write_error` pulse on SLVERR or DECERR; the transfer still counts.
    `reading` is high while a read is unanswered.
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
                "reading": Out(1),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        readers, writers = (
            counted(len(self.readers), "reader"),
            counted(len(self.writers), "writer"),
        )
        lines = [
            f"Serves {readers} and {writers} in turn, on one AXI4 port of {self.bus} bits.",
            "Latency 1 cycle each way, and 1 more to get a turn; a line a cycle each way.",
        ]
        return Datasheet("master", "", lines)

    def elaborate(self, platform: object) -> Module:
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

        # The turn passes to the next that asks, and stays where no other does.
        ports = range(len(requests))
        turn = Signal(len(requests), name=f"{channel}_turn", init=1)
        chosen = Signal(ports, name=f"{channel}_chosen")
        later = named(m, f"{channel}_later", Cat(asking[n] & turn[:n].any() for n in ports))
        first = Cat(later, asking)
        first = named(m, f"{channel}_first", Cat(b & ~first[:n].any() for n, b in enumerate(first)))
        following = named(m, f"{channel}_following", first[: len(ports)] | first[len(ports) :])
        is_open = named(m, f"{channel}_open", queue.i.ready & has_room)
        with m.If(is_open & asking.any()):
            m.d.sync += turn.eq(following)
            for bit, signal in enumerate(chosen):
                m.d.sync += signal.eq(Cat(following[n] for n in ports if n >> bit & 1).any())

        offered = Cat(request.payload for request in requests)
        m.d.comb += [r.ready.eq(is_open & turn[n]) for n, r in enumerate(requests)]
        m.d.comb += [
            queue.i.valid.eq((asking & turn).any() & has_room),
            queue.i.payload.eq(select(offered, chosen, BURST.size)),
            self._signal(channel, "valid").eq(queue.o.valid),
            self._signal(channel, "addr").eq(queue.o.p.address),
            self._signal(channel, "len").eq(queue.o.p.length),
            queue.o.ready.eq(self._signal(channel, "ready")),
        ]
        return named(m, f"{channel}_granted", fires(queue.i)), chosen, queue.i.payload

    def _in_order_of_need(self, m: Module) -> list[stream.Interface]:
        """The readers' requests, less the early ones while any other waits."""
        pressed = Signal()
        m.d.sync += pressed.eq(Cat(r.request.valid & ~r.early for r in self.readers).any())
        requests = []
        for number, reader in enumerate(self.readers):
            requests.append(request := stream.Signature(BURST).create(path=(f"read{number}",)))
            m.d.comb += [
                request.valid.eq(reader.request.valid & ~(reader.early & pressed)),
                request.payload.eq(reader.request.payload),
                reader.request.ready.eq(request.ready & ~(reader.early & pressed)),
            ]
        return requests

    def _read(self, m: Module) -> None:
        axi = self.axi
        m.submodules.read_owners = owners = Fifo(_owner(self.readers), READS_IN_FLIGHT)
        requests = self._in_order_of_need(m)
        granted, chosen, _ = self._arbitrate(m, "ar", requests, owners.i.ready)
        line = Signal(self.bus, reset_less=True)
        m.d.sync += line.eq(axi.rdata)
        m.d.comb += [
            owners.i.valid.eq(granted),
            owners.i.payload.eq(chosen),
            axi.rready.eq(owners.o.valid),
            self.reading.eq(~owners.empty),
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
        advance = named(m, "w_advance", ~axi.wvalid | axi.wready)
        sources, owner = [writer.lines for writer in self.writers], bursts.p.owner
        for number, source in enumerate(sources):
            m.d.comb += source.ready.eq(bursts.valid & advance & (owner == number))

        given = named(m, "given", bursts.valid & select(Cat(s.valid for s in sources), owner, 1))
        sent = Signal(8)
        last = named(m, "last", sent == bursts.p.length)
        with m.If(advance & given):
            m.d.sync += sent.eq(Mux(last, 0, sent + 1))
        line = written_line(self.bus)
        stage = PipelineStage(m, "w", advance, given)
        offered = select(Cat(source.payload for source in sources), owner, line.size)
        m.d.comb += [
            bursts.ready.eq(advance & given & last),
            axi.wvalid.eq(stage.valid),
            Cat(axi.wdata, axi.wstrb).eq(stage.hold("line", offered)),
            axi.wlast.eq(stage.hold("last", last)),
        ]


def _owner(ports: Sequence[object]) -> range:
    """The number of a port. It has a bit even where there is one port, for queues to hold."""
    return range(max(len(ports), 2))
