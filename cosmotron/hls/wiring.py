"""Which links each copy of a process has, and which copies can therefore share a function."""

from dataclasses import dataclass, field, replace

from cosmotron.ir.network import Channel, Link, Network, Place, Process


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
    def external(self) -> list[Link]:
        """The links that are arguments of its function, in their order."""
        return [link for link in self.incoming + self.outgoing if not is_local(link)]

    @property
    def shape(self) -> tuple[object, ...]:
        """Equal for the copies of a process that differ only in their coordinates."""
        return tuple(
            tuple((link.channel.name, *link.peers.values()) for link in links)
            for links in (self.incoming, self.outgoing)
        )


def is_local(link: Link) -> bool:
    """Whether a link returns to its sender. A dataflow region cannot hold such a stream."""
    return link.channel.sender is link.channel.receiver and link.sender == link.receiver


def stream_depth(channel: Channel) -> int:
    """A stream's depth in beats. A buffer's tiles wait in the stream, so it must hold them all."""
    slots = channel.buffer.slots if channel.buffer else 0
    return max(channel.depth, slots * channel.stream.beats)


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
