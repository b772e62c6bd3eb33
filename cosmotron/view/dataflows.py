"""Groups channels by the tensor or variable that they carry, which is what gets a colour."""

from __future__ import annotations

from dataclasses import dataclass

from cosmotron.ir.network import Channel, Network, Process
from cosmotron.ir.network_text import movement
from cosmotron.ops.operation import Forward, Load, Parameter
from cosmotron.view.labels import abbreviate


@dataclass(frozen=True)
class Dataflow:
    """The channels that carry one tensor or variable between boxes, or keep it in a PE."""

    name: str
    label: str
    """The name as the picture shows it."""
    number: int
    """Which colour it has."""
    channels: tuple[Channel, ...]
    description: tuple[str, ...]
    """What happens to its tiles, as phrases that follow its name."""
    stays: bool
    """Whether a PE keeps its tiles from one point to another."""


def dataflows(network: Network) -> list[Dataflow]:
    """One for each name whose tiles enter, leave or stay in a PE. Inputs come first."""
    grouped: dict[str, list[Channel]] = {tensor.name: [] for tensor in network.system.inputs}
    for channel in network.channels:
        if not _is_local(network, channel) or _is_kept(network, channel):
            grouped.setdefault(tile_name(network, channel.sender), []).append(channel)
    used = [(name, channels) for name, channels in grouped.items() if channels]
    label = labels(network)
    return [
        Dataflow(
            name,
            label[name],
            number,
            tuple(channels),
            _description(network, channels),
            any(_is_kept(network, channel) for channel in channels),
        )
        for number, (name, channels) in enumerate(used)
    ]


def labels(network: Network) -> dict[str, str]:
    """A short, distinct label for every tensor and for whatever a process computes."""
    computed = (tile_name(network, process) for process in network.processes)
    return abbreviate([*network.system.tensors, *computed])


def tile_name(network: Network, process: Process) -> str:
    """The spec's name for the tiles that a process gives."""
    if isinstance(process.operation, Forward) and process.name != process.subject:
        senders = [c.sender for c in network.incoming(process, 0) if c.sender is not process]
        if len({sender.subject for sender in senders}) == 1:
            return tile_name(network, senders[0])
    if isinstance(process.operation, Parameter):
        return process.operation.name
    return process.subject


def in_pes(network: Network, process: Process) -> bool:
    return len(process.site) == len(network.array)


def _is_local(network: Network, channel: Channel) -> bool:
    inside = in_pes(network, channel.sender) and in_pes(network, channel.receiver)
    return inside and not any(channel.offset)


def _is_kept(network: Network, channel: Channel) -> bool:
    if channel.buffer:
        return in_pes(network, channel.receiver) and not any(channel.offset)
    return channel.carried and _is_local(network, channel)


def _description(network: Network, channels: list[Channel]) -> tuple[str, ...]:
    """Follows a tile from memory, through the PEs, back to the first PE, and out."""

    def stage(channel: Channel) -> tuple[bool, bool, bool]:
        sender, receiver = channel.sender, channel.receiver
        leaves = len(sender.site) > len(receiver.site)
        return leaves, not isinstance(sender.operation, Load), min(channel.offset) < 0

    sentences = (movement(network, channel) for channel in sorted(channels, key=stage))
    phrases = dict.fromkeys(sentence.partition(" ")[2] for sentence in sentences if sentence)
    return tuple(phrases) or ("is computed outside the PEs",)
