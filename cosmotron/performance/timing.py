"""How long each process and channel takes over a tile, on a machine."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from cosmotron.ir.network import Channel, Network, Process, is_decoupled
from cosmotron.ops import cost
from cosmotron.ops.operation import (
    Compute,
    Elementwise,
    Load,
    Matmul,
    MatrixOperation,
    Potrf,
    Reduce,
    Store,
    Transpose,
    Trsm,
)
from cosmotron.ops.stream import Stream
from cosmotron.performance.machine import Machine
from cosmotron.poly.affine import ALWAYS

START_CYCLES = 4
"""From the write that starts the kernel to the first step of its loops."""

FINISH_CYCLES = 5
"""From the last answer of memory to `done`."""

_BITS_FOR_RAM = 64


@dataclass(frozen=True)
class Timing:
    """A unit, seen from where beats enter its pipeline."""

    cycles: float
    """From one tile to the next."""
    lead: float = 0
    """From the start on a tile until the first beat of the result enters the pipeline."""
    latency: float = 0
    """Through the pipeline and the queue behind it."""
    held: int = 0
    """Beats of the result that the pipeline and that queue hold."""
    buffered: bool = False
    """Whether operands gather in double buffers, and work starts when they are whole."""


def tile_bytes(stream: Stream) -> int:
    return stream.tile.rows * stream.tile.cols * stream.tile.format.bits // 8


def is_matrix_unit(process: Process) -> bool:
    return isinstance(process.operation, MatrixOperation)


def operator_name(process: Process) -> str:
    operation = process.operation
    named = isinstance(operation, Elementwise)
    return getattr(operation, "name", "") if named else type(operation).__name__.lower()


def unit_timing(process: Process, machine: Machine) -> Timing:
    timing = _own_timing(process)
    overrides: dict = machine.operator_cycles
    if isinstance(process.operation, Compute) and (cycles := overrides.get(operator_name(process))):
        return replace(timing, cycles=cycles, lead=timing.lead * cycles // timing.cycles)
    return timing


def _own_timing(process: Process) -> Timing:
    operation, inputs, output = process.operation, process.inputs, process.output
    cycles = cost.cycles(operation, inputs, output)
    if output is None or not isinstance(operation, Compute):
        return Timing(cycles)
    latency = cost.latency(operation, inputs, output)
    buffered = not all(map(cost.is_scalar, inputs))
    match operation:
        case Matmul():
            product = cost.MatmulPlan(operation, inputs[0], output)
            tail = product.pipeline + cost.fifo_latency(product.outlet_depth)
            lead = product.latency - tail
            return Timing(product.cycles, lead, tail, product.outlet_depth, buffered)
        case Trsm():
            solve = cost.EliminationPlan(operation, output)
            held = max(solve.outlet_depth // output.lanes, 1)
            return Timing(solve.cycles, 0, solve.latency, held, buffered)
        case Potrf():
            factor = cost.EliminationPlan(operation, output)
            lead = factor.cycles - 1
            return Timing(factor.cycles, lead, factor.latency - lead, 2 * output.beats, buffered)
        case Transpose():
            return Timing(output.beats, 0, 1, 1, buffered)
        case Reduce():
            lead = inputs[0].row_beats - 1
            return Timing(cycles, lead, latency - lead, cost.outlet_depth(latency - lead, lead + 1))
    return Timing(cycles, 0, latency, cost.outlet_depth(latency - 1))


@dataclass(frozen=True)
class Passage:
    """A channel together with the pipeline of its sender."""

    beats: int
    depth: int
    first: float
    """From the sender's first beat to the receiver's."""
    last: float
    """From the sender's last beat to the receiver's."""
    cycles: float
    """The least time for a tile."""
    release: int = 1
    """From a beat's leaving until its place is free for the sender: a cycle for each queue."""


def queue_capacity(depth: int, latency: int) -> int:
    """A clocked read holds one item more. With a second register, the memory shrinks."""
    return depth + (latency == 2)


def crosses(channel: Channel) -> bool:
    """Whether a channel leaves its sender's PE, feeder or loader."""
    return channel.sender.nest.name != channel.receiver.nest.name or any(channel.offset)


def beat_bits(stream: Stream) -> int:
    tile = stream.tile
    tags = 1 + (tile.rows - 1).bit_length() + (tile.cols - 1).bit_length()
    return stream.lanes * tile.format.bits + tags


def short_depth(stream: Stream) -> int:
    return 4 if beat_bits(stream) >= _BITS_FOR_RAM else 2


def short_queues(channel: Channel) -> list[Stream]:
    """Those on a channel's way: at an engine, at a change of width and at a row's entrance."""
    sender, receiver, stored = channel.sender, channel.receiver, channel.stream
    sent, taken = channel.beats_at(sending=True), channel.beats_at(sending=False)
    places = (
        (sent, isinstance(sender.operation, Load)),
        (sent, channel.queues_at_repack(sending=True)),
        (stored, not sender.site and len(receiver.site) == 2),
        (taken, channel.queues_at_repack(sending=False)),
        (taken, isinstance(receiver.operation, Store)),
    )
    return [tiles for tiles, has_one in places if has_one and is_decoupled(tiles)]


def passage(channel: Channel, machine: Machine) -> Passage:
    sender, stored = unit_timing(channel.sender, machine), channel.stream
    sent, taken = channel.sender.output, channel.receiver.inputs[channel.port]
    assert sent is not None
    delay = sender.latency + channel.latency
    depth = (
        queue_capacity(channel.depth, channel.latency) + sender.held * stored.beats // sent.beats
    )
    queues = short_queues(channel)
    delay += len(queues)
    depth += int(sum(short_depth(tiles) * stored.beats / tiles.beats for tiles in queues))
    cycles = float(sent.beats)
    if crosses(channel):
        if machine.link_bandwidth:
            cycles = max(cycles, tile_bytes(stored) / machine.link_bandwidth)
        # A long wire holds the beats that are on their way.
        delay += machine.link_latency
        depth += math.ceil(machine.link_latency * stored.beats / cycles)
    gather = (sent.beats / stored.beats - 1) * (sender.cycles - sender.lead) / sent.beats
    scatter = taken.beats / stored.beats - 1
    release = 1 + (sender.held > 1) + len(queues)
    return Passage(stored.beats, depth, delay + gather, delay + scatter, cycles, release)


def steers_inputs(network: Network, process: Process) -> bool:
    """Whether a process needs a command from its nest's sequencer before it can start."""
    ports = (network.incoming(process, port) for port in range(len(process.inputs)))
    chooses = any(len(channels) > 1 or channels[0].buffer for channels in ports)
    return chooses or not process.inputs or process.output is None


def steers_outputs(network: Network, process: Process) -> bool:
    return any(c.send != ALWAYS or c.buffer for c in network.outgoing(process))
