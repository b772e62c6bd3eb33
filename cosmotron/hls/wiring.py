"""Which links each copy of a process has, and which copies can therefore share a function."""

from dataclasses import dataclass, field, replace

from cosmotron.ir.network import Channel, Link, Network, Place, Process
from cosmotron.ops.operation import Matmul

FULL_RATE = 2
"""The depth at which a stream takes a beat and gives one in every cycle."""

POLLED_DEPTH = 6
"""The same for a stream whose writer asks `has_room`, which keeps some for its pipeline."""


@dataclass
class Copy:
    """A process at one place of the array, with its links.

    A link keeps its `peers` only at the end that meets many copies of the channel.
    """

    process: Process
    place: Place
    incoming: list[Link] = field(default_factory=list)
    outgoing: list[Link] = field(default_factory=list)

    @property
    def shape(self) -> tuple[object, ...]:
        """Equal for the copies of a process that differ only in their coordinates."""
        return tuple(
            tuple((link.channel.name, *link.peers.values()) for link in links)
            for links in (self.incoming, self.outgoing)
        )


def is_local(link: Link) -> bool:
    """Whether a link returns to its sender. A dataflow region cannot hold such a stream."""
    channel = link.channel
    return (
        channel.sender is channel.receiver and link.sender == link.receiver and not channel.buffer
    )


def stream_depth(network: Network, channel: Channel) -> int:
    """In beats, without the slots of a buffer."""
    sender, burst = channel.sender, 0
    is_pooled = any(sender in pool.products for pool in network.shared_pools)
    if isinstance(sender.operation, Matmul) and not is_pooled:
        # A band's results come at once, in its last chunk. A pool has a stream for them.
        plan = sender.matmul_plan
        burst = -(-plan.partials * channel.stream.row_beats // plan.output.row_beats)
    return burst + (FULL_RATE if channel.buffer else channel.depth)


def copy_classes(network: Network) -> list[list[Copy]]:
    """Every copy of every process, in lists of those that share a function."""
    copies = {
        (process.name, place): Copy(process, place)
        for process in network.processes
        for place in network.places(process)
    }
    for channel in network.channels:
        gathers = channel.sender.site == channel.site
        for link in network.links(channel):
            plain = replace(link, peers={}) if link.peers else link
            sent, received = (plain, link) if gathers else (link, plain)
            copies[channel.sender.name, link.sender].outgoing.append(sent)
            copies[channel.receiver.name, link.receiver].incoming.append(received)
    classes: dict[object, list[Copy]] = {}
    for copy in copies.values():
        classes.setdefault((copy.process.name, copy.shape), []).append(copy)
    return list(classes.values())
