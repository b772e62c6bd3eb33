"""Decides which queues and repackers stand on a channel, with their depths and latencies."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from cosmotron.ir.network import Channel, Network, Process
from cosmotron.ops.cost import fifo_latency
from cosmotron.ops.operation import Load, Store
from cosmotron.ops.stream import Stream

_BITS_FOR_RAM = 64
"""From this width, four words of LUT RAM take less logic than two registers and a multiplexer."""

_CHANNEL_BITS_FOR_RAM = 128
"""Channels are many, so only from here is that worth twice their storage and a slower read."""

_FEW_SLOTS = 4
"""Whether one of so many is free can be looked up within a handshake between two cells."""


def beat_bits(tiles: Stream) -> int:
    """The width of a beat: its elements, the last valid row and column, and a flag for the end."""
    tile = tiles.tile
    tags = 1 + (tile.rows - 1).bit_length() + (tile.cols - 1).bit_length()
    return tiles.lanes * tile.format.bits + tags


def queue_capacity(depth: int, latency: int) -> int:
    """A clocked read holds one item more. With a second register, the memory shrinks instead."""
    return depth + (latency == 2)


def short_depth(bits: int) -> int:
    """The depth of the cheapest full-rate queue that cuts the combinational path of `ready`."""
    return 4 if bits >= _BITS_FOR_RAM else 2


class Queue(NamedTuple):
    """A FIFO of beats, or the slots of a `Buffer`."""

    stream: Stream
    depth: int
    latency: int
    """Cycles from a beat in to that beat out. In a buffer, from a tile's last to its first."""


@dataclass(frozen=True)
class Adapter:
    """What stands between a process and the wires of a channel."""

    stream: Stream
    """As the process gives or takes it."""
    repacks: bool
    """Whether a repacker changes that to or from the channel's number of lanes."""
    queue: Queue | None
    """A short one between the process and the repacker."""


@dataclass(frozen=True)
class ChannelPlan:
    """The stages of a channel, in the order in which a beat passes them."""

    after_loader: Queue | None
    """One for all the channels of that loader."""
    sending: Adapter
    row_entrance: Queue | None
    """Ahead of the switch that passes a shared process's tiles to the PEs of a row."""
    switched_rows: int
    """How many rows have such a switch: those in which the channel reaches several PEs."""
    buffer_entrance: Queue | None
    """Keeps the look-up of a slot out of the handshake with a sender in another cell."""
    cuts_through: bool
    """Whether a buffer passes a loader's tile on as it arrives. That shortens a start."""
    storage: Queue
    receiving: Adapter
    before_storer: Queue | None

    @property
    def short_queues(self) -> list[Queue]:
        ahead = self.after_loader, self.sending.queue, self.row_entrance, self.buffer_entrance
        return [queue for queue in (*ahead, self.receiving.queue, self.before_storer) if queue]


def plan_channel(network: Network, channel: Channel) -> ChannelPlan:
    sender, receiver, stored = channel.sender, channel.receiver, channel.stream
    in_ram = channel.buffer is not None or channel.depth > 2
    latency = 2 if channel.buffer else fifo_latency(channel.depth)
    is_wide = beat_bits(stored) >= _CHANNEL_BITS_FOR_RAM
    depth = short_depth(beat_bits(stored)) if is_wide and not in_ram else channel.depth
    scatters, gathers = _reaches_rows(sender, receiver), _reaches_rows(receiver, sender)
    reached = Counter(row for row, _ in network.places(channel)) if scatters else Counter()
    switched_rows = sum(pes > 1 for pes in reached.values())
    # What is collected from many senders is stored beside each.
    comes_far = crosses(channel) and len(sender.site) <= len(receiver.site)
    many_slots = channel.buffer is not None and channel.buffer.slots > _FEW_SLOTS

    in_a_list = network.system.mapping.share == "kernels"

    def adapter(own: Stream, chooses: bool) -> Adapter:
        # A process that chooses a slot or the PEs of a row gets no queue: its choice would move
        # on to the next tile while beats of the last were still waiting.
        repacks = own != stored
        return Adapter(own, repacks, _short_queue(own) if repacks and not chooses else None)

    return ChannelPlan(
        after_loader=engine_queue(sender),
        sending=adapter(sender.output or stored, scatters or channel.buffer is not None),
        row_entrance=_short_queue(stored) if switched_rows else None,
        switched_rows=switched_rows,
        buffer_entrance=_short_queue(stored) if comes_far and many_slots else None,
        cuts_through=in_a_list and isinstance(sender.operation, Load) and _hides_registers(stored),
        storage=Queue(stored, depth, latency + (in_ram and _hides_registers(stored))),
        receiving=adapter(receiver.inputs[channel.port], gathers),
        before_storer=engine_queue(receiver),
    )


def crosses(channel: Channel) -> bool:
    """Whether a channel leaves its sender's PE, feeder or loader."""
    return channel.sender.nest.name != channel.receiver.nest.name or any(channel.offset)


def engine_queue(process: Process) -> Queue | None:
    """The short queue between a DMA engine and its channels."""
    is_engine = isinstance(process.operation, Load | Store)
    return _short_queue(process.output or process.inputs[0]) if is_engine else None


def _reaches_rows(shared: Process, other: Process) -> bool:
    """Whether a process with one copy meets one in the PEs of a two-dimensional array."""
    return not shared.site and len(other.site) == 2


def _short_queue(tiles: Stream) -> Queue | None:
    return Queue(tiles, short_depth(beat_bits(tiles)), 1) if _hides_registers(tiles) else None


def _hides_registers(tiles: Stream) -> bool:
    """Whether tiles are long enough to hide the cycles of registers that raise the clock rate."""
    return tiles.beats >= 4
