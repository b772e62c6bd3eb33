"""How long each process and channel takes over a tile, on a machine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cosmotron.ir.network import Channel, Network, Process
from cosmotron.ops import cost
from cosmotron.ops.operation import (
    Compute,
    Elementwise,
    Matmul,
    MatrixOperation,
    Potrf,
    Reduce,
    RowByRow,
    Transpose,
    Trsm,
)
from cosmotron.ops.stream import Stream
from cosmotron.performance.extents import Extent, product_size
from cosmotron.plan.channels import crosses, plan_channel, queue_capacity
from cosmotron.plan.machine import Machine

START_CYCLES = 4
"""From the write that starts the kernel to the first step of its loops."""

FINISH_CYCLES = 5
"""From the last answer of memory to `done`."""


@dataclass(frozen=True)
class Timing:
    """The cycles that a unit takes for one tile, counted where beats enter its pipeline."""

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
    return (
        operation.name if isinstance(operation, Elementwise) else type(operation).__name__.lower()
    )


def unit_timing(process: Process, machine: Machine, operands: Sequence[Extent] = ()) -> Timing:
    """As in the RTL, unless the machine gives this operator other cycles.

    Without `operands` it is that of whole tiles.
    """
    timing = _own_timing(process)
    if operands and isinstance(process.operation, Matmul):
        plan, size = process.matmul_plan, product_size(process, operands)
        timing = replace(timing, cycles=plan.cycles_for(size), lead=plan.lead_for(size))
    elif operands and isinstance(process.operation, RowByRow):
        pairs = zip(operands, process.inputs, strict=False)
        moved = max((operand.moved for operand, tiles in pairs if tiles.tile.rows > 1), default=1)
        timing = replace(timing, cycles=round(timing.cycles * moved))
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
            product = cost.MatmulPlan(operation, inputs, output)
            tail = product.pipeline + cost.fifo_latency(product.result_depth)
            lead = product.latency - tail
            return Timing(product.cycles, lead, tail, product.result_depth, buffered)
        case Trsm():
            solve = cost.EliminationPlan(operation, output)
            held = max(solve.result_depth // output.lanes, 1)
            return Timing(solve.cycles, 0, solve.latency, held, buffered)
        case Potrf():
            factor = cost.EliminationPlan(operation, output)
            lead = factor.cycles - 1
            return Timing(factor.cycles, lead, factor.latency - lead, 2 * output.beats, buffered)
        case Transpose():
            return Timing(output.beats, 0, 1, 1, buffered)
        case Reduce():
            lead = inputs[0].row_beats - 1
            return Timing(cycles, lead, latency - lead, cost.result_depth(latency - lead, lead + 1))
    return Timing(cycles, 0, latency, cost.result_depth(latency - 1))


@dataclass(frozen=True)
class ChannelTiming:
    """The delays and the capacity of a channel, together with the pipeline of its sender."""

    beats: int
    """Of one tile."""
    depth: int
    """How many beats can be on their way."""
    first: float
    """From the sender's first beat to the receiver's."""
    last: float
    """From the sender's last beat to the receiver's."""
    cycles: float
    """The least time for a tile."""
    release: int = 1
    """From a beat's leaving until its place is free for the sender: a cycle for each queue."""


def channel_timing(network: Network, channel: Channel, machine: Machine) -> ChannelTiming:
    """Adds up the sender's pipeline, the planned stages and, between cells, the machine's link."""
    sender, plan = unit_timing(channel.sender, machine), plan_channel(network, channel)
    sent, stored, taken = plan.sending.stream, plan.storage.stream, plan.receiving.stream
    queues = plan.short_queues
    delay = sender.latency + sum(queue.latency for queue in (plan.storage, *queues))
    depth = queue_capacity(plan.storage.depth, plan.storage.latency)
    depth += sender.held * stored.beats // sent.beats
    depth += int(sum(queue.depth * stored.beats / queue.stream.beats for queue in queues))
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
    return ChannelTiming(stored.beats, depth, delay + gather, delay + scatter, cycles, release)
