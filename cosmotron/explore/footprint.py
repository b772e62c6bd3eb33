"""A model of the FPGA resources that a network takes, in six-input LUTs and DSP blocks.

The parts' figures are those that `cosmotron synth --target xilinx` gives for the calibration
designs of `benchmarks/footprint.py`. LUTs that serve as memory count too.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cosmotron.chiplets.machine import Machine
from cosmotron.chiplets.timing import beat_bits, short_depth, steers_outputs, unit_timing
from cosmotron.chiplets.traffic import Engine, Mover
from cosmotron.formats.format import Format
from cosmotron.ops import cost
from cosmotron.ops.operation import Elementwise, Load, Matmul, Potrf, Reduce, Store, Transpose, Trsm
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.schedule.network import Channel, Network, Process, is_decoupled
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

ENGINE_LUTS, ENGINE_BYTES = 2500, 8000
"""A usual loader, whole."""

_PROCESS = Part(5, 0, 2)
COMMANDS = Part(35, 0, 4)
_LOOP = Part(28, 0, 6)

_PORT = Part(250, 0, 130)
"""An engine's share of the control registers and of the memory port."""
_LOADER, _STORER = Part(650, 0, 550), Part(520, 0, 300)
_STRIDE, _ENGINE_LANE = Part(200, 1, 40), Part(10, 0, 6)
_CACHE, _CACHE_SLOT = Part(60), Part(2.5, 0, 9)

_QUEUE, _REPACK, _UNIT = Part(22, 0, 2), Part(20), Part(10)
_PRODUCT = Part(120)
_DOT = Part(160, 0, 30)
_TERMS = {8: Part(96, 0, 8), 16: Part(131, 1, 10), 32: Part(250, 2, 20)}
_SIMPLE_LANE = Part(100, 0, 4)
_LANES = {
    "add": Part(430, 0, 30),
    "mul": Part(365, 3, 30),
    "div": Part(1724, 0, 200),
    "sqrt": Part(772, 0, 200),
    "exp2": Part(418, 1, 40),
    "ldexp": Part(244, 0, 30),
    "convert": Part(70, 0, 8),
}

_LUTS_A_BLOCK_RAM = 64
"""Yosys takes a block RAM of 18 Kib where it saves more LUTs than this."""


def lane(name: str) -> Part:
    return _LANES.get("add" if name in ("sub", "sum") else name, _SIMPLE_LANE)


def dot_parts(format: Format, group: Any, lanes: Any) -> Parts:
    return [(_DOT, lanes), (_TERMS[min(8 * format.stored_bytes, 32)], group * lanes)]


def resources(network: Network) -> Resources:
    parts: Parts = []
    for process in network.processes:
        copies = len(network.places(process))
        each = [*_steering(network, process), *_process(network, process)]
        parts += [(part, count * copies) for part, count in each]
    for nest in network.nests:
        copies = max(len(network.places(p)) for p in network.processes if p.nest.name == nest.name)
        parts.append((_LOOP, copies * len(nest.loops)))
    for channel in network.channels:
        copies = len(network.places(channel))
        parts += [(part, count * copies) for part, count in _channel(channel)]
        if not channel.sender.site and len(channel.receiver.site) == 2:
            parts += network.array[0] * _short_queue(channel.stream)
    luts, dsps, size = (round(sum(part[n] * count for part, count in parts)) for n in range(3))
    return Resources(multipliers(network), size, luts, dsps)


def _luts(count: float) -> tuple[Part, float]:
    return Part(1), count


def _storage(size: float) -> tuple[Part, float]:
    return Part(0, 0, 1), size


def _choice(bits: int, ways: float) -> tuple[Part, float]:
    """A LUT chooses among four."""
    return _luts(bits * math.ceil((ways - 1) / 3))


def _shuffle(bits: int, ways: int) -> tuple[Part, float]:
    """Words that move by any of a power of two of distances."""
    return _luts(bits * (ways.bit_length() // 2))


def _ram(bits: int, words: int, count: int = 1, pieces: int = 1) -> Parts:
    """Memories of `pieces` that are written apart. Eight LUTs hold 32 x 14 bits, or 64 x 7."""
    pages = math.ceil(words / 64)
    luts = 8 * math.ceil(bits / (14 if words <= 32 else 7)) * pages * pieces
    width = 9 * math.ceil(bits / 9) * pieces
    blocks = min(math.ceil(width / (36 >> n)) * math.ceil(words / (512 << n)) for n in range(3))
    logic = [_luts(luts * count), _choice(bits * pieces * count, pages)]
    stored = _storage(bits * pieces * words * count / 8)
    return [stored, *logic] if luts <= _LUTS_A_BLOCK_RAM * blocks else [stored]


def _queue(stream: Stream, depth: int) -> Parts:
    if depth <= 2:
        return [_luts(beat_bits(stream) + 3), _storage(beat_bits(stream) / 4)]
    return [(_QUEUE, 1), *_ram(beat_bits(stream), depth)]


def _short_queue(stream: Stream) -> Parts:
    return _queue(stream, short_depth(stream)) if is_decoupled(stream) else []


def _channel(channel: Channel) -> Iterator[tuple[Part, float]]:
    stream = channel.stream
    if channel.buffer:
        yield from [(_QUEUE, 1), (COMMANDS, 1), *_ram(beat_bits(stream), channel.depth)]
    else:
        # The registers behind a RAM hold two of the beats.
        registers = 2 * (channel.latency > 2)
        yield from _queue(stream, channel.depth - registers)
        yield _storage(registers * beat_bits(stream) / 8)
    for sending in (True, False):
        own = channel.beats_at(sending=sending)
        given, taken = (own, stream) if sending else (stream, own)
        if channel.queues_at_repack(sending=sending):
            yield from _short_queue(own)
        if given.lanes != taken.lanes:
            yield _REPACK, 1
            yield _choice(taken.lanes * taken.tile.format.bits, max(given.lanes / taken.lanes, 1))


def _steering(network: Network, process: Process) -> Iterator[tuple[Part, float]]:
    yield _PROCESS, 1
    yield COMMANDS, steers_outputs(network, process) + (not process.inputs)
    for port, stream in enumerate(process.inputs):
        links = sum(len(network.places(channel)) for channel in network.incoming(process, port))
        if (ways := round(links / max(len(network.places(process)), 1))) > 1:
            yield from [(COMMANDS, 1), _choice(beat_bits(stream), ways)]


def _process(network: Network, process: Process) -> Iterator[tuple[Part, float]]:
    operation, output, machine = process.operation, process.output, Machine()
    if isinstance(operation, Load | Store):
        engine = Engine(network, process, machine)
        yield from _short_queue(engine.stream)
        for mover in engine.movers:
            yield from _mover(mover, engine.loads)
        return
    assert output is not None
    unit = unit_timing(process, machine)
    if unit.held > 1:
        yield from [(_UNIT, 1), *_queue(output, unit.held)]
    match operation:
        case Elementwise(name=name):
            yield lane(name), output.lanes
        case Reduce(name=name):
            yield lane(name), process.inputs[0].lanes + 0.2
        case Matmul():
            yield from _product(operation, process.inputs, output)
        case Transpose():
            yield from _operand(process.inputs[0], output.lanes, 1)
        case Trsm() | Potrf():
            names = ("div", "mul", "sub", "sqrt")[: 3 + isinstance(operation, Potrf)]
            yield from ((lane(name), 1) for name in names)
            tile = output.tile
            yield from _ram(tile.format.bits, tile.rows * tile.cols)
            for operand in process.inputs:
                yield from [(_PRODUCT, 1), *_operand(operand, 1, 1)]


def _mover(mover: Mover, loads: bool) -> Iterator[tuple[Part, float]]:
    lanes, bits = mover.stream.lanes, mover.element_bits
    yield from [(_PORT, 1), (_LOADER if loads else _STORER, 1), (_ENGINE_LANE, lanes)]
    yield _STRIDE, len(mover.windows) - 1
    yield from _ram(32 * len(mover.windows), 4)
    if not loads:
        yield _shuffle(lanes * bits, lanes)
        yield from _ram(bits, power_of_two(2 * mover.burst_words + 8), mover.word_elements)
        return
    groups = mover.word_elements // lanes
    yield _choice(lanes * bits, groups + 1)
    yield _shuffle(lanes * bits, lanes if groups > 1 else lanes // 2)
    yield from _ram(mover.word_elements * bits, mover.words_ahead + mover.cache_words)
    if mover.cache_words:
        yield from [(_CACHE, 1), (_CACHE_SLOT, mover.cache_words)]
        yield _luts(58 * math.ceil(mover.cache_words / 64))


def _product(
    operation: Matmul, inputs: tuple[Stream, ...], output: Stream
) -> Iterator[tuple[Part, float]]:
    group, lanes, format = operation.group, operation.lanes, inputs[0].tile.format
    yield from dot_parts(format, group, lanes)
    yield _storage(group * (lanes + 1) * format.bits / 4)
    shapes = [(1, group), (group, lanes)]
    turned = operation.transpose_a, operation.transpose_b
    for tiles, shape, is_turned in zip(inputs, shapes, turned, strict=True):
        if not cost.is_scalar(tiles):
            yield _PRODUCT, 0.5
            yield from _operand(tiles, *map(power_of_two, shape[::-1] if is_turned else shape))
    plan = cost.MatmulPlan(operation, inputs[0], output)
    if plan.chunks > 1:
        yield lane("add"), lanes
        yield from _queue(output, plan.longest_band)


def _operand(tiles: Stream, height: int, width: int) -> Iterator[tuple[Part, float]]:
    """A double buffer that gives windows, with a bank for each of their rows."""
    tile = tiles.tile
    bits, spread = 8 * tile.format.stored_bytes, min(max(tiles.lanes // width, 1), height)
    piece = tiles.lanes // spread
    word = max(piece, width)
    depth = 2 * math.ceil(tile.rows / height) * math.ceil(tile.cols / word)
    yield from _ram(piece * bits, depth, spread, height // spread * word // piece)
    yield _shuffle((tiles.lanes + height * width) * bits, spread)
    yield _choice(height * width * bits, word // width)
