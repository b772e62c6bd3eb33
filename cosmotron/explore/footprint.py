"""A model of the FPGA resources that a network takes, in six-input LUTs and DSP blocks.

The parts' figures are those of Yosys `synth_xilinx`, as `python -m benchmarks.footprint` prints
them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.timing import tile_bytes, unit_timing
from cosmotron.chiplets.traffic import Engine
from cosmotron.formats.format import Format
from cosmotron.ops import cost
from cosmotron.ops.operation import Elementwise, Load, Matmul, Potrf, Reduce, Store, Trsm
from cosmotron.ops.stream import Stream
from cosmotron.schedule.network import Network, Process
from cosmotron.schedule.summary import multipliers


@dataclass(frozen=True)
class Resources:
    multipliers: int
    storage_bytes: int
    """Of all memories and registers."""
    luts: int
    dsps: int


class Part(NamedTuple):
    luts: float
    dsps: float = 0
    bytes: float = 0


Parts = list[tuple[Part, Any]]
"""Each with how many there are."""

ENGINE = Part(1565, 4, 600)
"""A loader or storer on a bus of 512 bits, without its queue of lines and its cache."""

ENGINE_BYTES = 8000
"""A usual loader, with those."""

PROCESS = Part(60, 0, 8)
"""The queues of commands, the guards and the ports of one process."""

LOOP = Part(60, 0, 3)
CONTROL = Part(1000, 0, 400)
"""The registers and the memory port."""

_QUEUE, _QUEUE_BIT = Part(20, 0, 2), Part(0.7)
_DOT, _TERM, _WIDE_TERM = Part(30, 0, 30), Part(192, 1, 10), Part(340, 2, 20)
_SIMPLE_LANE = Part(99, 0, 4)
_LANES = {
    "add": Part(453, 0, 30),
    "mul": Part(477, 2, 30),
    "div": Part(1660, 0, 200),
    "sqrt": Part(772, 0, 200),
    "exp2": Part(948, 1, 40),
    "ldexp": Part(315, 0, 30),
    "convert": Part(78, 0, 8),
}


def lane(name: str) -> Part:
    return _LANES.get("add" if name in ("sub", "sum") else name, _SIMPLE_LANE)


def dot_parts(format: Format, group: Any, lanes: Any) -> Parts:
    term = _WIDE_TERM if format.bits > 16 else _TERM
    return [(_DOT, lanes), (term, group * lanes)]


def resources(network: Network) -> Resources:
    parts: Parts = [(CONTROL, 1)]
    for process in network.processes:
        copies = len(network.places(process))
        parts += [(part, count * copies) for part, count in _process(network, process)]
    for nest in network.nests:
        copies = max(len(network.places(p)) for p in network.processes if p.nest.name == nest.name)
        parts.append((LOOP, copies * len(nest.loops)))
    for channel in network.channels:
        copies = len(network.places(channel))
        parts += [(part, count * copies) for part, count in _queue(channel.stream, channel.depth)]
    luts, dsps, size = (round(sum(part[n] * count for part, count in parts)) for n in range(3))
    return Resources(multipliers(network), size, luts, dsps)


def _storage(size: float) -> tuple[Part, float]:
    return Part(0, 0, 1), size


def _queue(stream: Stream, depth: int) -> Parts:
    """A deep queue lies in block RAM, and a shallow one in LUTs."""
    tile = stream.tile
    tags = 1 + (tile.rows - 1).bit_length() + (tile.cols - 1).bit_length()
    bits = stream.lanes * tile.format.bits + tags
    shallow = depth <= cost.SHALLOW_DEPTH
    return [(_QUEUE, 1), (_QUEUE_BIT, bits * shallow), _storage(bits * (depth + 1 - shallow) / 8)]


def _process(network: Network, process: Process) -> Iterator[tuple[Part, float]]:
    operation, output, machine = process.operation, process.output, Machine()
    yield PROCESS, 1
    if isinstance(operation, Load | Store):
        engine, bus = Engine(network, process, machine), network.system.mapping.bus
        for mover in engine.movers:
            words = mover.words_ahead + mover.cache_words if engine.loads else 12
            yield ENGINE, (1 + bus / 512) / 2
            yield _storage((words + 4) * bus / 8 + mover.cache_words * 8)
        return
    assert output is not None
    unit = unit_timing(process, machine)
    if unit.held > 1:
        yield from _queue(output, unit.held)
    if unit.buffered:
        yield _storage(2 * sum(map(tile_bytes, process.inputs)))
    match operation:
        case Elementwise(name=name):
            yield lane(name), output.lanes
        case Reduce(name=name):
            yield lane(name), process.inputs[0].lanes + 1
        case Matmul(group=group, lanes=lanes):
            plan, format = (
                cost.MatmulPlan(operation, process.inputs[0], output),
                process.inputs[0].tile.format,
            )
            yield from dot_parts(format, group, lanes)
            # The operand buffers' read ports, and the registers after them.
            yield Part(0.7, 0, 0.25), group * (lanes + 1) * format.bits
            if plan.chunks > 1:
                yield lane("add"), lanes
                yield from _queue(output, plan.longest_band)
        case Trsm() | Potrf():
            names = ("div", "mul", "sub", "sqrt")[: 3 + isinstance(operation, Potrf)]
            yield from ((lane(name), 1) for name in names)
            yield _storage(3 * tile_bytes(output))
