"""The C++ function that like copies of a process share, as data for `processes.h.j2`."""

from dataclasses import dataclass
from itertools import groupby

from cosmotron.hls.interface import arrays, further_pointers, pointer_type, stride_names
from cosmotron.hls.operators import statement
from cosmotron.hls.spelling import FunctionScope, Spelling, quoted
from cosmotron.hls.wiring import Copy, is_local, stream_depth
from cosmotron.ir.network import Channel, Link, Network
from cosmotron.ops.operation import Load, Store
from cosmotron.poly.affine import Piecewise


@dataclass(frozen=True)
class StreamDeclaration:
    name: str
    element: str
    depth: int


@dataclass(frozen=True)
class Connection:
    """One link, as a function at either end sees it. Only a buffer's link has slots."""

    stream: str
    repacker: str
    flag: str
    guard: str
    slot: str = ""
    slots: str = ""
    release: str = ""


@dataclass(frozen=True)
class ChannelEnd:
    """A function's links of one channel, in one direction."""

    type: str
    repacker: str
    slot_count: int
    links: list[Connection]


@dataclass(frozen=True)
class Port:
    type: str
    ends: list[ChannelEnd]

    @property
    def links(self) -> list[Connection]:
        return [link for end in self.ends for link in end.links]


def declare_stream(name: str, channel: Channel, spelling: Spelling) -> StreamDeclaration:
    element = f"{spelling.stream(channel.stream)}::{'SlotBeat' if channel.buffer else 'Beat'}"
    return StreamDeclaration(name, element, stream_depth(channel))


class Function:
    def __init__(self, copies: list[Copy], network: Network, spelling: Spelling) -> None:
        copy, process = copies[0], copies[0].process
        self._spelling = spelling
        self._scope = scope = FunctionScope(spelling)
        self.name = spelling.name("process", process.name, *copy.place)
        self.comments = [quoted(line) for line in process.comment.splitlines()]
        if copy.place:
            self.comments.append(_whereabouts(copies))

        self.parameters: list[str] = []
        if isinstance(process.operation, Load | Store):
            system = network.system
            for pointer, array in arrays(system, process.operation.tensor).items():
                self.parameters.append(f"{pointer_type(system, array)} {pointer}")
                self.parameters += [f"uint32_t {n}" for n in stride_names(system, array, spelling)]
            if further := further_pointers(network, process):
                kind = pointer_type(system, process.operation.tensor)
                self.parameters += [f"{kind} {pointer}" for pointer in further]
        self.local_queues: list[StreamDeclaration] = []
        for links, sending in ((copy.incoming, False), (copy.outgoing, True)):
            for link in links:
                declared = declare_stream(self._stream(link, sending), link.channel, spelling)
                if not is_local(link):
                    self.parameters.append(f"hls::stream<{declared.element}>& {declared.name}")
                elif sending:
                    self.local_queues.append(declared)

        self.ports = [
            Port(
                spelling.stream(stream),
                self._ends([link for link in copy.incoming if link.channel.port == port], False),
            )
            for port, stream in enumerate(process.inputs)
        ]
        self.outputs = self._ends(copy.outgoing, True)
        self.output_type = spelling.stream(process.output) if process.output else ""
        self.loops = [
            (spelling.symbol(loop.counter), scope.condition(loop.more))
            for loop in process.nest.loops
        ]
        self.domain = scope.condition(process.domain)
        self.operation = statement(process, network, scope)

        places = {name: f"place[{axis}]" for axis, name in enumerate(network.coordinates)}
        counters = {loop.counter for loop in process.nest.loops}
        self.constants = [
            (spelling.symbol(symbol), places.get(symbol, spelling.symbol(symbol)))
            for symbol in sorted(scope.used - counters - scope.declared)
        ]

    def _stream(self, link: Link, sending: bool) -> str:
        role = "loop" if is_local(link) else "out" if sending else "in"
        return self._spelling.name(role, link.channel.name, *link.peers.values())

    def _ends(self, links: list[Link], sending: bool) -> list[ChannelEnd]:
        ends = []
        for name, group in groupby(links, lambda link: link.channel.name):
            members = list(group)
            channel = members[0].channel
            repacker = self._spelling.name("pack" if sending else "unpack", name)
            connections = [self._connection(link, repacker, sending) for link in members]
            slots = channel.buffer.slots if channel.buffer else 0
            ends.append(
                ChannelEnd(self._spelling.stream(channel.stream), repacker, slots, connections)
            )
        return ends

    def _connection(self, link: Link, repacker: str, sending: bool) -> Connection:
        channel, peers, scope = link.channel, link.peers, self._scope
        parts: list[str | int] = [channel.name, *peers.values()]
        stream = self._stream(link, sending)
        flag = self._spelling.name("gives" if sending else "takes", *parts)
        guard = scope.condition((channel.send if sending else channel.receive).substitute(peers))
        if channel.buffer is None:
            return Connection(stream, repacker, flag, guard)
        pieces = (channel.buffer.write_slot if sending else channel.buffer.read_slot).pieces
        slot = scope.piecewise(
            Piecewise(tuple((test.substitute(peers), at.substitute(peers)) for test, at in pieces))
        )
        if sending:
            return Connection(stream, repacker, flag, guard, slot)
        slots = self._spelling.name("slots", *parts)
        release = scope.condition(channel.buffer.release.substitute(peers))
        return Connection(stream, repacker, flag, guard, slot, slots, release)


def _whereabouts(copies: list[Copy]) -> str:
    first, last = (list(copies[n].place) for n in (0, -1))
    return f"At {first}." if len(copies) == 1 else f"{len(copies)} copies, from {first} to {last}."
