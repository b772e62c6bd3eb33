"""Decides how fast each nest's sequencer steps, and sizes the queues of commands that it fills."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from cosmotron.ir.network import Channel, Network, Process
from cosmotron.ops import cost
from cosmotron.ops.operation import Solve
from cosmotron.plan.channels import queue_capacity
from cosmotron.plan.dma import tiles_in_flight
from cosmotron.poly.affine import ALWAYS

PIPELINED_INTERVAL = 4


def sequencer_intervals(network: Network) -> dict[str, int]:
    """For each nest's name, the cycles from one step of its sequencer to the next.

    Bounds and guards are pipelined where a step's work takes at least twice as long as that.
    Solves and factorizations do not count: they lie on a diagonal, not at every step.
    """
    intervals = {nest.name: 1 for nest in network.nests}
    for p in network.processes:
        is_slow = cost.cycles(p.operation, p.inputs, p.output) >= 2 * PIPELINED_INTERVAL
        if is_slow and not isinstance(p.operation, Solve):
            intervals[p.nest.name] = PIPELINED_INTERVAL
    return intervals


class CommandQueue(NamedTuple):
    depth: int
    head: int
    """The depth of a second, short queue behind it. Only a pipelined sequencer has one."""

    @property
    def latency(self) -> int:
        """Cycles from a step to its command."""
        return cost.fifo_latency(self.depth) + bool(self.head)

    @property
    def capacity(self) -> int:
        return queue_capacity(self.depth, cost.fifo_latency(self.depth)) + self.head


class CommandQueues(NamedTuple):
    """The size of each kind of queue that a process may need."""

    operands: CommandQueue
    """Names the source or the slot of an operand, or the tile of constants to make."""
    addresses: CommandQueue
    """Tells a DMA engine where a tile starts. It is read early, so half the rate will do."""
    results: CommandQueue
    """Names the channels and slots for a result, and so waits for the tiles in flight too."""


def plan_commands(network: Network, process: Process, interval: int) -> CommandQueues:
    lag, pipelined = process.lag, interval > 1
    in_flight = tiles_in_flight(network, process)
    return CommandQueues(
        operands=CommandQueue(lag, 2 * pipelined),
        addresses=CommandQueue(lag, 1 * pipelined),
        results=CommandQueue(lag + in_flight, 2 * pipelined),
    )


def steers_inputs(network: Network, process: Process) -> bool:
    """Whether a process needs a command before it can start."""
    ports = (network.incoming(process, port) for port in range(len(process.inputs)))
    chooses = any(len(channels) > 1 or channels[0].buffer for channels in ports)
    return chooses or not process.inputs or process.output is None


def steers_outputs(outgoing: Iterable[Channel]) -> bool:
    """Whether a process with these channels needs a command to tell where a result goes."""
    return any(channel.send != ALWAYS or channel.buffer for channel in outgoing)
