"""Which links each copy of a process has, and which copies can therefore share a function."""

from dataclasses import dataclass, field, replace

from cosmotron.ir.network import Channel, Link, Network, Place, Process
from cosmotron.ops.operation import Matmul
from cosmotron.plan.channels import plan_channel

FULL_RATE = 2
"""The depth at which a stream takes a beat and gives one in every cycle."""

POLLED_DEPTH = 8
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
    """In beats: what the RTL's queues on this channel hold, which for a buffer is not its slots."""
    sender, stored = channel.sender, channel.stream
    queues = [(queue.stream, queue.depth) for queue in plan_channel(network, channel).short_queues]
    if isinstance(sender.operation, Matmul) and sender.output:
        plan = sender.matmul_plan
        # A band's results come at once, in its last chunk.
        queues += [(sender.output, plan.longest_band)] * (plan.chunks > 1)
    short = sum(-(-depth * stored.row_beats // tiles.row_beats) for tiles, depth in queues)
    return short + (FULL_RATE if channel.buffer else channel.depth)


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
