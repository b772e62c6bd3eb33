"""A DMA engine that transfers of several kernels use, one at a time."""

from collections.abc import Sequence

from amaranth import Cat, Const, DomainRenamer, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.plan.channels import short_depth
from cosmotron.plan.dma import Dma
from cosmotron.plan.modes import at_engine_width, common_engine
from cosmotron.rtl.arith.shifts import one_of
from cosmotron.rtl.array.loans import tiles_signature
from cosmotron.rtl.array.switches import join, number_of
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.dma import engines
from cosmotron.rtl.dma.bus import read_port, write_port
from cosmotron.rtl.dma.ports import tensor_members
from cosmotron.rtl.indexing import pick
from cosmotron.rtl.queues import Fifo, Repack
from cosmotron.rtl.shell import parts
from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.library import shared


def location_members(dma: Dma) -> dict[str, wiring.Member]:
    return {name: member for name, member in tensor_members(dma).items() if name != "command"}


def tenancy_signature(dma: Dma) -> wiring.Signature:
    """A kernel's side of an engine: the `tiles` of its cell, and where its tensor lies.

    A user raises `claims` only while the engine is `free`, and keeps it to the end of its command.
    The engine is out of reset while that user is `running`. As long as the user is `ahead`, the
    engine delivers nothing, and while it `waits` it reads nothing either. `failed` holds after a
    read error, from when the user is no longer ahead.
    """
    flags = dict.fromkeys(("claims", "running", "ahead", "waits"), Out(1))
    flags |= dict.fromkeys(("free", "failed", "bad_page"), In(1))
    location = {name: member.flip() for name, member in location_members(dma).items()}
    return wiring.Signature(flags | location | {"tiles": Out(tiles_signature(dma))})


class SharedEngine(wiring.Component):
    """Serves the one of `users` that claims it. Latency: the engine's, and 1 cycle for its tiles.

    `buses` lead to the masters that `served_by` numbers, whose `read_errors` come back. The
    first `opening_lines` of a user go before other reads.
    """

    def __init__(
        self,
        dmas: tuple[Dma, ...],
        opening_lines: tuple[int, ...],
        masters: tuple[int, ...],
        bus: int,
    ) -> None:
        self.opening_lines = opening_lines
        self.dmas, self.dma, self.masters = dmas, common_engine(dmas), masters
        self.served_by = parts.masters_of(self.dma, masters)
        count, side = len(self.served_by), read_port if self.dma.loads else write_port
        members = {f"user{n}": In(tenancy_signature(dma)) for n, dma in enumerate(dmas)}
        super().__init__(members | {"buses": Out(side(bus)).array(count), "read_errors": In(count)})

    @property
    def users(self) -> list[wiring.PureInterface]:
        return [getattr(self, f"user{n}") for n in range(len(self.dmas))]

    @property
    def datasheet(self) -> Datasheet:
        kind, tiles = "loader" if self.dma.loads else "storer", [d.tiles.tile for d in self.dmas]
        lines = [
            f"A {kind} for {counted(len(tiles), 'kernel')}, with tiles of "
            f"{', '.join(map(str, tiles))}. It serves the one that claims it."
        ]
        shapes = "_".join(f"{tile.rows}x{tile.cols}" for tile in tiles)
        return Datasheet(f"shared_{kind}", str(tiles[0].format), lines, [shapes])

    def elaborate(self, platform: object) -> Module:
        m, users = Module(), self.users
        domain = parts.held_in_reset(m, "engine", ~Cat(user.running for user in users).any())
        engine = engines.engine(self.dma)
        m.submodules.engine = DomainRenamer(domain)(engine)
        owner, serves = Signal(range(len(users))), Signal(len(users))
        claims, free = Cat(user.claims for user in users), Signal(init=1)
        m.d.comb += [user.free.eq(free) for user in users]
        m.d.sync += [
            owner.eq(number_of(list(claims))),
            serves.eq(Cat(user.claims & ~user.ahead for user in users)),
            free.eq(~claims.any()),
        ]
        self._locate(m, engine, number_of(list(claims)))

        def queue(name: str, port: stream.Interface) -> Fifo:
            width = len(Value.cast(port.payload))
            made = shared(Fifo, width, short_depth(width))
            m.submodules[name] = DomainRenamer(domain)(made)
            return made

        commands = queue("commands", engine.command)
        join(m, commands.o, engine.command)
        _gather(
            m,
            [_in_rank(m, user.tiles.command, engine.command) for user in users],
            commands.i,
            owner,
        )
        tiles = queue("tiles", engine.o if self.dma.loads else engine.i)
        adapted = [self._adapted(m, number, domain) for number in range(len(users))]
        if self.dma.loads:
            join(m, engine.o, tiles.i)
            _scatter(m, tiles.o, adapted, serves)
        else:
            join(m, tiles.o, engine.i)
            _gather(m, adapted, tiles.i, owner)
        m.d.comb += [u.tiles.idle.eq(engine.idle & commands.empty & tiles.empty) for u in users]

        clients = parts.clients_of(m, "engine", engine, self.dma, self.masters, domain)
        for client, bus in zip(clients, self.buses, strict=True):
            wiring.connect(m, client.port, wiring.flipped(bus))
        if self.dma.loads:
            self._order_reads(m, [client.port for client in clients], owner, serves.any())
            self._watch_reads(m, engine, domain, serves)
        return m

    def _locate(self, m: Module, engine: wiring.Component, owner: Value) -> None:
        """A tensor of lower rank gets leading axes of one element."""
        for name in location_members(self.dma):
            ports = parts.location_ports(engine, name)
            chosen = [owner] if name == "mode" else []
            for back in reversed(range(len(ports) - len(chosen))):
                given = (parts.location_ports(user, name)[::-1] for user in self.users)
                filler = Const(name == "extents")
                chosen.append(one_of(owner, [g[back] if back < len(g) else filler for g in given]))
            for port, value in zip(ports, chosen, strict=True):
                held = Signal(len(port), name=name, reset_less=True)
                m.d.sync += held.eq(value)
                m.d.comb += port.eq(held)

    def _adapted(self, m: Module, number: int, domain: str) -> stream.Interface:
        """A user's tiles, as beats of the engine's."""
        own, loads, user = self.dmas[number].tiles, self.dma.loads, self.users[number].tiles
        port = user.o if loads else user.i
        if own == self.dma.tiles:
            return port
        wide = at_engine_width(own, self.dma)
        if wide != own:
            lanes = (wide.lanes, own.lanes) if loads else (own.lanes, wide.lanes)
            repack = shared(Repack, own.tile, *lanes)
            m.submodules[f"repack{number}"] = DomainRenamer(domain)(repack)
            join(m, *((repack.o, port) if loads else (port, repack.i)))
            port = repack.i if loads else repack.o
        beats = beat_stream(self.dma.tiles).create(path=(f"beats{number}",))
        source, sink = (beats, port) if loads else (port, beats)
        m.d.comb += sink.valid.eq(source.valid), source.ready.eq(sink.ready)
        for field, _ in beat_layout(own):
            m.d.comb += Value.cast(sink.payload[field]).eq(source.payload[field])
        return beats

    def _order_reads(
        self, m: Module, ports: Sequence[wiring.PureInterface], owner: Value, serves: Value
    ) -> None:
        """Holds back the reads of a user that waits, and lets only opening lines go first."""
        waits, running = Signal(init=1), Signal(2)
        m.d.sync += waits.eq(Cat(user.waits for user in self.users).any())
        m.d.sync += running.eq(Cat(Cat(user.running for user in self.users).any(), running))
        request, most = self.buses[0].request, max(self.opening_lines)
        left = Signal(range(-1 << len(request.p.length), most), name="opening_lines_less_one")
        with m.If(request.valid & request.ready & ~left[-1]):
            m.d.sync += left.eq(left + ~Cat(request.p.length, 0).as_signed())
        with m.If(~running.all()):
            m.d.sync += left.eq(
                pick([Const(lines - 1, left.shape()) for lines in self.opening_lines], owner)
            )
        for port, bus in zip(ports, self.buses, strict=True):
            m.d.comb += [
                bus.request.valid.eq(port.request.valid & ~waits),
                port.request.ready.eq(bus.request.ready & ~waits),
                bus.early.eq(left[-1] | ~serves),
            ]

    def _watch_reads(self, m: Module, engine: wiring.Component, domain: str, serves: Value) -> None:
        """An error counts for the command that it hit."""
        failed = Signal()
        with m.If((self.read_errors & Cat(bus.line_valid for bus in self.buses)).any()):
            m.d[domain] += failed.eq(1)
        bad_page = engine.fault if self.dma.pages else Const(0)
        for user, served in zip(self.users, serves, strict=True):
            m.d.comb += user.failed.eq(failed & served), user.bad_page.eq(bad_page & served)


def _in_rank(m: Module, commands: stream.Interface, model: stream.Interface) -> stream.Interface:
    """The same commands, with a start of 0 along each leading axis that only the `model` has."""
    missing = len(Value.cast(model.payload)) - len(Value.cast(commands.payload))
    padded = stream.Signature(len(Value.cast(model.payload))).create(path=("command",))
    m.d.comb += padded.valid.eq(commands.valid), commands.ready.eq(padded.ready)
    m.d.comb += padded.payload.eq(Cat(Const(0, missing), commands.payload))
    return padded


def _gather(
    m: Module, sources: Sequence[stream.Interface], sink: stream.Interface, owner: Value
) -> None:
    """All sources but the owner's are in reset, and offer nothing."""
    m.d.comb += [
        sink.valid.eq(Cat(source.valid for source in sources).any()),
        sink.payload.eq(one_of(owner, [Value.cast(source.payload) for source in sources])),
    ]
    m.d.comb += [source.ready.eq(sink.ready) for source in sources]


def _scatter(
    m: Module, source: stream.Interface, sinks: Sequence[stream.Interface], serves: Value
) -> None:
    m.d.comb += source.ready.eq((Cat(sink.ready for sink in sinks) & serves).any())
    for sink, served in zip(sinks, serves, strict=True):
        m.d.comb += (
            sink.valid.eq(source.valid & served),
            Value.cast(sink.payload).eq(source.payload),
        )
