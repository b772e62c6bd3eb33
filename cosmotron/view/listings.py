"""The programs that `check` prints: once in general, and once as each PE runs them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cosmotron.ir.network import Channel, Nest, Network, Place, Process
from cosmotron.ir.network_text import program
from cosmotron.ir.system import map_affines
from cosmotron.poly.affine import NEVER, Condition, Constraint, Piecewise
from cosmotron.view.dataflows import in_pes


@dataclass(frozen=True)
class ProcessListing:
    heading: str
    equation: str
    body: str


@dataclass(frozen=True)
class NestListing:
    heading: str
    in_pes: bool
    loops: str
    processes: tuple[ProcessListing, ...]


def listings(network: Network) -> list[NestListing]:
    """The listing of every loop nest. Those that run in the PEs come first."""
    every = (_listing(network, nest) for nest in network.nests)
    return sorted(every, key=lambda listing: not listing.in_pes)


def pe_listings(network: Network, places: Sequence[Place]) -> list[list[NestListing]]:
    """For each of these PEs, the listings without the processes and branches that it never runs."""
    senders, receivers = set(), set()
    for channel in network.channels:
        for link in network.links(channel):
            senders.add((channel.name, link.sender))
            receivers.add((channel.name, link.receiver))
    found = []
    for place in places:
        sending = [c for c in network.channels if (c.name, place) in senders]
        receiving = [c for c in network.channels if (c.name, place) in receivers]
        own = _OnePe(network, place).network(sending, receiving)
        found.append([_listing(own, nest) for nest in own.nests])
    return found


def _listing(network: Network, nest: Nest) -> NestListing:
    heading, *lines = (line.strip() for line in program(network, nest))
    loops, lines = lines[: len(nest.loops)], lines[len(nest.loops) :]
    members = [process for process in network.processes if process.nest is nest]
    processes = []
    for process in members:
        # A process has a line for its heading, one for its operation, and one for each channel.
        ports = (network.incoming(process, port) for port in range(len(process.inputs)))
        length = 2 + sum(map(len, ports)) + len(network.outgoing(process))
        (first, *body), lines = lines[:length], lines[length:]
        processes.append(ProcessListing(first.rstrip(":"), process.comment, "\n".join(body)))
    inside = in_pes(network, members[0])
    return NestListing(heading.rstrip(":"), inside, "\n".join(loops) or "once", tuple(processes))


class _OnePe:
    """Puts one PE's coordinates into the conditions of the PEs' processes."""

    def __init__(self, network: Network, place: Place) -> None:
        self._network, self._place = network, place
        self._coordinates = dict(zip(network.coordinates, place, strict=True))
        self._counters = {loop.counter for nest in network.nests for loop in nest.loops}

    def network(self, sending: Sequence[Channel], receiving: Sequence[Channel]) -> Network:
        """A network of only this PE's processes, with its own ends of the given channels.

        The far end of each channel is left nameless, so that a channel from one PE to the next
        counts once as sent and once as received, and the first PE can send without receiving.
        """
        whole = self._network
        nests = {nest.name: self._nest(nest) for nest in whole.nests}
        processes = {
            process.name: self._process(process, nests[process.nest.name])
            for process in whole.processes
            if in_pes(whole, process) and self._place in whole.places(process)
        }
        sent = (
            replace(self._channel(c), receiver=replace(c.receiver, name=""))
            for c in sending
            if c.sender.name in processes
        )
        received = (
            replace(self._channel(c), sender=replace(c.sender, name=""))
            for c in receiving
            if c.receiver.name in processes
        )
        channels = [c for c in sent if c.send != NEVER]
        channels += [c for c in received if c.receive != NEVER]
        return replace(whole, processes=tuple(processes.values()), channels=tuple(channels))

    def _nest(self, nest: Nest) -> Nest:
        loops = (replace(loop, more=self._condition(loop.more)) for loop in nest.loops)
        return replace(nest, loops=tuple(loops))

    def _process(self, process: Process, nest: Nest) -> Process:
        return replace(
            process,
            nest=nest,
            operation=map_affines(process.operation, lambda a: a.substitute(self._coordinates)),
            present=self._condition(process.present),
            domain=self._condition(process.domain),
        )

    def _channel(self, channel: Channel) -> Channel:
        if buffer := channel.buffer:
            buffer = replace(
                buffer,
                write_slot=self._piecewise(buffer.write_slot),
                read_slot=self._piecewise(buffer.read_slot),
                release=self._condition(buffer.release),
            )
        send, receive = self._condition(channel.send), self._condition(channel.receive)
        return replace(channel, send=send, receive=receive, buffer=buffer)

    def _piecewise(self, value: Piecewise) -> Piecewise:
        *guarded, last = (
            (self._condition(condition), piece.substitute(self._coordinates))
            for condition, piece in value.pieces
        )
        return Piecewise((*(piece for piece in guarded if piece[0] != NEVER), last))

    def _condition(self, condition: Condition) -> Condition:
        clauses = condition.substitute(self._coordinates).clauses
        verdicts = ({c: self._verdict(c) for c in clause} for clause in clauses)
        return Condition.any_of(
            [constraint for constraint, holds in clause.items() if holds is None]
            for clause in verdicts
            if False not in clause.values()
        )

    def _verdict(self, constraint: Constraint) -> bool | None:
        """Whether it holds at every step or at none, given that counters are never negative."""
        terms, constant = dict(constraint.expression.terms), constraint.expression.constant
        if constraint.equality and constant % math.gcd(*terms.values()):
            return False
        if not self._counters.issuperset(terms):
            return None
        if max(terms.values()) < 0 and constant < 0:
            return False
        if min(terms.values()) > 0 and constant >= constraint.equality:
            return not constraint.equality
        return None
