"""How a function reads and writes its process's channels, and the processes that hold buffers."""

from dataclasses import dataclass
from itertools import groupby

from cosmotron.hls.functions import Function, Region, Wire, block, guarded
from cosmotron.hls.wiring import POLLED_DEPTH, Copy, is_local
from cosmotron.ir.network import Channel, Link
from cosmotron.ops import cost
from cosmotron.ops.stream import Stream
from cosmotron.poly.affine import ALWAYS, Condition, Piecewise

ADVANCE = "if (beat.step()) at.advance(start);"


def advance(beat: str) -> str:
    """`ADVANCE` after a beat of a tile that may end early."""
    return f"if (beat.step({beat}.ends_early)) at.advance(start);"


@dataclass(frozen=True)
class Source:
    """A stream from which a function takes an operand's tiles where `guard` holds."""

    stream: str
    guard: Condition = ALWAYS
    unpacker: str = ""

    @property
    def read(self) -> str:
        return f"{self.unpacker}.read({self.stream})" if self.unpacker else f"{self.stream}.read()"

    def poll(self, into: str) -> str:
        if self.unpacker:
            return f"{self.unpacker}.read_nb({self.stream}, {into})"
        return f"{self.stream}.read_nb({into})"


@dataclass(frozen=True)
class Operand:
    function: Function
    tiles: Stream
    sources: list[Source]

    @property
    def type(self) -> str:
        return self.function.spelling.stream(self.tiles)

    def read_into(self, name: str) -> list[str]:
        """The statements that wait for its next beat."""
        if len(self.sources) == 1:
            return [f"{name} = {self.sources[0].read};"]
        scope = self.function.scope()
        return [guarded(scope, s.guard, f"{name} = {s.read};") for s in self.sources]

    def read(self, name: str) -> list[str]:
        """The same, with the declaration of `name`."""
        if len(self.sources) == 1:
            return [f"const {self.type}::Beat {self.read_into(name)[0]}"]
        return [f"{self.type}::Beat {name} = {{}};", *self.read_into(name)]

    def fill(self, buffer: str, name: str) -> None:
        """Lets the loop put its beats into a buffer as they come, at a place of its own."""
        cursor = f"{name}_at"
        scope, came = self.function.scope(cursor), "came"
        lines = [f"{self.type}::Beat {name};"]
        if len(self.sources) == 1:
            came = self.sources[0].poll(name)
        else:
            polls = (guarded(scope, s.guard, f"came = {s.poll(name)};") for s in self.sources)
            lines += ["bool came = false;", *polls]
        lines.append(f"if ({came} && {buffer}.put({name})) {cursor}.advance(start);")
        self.function.walk(lines, f"{buffer}.has_room()", cursor)


class Links:
    """The links of like copies of a process, as the function that they share sees them."""

    def __init__(self, function: Function, copies: list[Copy]) -> None:
        self._function, self._spelling, self._copies = function, function.spelling, copies
        self.endings: list[str] = []
        """The statements that tell each buffer that its sender has ended."""

    def operands(self) -> list[Operand]:
        function, inputs = self._function, self._function.process.inputs
        operands = [Operand(function, tiles, []) for tiles in inputs]
        for channel, group in self._by_channel([copy.incoming for copy in self._copies]):
            operand = operands[channel.port]
            unpacker = self._repacker("Unpack", operand.tiles, channel)
            for links in group:
                stream = self._stream(links, sending=False)
                guard = channel.receive.substitute(links[0].peers)
                operand.sources.append(Source(stream, guard, unpacker))
        return operands

    def send(self, name: str, tiles: Stream) -> list[str]:
        """The statements that give a beat to each channel that wants it."""
        lines, scope = [], self._function.scope()
        for channel, group in self._by_channel([copy.outgoing for copy in self._copies]):
            packer, writes = self._repacker("Pack", tiles, channel), []
            for links in group:
                stream, peers = self._stream(links, sending=True), links[0].peers
                value = f"{packer}.wide" if packer else name
                if channel.buffer:
                    slot = scope.piecewise(_at_peers(channel.buffer.write_slot, peers))
                    value = f"{{{value}, uint32_t({slot}), false}}"
                    self.endings.append(f"{stream}.write({{{{}}, 0, true}});")
                guard = channel.send.substitute(peers)
                writes.append(guarded(scope, guard, f"{stream}.write({value});"))
            lines += block(f"if ({packer}.add({name}))", writes) if packer else writes
        return lines

    @staticmethod
    def _by_channel(ends: list[list[Link]]) -> list[tuple[Channel, list[tuple[Link, ...]]]]:
        """For each channel its links, each as it is at every copy."""
        alike = zip(*ends, strict=True)
        groups = (list(group) for _, group in groupby(alike, lambda links: links[0].channel.name))
        return [(group[0][0].channel, group) for group in groups]

    def _repacker(self, kind: str, own: Stream, channel: Channel) -> str:
        if own.lanes == channel.stream.lanes:
            return ""
        name, spell = self._spelling.name(kind.lower(), channel.name), self._spelling.stream
        self._function.statements.append(f"{kind}<{spell(own)}, {spell(channel.stream)}> {name};")
        return name

    def _stream(self, links: tuple[Link, ...], sending: bool) -> str:
        function = self._function
        wire = _wire(function.region, links, from_buffer=not sending)
        if not is_local(links[0]):
            return function.writes(wire) if sending else function.reads(wire)
        name = self._spelling.name("loop", *wire.stem)
        if not sending:
            function.statements += [
                f'hls::stream<{wire.element}, {wire.depth}> {name}("{name}");',
                f"#pragma HLS stream variable={name} depth={wire.depth}",
            ]
        return name


def add_buffer(region: Region, channel: Channel) -> None:
    """Adds the process that holds a channel's slots, and sends their tiles as they will be read."""
    assert channel.buffer
    links, stored = tuple(region.network.links(channel)), channel.stream
    role = f"The {channel.buffer.slots} slots from which it reads operand {channel.port}."
    places = [link.receiver for link in links]
    function = Function(region, channel.receiver, places, channel.name, role=role)
    arriving = function.reads(_wire(region, links, from_buffer=False))
    leaving = function.writes(_wire(region, links, from_buffer=True))
    short = ", /*SHORT_TILES=*/true" * (channel.sender.name in region.network.ending_early)
    kind = f"Slots<{region.spelling.stream(stored)}, {channel.buffer.slots}{short}>"
    function.statements.append(f'{kind} slots("{region.spelling.name("slots", channel.name)}");')
    function.stack_bytes = channel.buffer.slots * (stored.beats * (4 * stored.lanes + 8) + 1)

    scope = function.scope()
    release = scope.condition(channel.buffer.release)
    due = scope.condition(channel.receiver.domain & channel.receive)
    function.in_loop(
        f"const Index slot = {scope.piecewise(channel.buffer.read_slot)};",
        f"const bool is_due = !at.ended && ({due});",
        f"const bool sends = is_due && slots.holds(slot) && has_room({leaving});",
        f"slots.take({arriving});",
        f"const bool steps = sends ? slots.send(slot, {release}, {leaving}) : !is_due;",
        "if (steps && !at.ended) at.advance(start);",
    )
    function.loop(cost.FETCH_LATENCY, also_while="!slots.sender_has_ended")
    function.statements.append("slots.expect_empty();")


def _wire(region: Region, links: tuple[Link, ...], from_buffer: bool) -> Wire:
    """A link's stream. With a buffer it has two: one to the slots, and one from them."""
    channel, spelling = links[0].channel, region.spelling
    tiles = spelling.stream(channel.stream)
    stem, element = [channel.name], f"{tiles}::Beat"
    depth = region.depths[channel.name]
    if channel.buffer and from_buffer:
        stem, depth = [channel.name, "read"], POLLED_DEPTH
    elif channel.buffer:
        element = f"SlotBeat<{tiles}>"
    names = [spelling.name("link", *stem, *link.place) for link in links]
    return Wire((*stem, *links[0].peers.values()), element, depth, names)


def _at_peers(expression: Piecewise, peers: dict[str, int]) -> Piecewise:
    pieces = expression.pieces
    return Piecewise(tuple((test.substitute(peers), at.substitute(peers)) for test, at in pieces))
