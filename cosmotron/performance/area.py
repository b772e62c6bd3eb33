"""A model of the FPGA resources that a network takes, as `cosmotron synth` counts them.

It lists the memories and the logic that the RTL builds. The figures for logic are those of the
parts of the calibration designs in `benchmarks/footprint.py`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32
from cosmotron.ir.network import Buffer, Network, Pool, Process
from cosmotron.ops import cost
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import (
    Elementwise,
    Load,
    Matmul,
    Potrf,
    Reduce,
    Solve,
    Store,
    Transpose,
    Trsm,
)
from cosmotron.ops.pairing import DspBits
from cosmotron.ops.stream import Stream, distinct_lanes, power_of_two
from cosmotron.performance import rams
from cosmotron.performance.arithmetic_area import Logic, dots, lane, reducer
from cosmotron.performance.timing import unit_timing
from cosmotron.plan.channels import ChannelPlan, Queue, beat_bits, engine_queue, plan_channel
from cosmotron.plan.commands import (
    CommandQueue,
    CommandQueues,
    plan_commands,
    sequencer_intervals,
    steers_outputs,
)
from cosmotron.plan.devices import device_of
from cosmotron.plan.dma import Dma, plan_dma
from cosmotron.plan.geometry import ADDRESS_BITS, NEAR_BITS, START_BITS, STROBED_BYTE, Geometry
from cosmotron.plan.lanes import lane_count, lane_operator, lane_pools
from cosmotron.plan.machine import Machine
from cosmotron.plan.modes import common_engine
from cosmotron.plan.sharing import Binding, SharedUnit, pooled_plans


@dataclass(frozen=True)
class Resources:
    multipliers: int
    storage_bytes: int
    """Of all memories and registers."""
    luts: int
    """Those that serve as memory too."""
    dsps: int
    block_rams: int
    """Of 18 Kbit."""
    flip_flops: int


class _Ram(NamedTuple):
    bits: int
    words: int
    clocked: bool
    pieces: int = 1
    """Of `bits` each, that are written apart."""


_Costs = Iterator[tuple[Logic | _Ram, float]]
"""Pieces of logic and memories, each with how many there are."""


def _control(luts: float, flip_flops: float = 0, dsps: int = 0) -> Logic:
    return Logic(luts, 1.5 * luts, flip_flops, dsps, dsps)


_COMMANDS = _control(35, 24)

_LUT, _FLIP_FLOP = Logic(1, 1), Logic(0, 0, 1)
_PROCESS, _LOOP = _control(5, 2), Logic(24, 40, 36)
_PORT = Logic(230, 420, 340)
"""An engine's share of the control registers and of the memory port."""
_LOADER, _STORER = Logic(500, 800, 900), Logic(440, 720, 950)
_STRIDE, _ENGINE_LANE = _control(200, 350, 1), _control(8, 6)
_CACHE, _COMBINER, _SLOT = Logic(300, 750, 400), Logic(300, 750, 150), _control(2.5, 1)
_ADDRESS_BIT = Logic(4.5, 7, 3)
"""Of a queue's counters."""
_REPACK, _UNIT, _OPERAND = _control(8, 5), Logic(25, 85, 20), _control(30, 30)
_ELIMINATION, _TURN = _control(200, 400), _control(30, 12)
_TO_A_ROWS_TOP = 4
"""The cycles that a row of floats waits, after its last beat, for its largest exponent."""


def resources(network: Network) -> Resources:
    """Adds up the logic and the memories of a network, for the family of the mapping's device."""
    device = device_of(network.system)
    return _total(_costs(replace(network, dsp=device.dsp)), device.family, network.multipliers)


def shared_resources(binding: Binding) -> Resources:
    """Likewise for several kernels: each by itself, with a common unit in place of their own."""
    networks = binding.networks
    device = device_of(next(iter(networks.values())).system)

    def costs() -> _Costs:
        for network in networks.values():
            yield from _costs(replace(network, dsp=device.dsp))
        for unit in binding.units:
            yield from _shared_unit(unit, networks, device.dsp)
            yield from _beat_queue(
                engine_queue(unit.processes[0]) if unit.kind == "engine" else None
            )
            for kernel in unit.kernels:
                own = replace(unit, users=tuple(u for u in unit.users if u.kernel == kernel))
                yield from ((part, -n) for part, n in _shared_unit(own, networks, device.dsp))

    return _total(costs(), device.family, binding.multipliers)


def _total(costs: _Costs, family: str, multipliers: int) -> Resources:
    luts = dsps = block_rams = flip_flops = bits = 0.0
    for part, count in costs:
        if isinstance(part, Logic):
            luts += count * part.luts(family)
            dsps += count * part.dsps(family)
            flip_flops += count * part.flip_flops
            bits += count * (part.flip_flops + part.memory_bits)
        else:
            placed = ram(family, part.bits, part.words, part.pieces, part.clocked)
            luts += count * placed.luts
            block_rams += count * placed.block_rams
            flip_flops += count * placed.flip_flops
            bits += count * part.bits * part.pieces * (part.words + part.clocked)
    totals = (bits / 8, luts, dsps, block_rams, flip_flops)
    return Resources(multipliers, *map(round, totals))


def ram(
    family: str, bits: int, words: int, pieces: int = 1, clocked: bool = True
) -> rams.Placement:
    """With the LUTs that choose among its pages."""
    placed = rams.place(family, bits, words, pieces, clocked)
    choosing = bits * pieces * _choice(placed.pages).luts(family)
    return placed._replace(luts=placed.luts + int(choosing))


def _costs(network: Network) -> _Costs:
    yield _FLIP_FLOP, 2 * network.system.mapping.bus * network.system.mapping.port_count
    intervals = sequencer_intervals(network)
    for process in network.processes:
        copies = len(network.places(process))
        queues = plan_commands(network, process, intervals[process.nest.name])
        costs = *_steering(network, process, queues), *_process(network, process, queues)
        for part, count in costs:
            yield part, count * copies
    for pool in network.pools:
        yield from ((part, count * pool.copies) for part, count in _pool(pool, network.dsp))
    for operators in lane_pools(network):
        copies = len(network.places(operators[0]))
        yield from ((part, count * copies) for part, count in _lanes(operators))
        yield from ((part, -n * copies) for each in operators for part, n in _lanes([each]))
    for nest in network.nests:
        copies = max(len(network.places(p)) for p in network.processes if p.nest.name == nest.name)
        yield _LOOP, copies * len(nest.loops)
    for channel in network.channels:
        copies, plan = len(network.places(channel)), plan_channel(network, channel)
        yield from ((part, count * copies) for part, count in _channel(plan, channel.buffer))
        yield from ((part, n * plan.switched_rows) for part, n in _beat_queue(plan.row_entrance))


def _shared_unit(unit: SharedUnit, networks: Mapping[str, Network], dsp: DspBits | None) -> _Costs:
    processes, ways = unit.processes, _choice(len(unit.users))
    if unit.kind == "multipliers":
        yield from _pool(Pool(pooled_plans(processes)[0].dots, tuple(processes), 1), dsp)
    elif unit.kind == "lanes":
        yield from _lanes(processes)
    elif unit.kind == "ram":
        width, depth = (max(user.ram[axis] for user in unit.users) for axis in (0, 1))
        yield _Ram(width, depth, True), 1
        yield ways, width
    else:
        owners = (networks[user.kernel] for user in unit.users)
        dma = common_engine(list(map(plan_dma, owners, processes)))
        yield from _engine(dma)
        located = ADDRESS_BITS + 3 * START_BITS * dma.command_rank
        yield ways, located + beat_bits(dma.tiles) * (not dma.loads)


def _lanes(operators: Sequence[Process]) -> _Costs:
    """The arithmetic of one vector operator, or of several that share it."""
    name, widths = str(lane_operator(operators[0])), list(map(lane_count, operators))
    yield lane(name, FP32, FP32), max(widths)
    for number in range(max(widths)):
        yield _choice(sum(number < n for n in widths)), FP32.bits * len(ELEMENTWISE[name].arguments)


def _choice(ways: float) -> Logic:
    """A one-bit multiplexer. A LUT of six inputs has four ways, and one of four inputs two."""
    return Logic(math.ceil((ways - 1) / 3), math.ceil(0.7 * (ways - 1)))


def _shuffle(ways: int) -> Logic:
    """One bit of a barrel shifter with that many distances, a power of two."""
    return Logic(ways.bit_length() // 2, max(ways.bit_length() - 1, 0))


def _queue(bits: int, depth: int, latency: int | None = None) -> _Costs:
    latency = latency or cost.fifo_latency(depth)
    if depth <= 2 and latency == 1:
        yield from [(_LUT, 3 + bits * (depth - 1)), (_FLIP_FLOP, bits * depth + 2)]
        return
    # The registers behind a RAM hold two of the items.
    words = max(depth - 2 * (latency > 2), min(depth, 3))
    yield from [(_ADDRESS_BIT, words.bit_length()), (_FLIP_FLOP, bits * (latency > 2))]
    yield _Ram(bits, words, latency > 1), 1


def _beat_queue(queue: Queue | None) -> _Costs:
    if queue:
        yield from _queue(beat_bits(queue.stream), queue.depth, queue.latency)


def _commands(queue: CommandQueue, bits: int) -> _Costs:
    yield from _queue(bits, queue.depth)
    yield from [(_control(10, 6), 1), (_FLIP_FLOP, bits * bool(queue.head))]


def _channel(plan: ChannelPlan, buffer: Buffer | None) -> _Costs:
    """One copy of a channel, without the queues that it shares with other copies."""
    stream, depth, latency = plan.storage
    if buffer:
        yield from [(_COMMANDS, 1), (_ADDRESS_BIT, depth.bit_length())]
        yield _control(2.5, 1), buffer.slots
        yield from _beat_queue(plan.buffer_entrance)
        yield _FLIP_FLOP, beat_bits(stream) * (latency > 2)
        yield _Ram(beat_bits(stream), buffer.slots * stream.beats, True), 1
    else:
        yield from _beat_queue(plan.storage)
    for adapter, given, taken in (
        (plan.sending, plan.sending.stream, stream),
        (plan.receiving, stream, plan.receiving.stream),
    ):
        yield from _beat_queue(adapter.queue)
        if adapter.repacks:
            element = taken.tile.format.bits
            yield from [(_REPACK, 1), (_FLIP_FLOP, max(taken.lanes - given.lanes, 0) * element)]
            yield _choice(max(given.lanes / taken.lanes, 1)), taken.lanes * element


def _steering(network: Network, process: Process, queues: CommandQueues) -> _Costs:
    """The switches at a process's ports, and the queues of commands that set them."""
    yield from [(_PROCESS, 1), (_COMMANDS, not process.inputs)]
    if steers_outputs(outgoing := network.outgoing(process)):
        yield from _commands(queues.results, len(outgoing))
    for port, stream in enumerate(process.inputs):
        links = sum(len(network.places(channel)) for channel in network.incoming(process, port))
        if (ways := round(links / max(len(network.places(process)), 1))) > 1:
            yield from _commands(queues.operands, (ways - 1).bit_length())
            yield _choice(ways), beat_bits(stream)


def _process(network: Network, process: Process, queues: CommandQueues) -> _Costs:
    operation, inputs, output = process.operation, process.inputs, process.output
    if isinstance(operation, Load | Store):
        yield from _beat_queue(engine_queue(process))
        dma = plan_dma(network, process)
        yield from [*_commands(queues.addresses, START_BITS * dma.command_rank), *_engine(dma)]
        return
    assert output is not None
    if (held := unit_timing(process, Machine()).held) > 1:
        data, clocked = output.lanes * output.tile.format.bits, held > cost.SHALLOW_DEPTH
        yield from [(_UNIT, 1), (_ADDRESS_BIT, held.bit_length())]
        yield from ((_Ram(bits, held, clocked), 1) for bits in (data, beat_bits(output) - data))
    match operation:
        case Elementwise(name=name):
            lanes = distinct_lanes(inputs, output)
            yield lane(name, inputs[0].tile.format, output.tile.format), lanes
            for tiles in inputs:
                yield _FLIP_FLOP, beat_bits(tiles)
                if tiles.tile.rows < output.tile.rows and tiles.row_beats > 1:
                    yield _Ram(beat_bits(tiles), tiles.row_beats, False), 1
                    yield _LUT, beat_bits(tiles)
            if cost.quantizes(inputs, output):
                yield from _queue(32 * lanes + 9, cost.quantizer_wait(output) + 2)
        case Reduce(name=name):
            yield from reducer(name, inputs[0].tile.format, inputs[0].lanes)
            if name == "sum" and output.tile.format == FP32 and inputs[0].row_beats > 1:
                waiting = power_of_two(inputs[0].row_beats + _TO_A_ROWS_TOP)
                yield Logic(0, 0, memory_bits=beat_bits(inputs[0])), waiting
        case Matmul():
            yield from _product(operation, inputs, output)
        case Transpose():
            yield from _operand(inputs[0], output.lanes, 1)
        case Trsm() | Potrf():
            yield from _elimination(operation, inputs, output)


def _engine(dma: Dma) -> _Costs:
    for geometry in dma.arrays:
        yield from [(_PORT, 1), (_STRIDE, geometry.rank - 1), (_ENGINE_LANE, geometry.stream.lanes)]
        yield from _loader(geometry) if dma.loads else _storer(geometry)
    if merged := dma.merged:
        tiles, bits = merged.stream, dma.elements.element_bits
        yield from [
            (_FLIP_FLOP, START_BITS * dma.command_rank),
            (_LUT, START_BITS * len(merged.loops)),
        ]
        if merged.row_taps:
            held = merged.held_beats * min(merged.piece.lanes, merged.piece.tile.cols)
            yield from [
                (_FLIP_FLOP, (held + tiles.lanes) * bits),
                (_choice(tiles.row_beats), tiles.lanes * bits),
            ]
    if dma.scales:
        yield from _operand(dma.scales.stream, 1, 1)
    if spread := dma.spread:
        yield from [(_choice(spread.ports), dma.bus), (_FLIP_FLOP, (spread.ports + 1) * dma.bus)]
        yield from _queue(spread.burst_lines.bit_length(), spread.open_bursts)
        for _ in range(spread.ports):
            yield from [*_queue(dma.bus, spread.port_lines), *_queue(ADDRESS_BITS, 2)]


def _storer(geometry: Geometry) -> _Costs:
    lanes, bits = geometry.stream.lanes, geometry.element_bits
    depth = geometry.storer_lines
    yield from [(_STORER, 1), (_shuffle(lanes), lanes * bits), (_FLIP_FLOP, 2 * lanes * bits)]
    yield _Ram(bits, depth, False), geometry.line_elements
    yield _control(6, 3), geometry.line_elements
    yield _Ram(geometry.line_elements, depth - 2, depth - 2 > cost.SHALLOW_DEPTH), 1
    if geometry.panel:
        runs, sector_bits = geometry.storer_runs, (geometry.storer_runs - 1).bit_length()
        run_bits = geometry.line_bits + (geometry.burst_lines - 1).bit_length() + sector_bits
        yield from [(_COMBINER, 1), (_FLIP_FLOP, geometry.bus)]
        yield _Ram(STROBED_BYTE, runs * geometry.burst_lines, True, geometry.bus // 8), 1
        yield from [
            *_slots(geometry, run_bits),
            *_queue(run_bits, runs),
            *_queue(sector_bits, runs),
        ]


def _loader(geometry: Geometry) -> _Costs:
    lanes, bits, tile = geometry.stream.lanes, geometry.element_bits, geometry.stream.tile
    groups, bus = geometry.line_beats, geometry.bus
    yield from [(_LOADER, 1), (_FLIP_FLOP, bus + 4 * lanes * bits)]
    yield _choice(groups + 1), lanes * bits
    yield _shuffle(lanes if groups > 1 else lanes // 2), lanes * bits
    places = geometry.loader_lines
    yield _Ram(bus, places, True), 1
    span = (geometry.line_elements, tile.cols, tile.cols + 1, tile.rows, tile.cols, 2)
    yield _Ram(sum((values - 1).bit_length() for values in span), geometry.rows_ahead, True), 1
    if geometry.panel:
        yield _CACHE, 1
        yield from _slots(geometry, geometry.line_bits + NEAR_BITS + geometry.position_bits)
        run_bits = geometry.run_lines.bit_length()
        yield from _queue(geometry.line_bits + run_bits, max(geometry.slots, 2))
        plan_bits = geometry.place_bits + geometry.row_lines.bit_length() + run_bits
        yield from _queue(plan_bits, geometry.rows_ahead, latency=3)


def _slots(geometry: Geometry, entry_bits: int) -> _Costs:
    yield from [(_SLOT, geometry.slots), (_LUT, entry_bits), (_FLIP_FLOP, entry_bits)]
    yield _Ram(entry_bits, geometry.slots, True), 1


def operand_registers(
    factors: Factors, group: Any, lanes: Any, products: int
) -> list[tuple[Logic, Any]]:
    """With the multiplexer for so many products. Takes arrays too."""
    bits = group * (factors.a.stored_bits + lanes * factors.b.stored_bits)
    return [(_FLIP_FLOP, bits), (_choice(products), bits)]


def _pool(pool: Pool, dsp: DspBits | None) -> _Costs:
    """The arithmetic of one product, or of several that share it."""
    factors, group, lanes = pool.dots.factors, pool.dots.group, pool.dots.lanes
    plans = [product.matmul_plan for product in pool.products]
    yield from dots(factors, group, lanes, dsp)
    yield from operand_registers(factors, group, lanes, len(plans))
    yield _TURN, sum(product.takes_turns for product in pool.products)
    if adding := [plan for plan in plans if plan.chunks > 1]:
        sums, adders = adding[0].output.tile.format, max(plan.operation.lanes for plan in adding)
        yield from [(lane("add", sums, sums), adders), (_FLIP_FLOP, 32 * adders)]
        yield from _queue(32 * adders, *cost.partials_queue(adding))


def _product(operation: Matmul, inputs: tuple[Stream, ...], output: Stream) -> _Costs:
    """A product's operand buffers."""
    group, lanes = operation.group, operation.lanes
    shapes = [(1, group), (group, lanes)]
    turned = operation.transpose_a, operation.transpose_b
    for tiles, shape, is_turned in zip(inputs, shapes, turned, strict=True):
        height, width = map(power_of_two, shape[::-1] if is_turned else shape)
        yield from _operand(tiles, height, width)
        if tiles.tile.format.is_scaled:
            # One scale is kept for each group of terms.
            words = 2 * math.ceil(tiles.tile.rows / height) * math.ceil(tiles.tile.cols / width)
            yield _Ram(8, words, True, max(height * width // group, 1)), 1
    plan = cost.MatmulPlan(operation, inputs, output)
    # The row of `a` is exchanged in place of the columns of `b`.
    row_bits, column_bits = (group * tiles.tile.format.stored_bits for tiles in inputs)
    yield _shuffle(plan.skew), row_bits + group - lanes * column_bits


def _elimination(operation: Solve, inputs: tuple[Stream, ...], output: Stream) -> _Costs:
    tile, is_root = output.tile, isinstance(operation, Potrf)
    names = ["sqrt" if is_root else "div"]
    if tile.rows > 1:
        names += ["mul", "sub", *["div"] * is_root]
        yield _ELIMINATION, 1
        yield _Ram(32, (tile.rows - 1) * tile.cols, True), 1
        yield _Ram(32, tile.cols, True), 1 + is_root
    yield from ((lane(name, FP32, FP32), 1) for name in names)
    for operand in (*inputs, *[output] * is_root):
        yield from _operand(operand, 1, 1)


def _operand(tiles: Stream, height: int, width: int) -> _Costs:
    """A double buffer that gives windows, with a bank for each of their rows."""
    if cost.is_scalar(tiles):
        return
    tile = tiles.tile
    bits, spread = tile.format.stored_bits, cost.bank_spread(tiles.lanes, height, width)
    piece = tiles.lanes // spread
    word = max(piece, width)
    depth = 2 * math.ceil(tile.rows / height) * math.ceil(tiles.row_beats * tiles.lanes / word)
    banks = min(height // spread, math.ceil(tile.rows / spread))
    yield _Ram(piece * bits, depth, True, banks * min(word // piece, tiles.row_beats)), spread
    yield from [(_OPERAND, 1), (_shuffle(spread), (tiles.lanes + height * width) * bits)]
    yield _choice(word // width), height * width * bits
