"""The rough area of many mappings at once: the large terms of `performance.area`, on arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cosmotron.ir.network import Channel, Process
from cosmotron.ops import cost
from cosmotron.ops.operation import Elementwise, Forward, Load, Reduce, Store
from cosmotron.performance import area
from cosmotron.performance.arithmetic_area import Logic, dots, lane, reducer
from cosmotron.tuning.rough_model import RoughModel, largest, tile_of

_ENGINE, _PANEL = Logic(1450, 1800), Logic(500, 1100)
_ENGINE_BIT, _SWITCH_BIT = Logic(3, 5), Logic(0.5, 1)
"""For each bit of a DMA engine's beats, and for each bit and level of a multiplexer."""
_PROCESS, _CHANNEL = Logic(70, 130), Logic(25, 50)
_ENGINE_BYTES, _PORT_BYTES = 2000, 8000
"""Of an engine beside its RAM for lines, and of each further AXI master."""
_BYTES_A_MULTIPLIER = 16
_RESULTS_IN_A_POOL = 1.5

_MOST_LANE_BITS, _MOST_WORD_BITS, _STEPS_A_DOUBLING = 13, 20, 2


class RoughArea(NamedTuple):
    """Each array has an entry for each candidate."""

    storage_bytes: np.ndarray
    luts: np.ndarray
    dsps: np.ndarray
    block_rams: np.ndarray


class _Ram(NamedTuple):
    bits: int
    """Of an element."""
    lanes: Any
    elements: Any


_Parts = Iterator[tuple[Logic | _Ram, Any]]
"""Each with how many there are."""


def rough_area(model: RoughModel) -> RoughArea:
    family = model.device.family
    luts = dsps = block_rams = np.zeros(len(model.width))
    storage = luts + _ENGINE_BYTES * len(model.engines) + _PORT_BYTES * (model.ports - 1)
    for part, count in _Inventory(model).parts():
        if isinstance(part, Logic):
            luts = luts + count * part.luts(family)
            dsps = dsps + count * part.dsps(family)
            continue
        depth = np.ceil(_STEPS_A_DOUBLING * np.log2(np.maximum(part.elements / part.lanes, 1)))
        place = (
            np.minimum(np.log2(part.lanes), _MOST_LANE_BITS).astype(int),
            np.minimum(depth, _STEPS_A_DOUBLING * _MOST_WORD_BITS).astype(int),
        )
        block_table, lut_table = _ram_tables(family, part.bits)
        luts, block_rams = luts + count * lut_table[place], block_rams + count * block_table[place]
        storage = storage + count * part.elements * part.bits / 8
    return RoughArea(storage + _BYTES_A_MULTIPLIER * model.multipliers, luts, dsps, block_rams)


@cache
def _ram_tables(family: str, bits: int) -> np.ndarray:
    """The block RAMs and the LUTs of a memory, by the logarithms of its lanes and of its words."""
    steps = range(_STEPS_A_DOUBLING * _MOST_WORD_BITS + 1)
    depths = [max(int(2 ** (step / _STEPS_A_DOUBLING)), 4) for step in steps]
    widths = [bits << doublings for doublings in range(_MOST_LANE_BITS + 1)]
    table = [[area.ram(family, width, words)[:2] for words in depths] for width in widths]
    return np.moveaxis(np.array(table, float), -1, 0)


class _Inventory:
    """Whatever is typed `Any` is a number, or an array with an entry for each candidate."""

    def __init__(self, model: RoughModel) -> None:
        self.model, self.network, self.mapping = model, model.network, model.system.mapping
        self.pes = [model.array[index] for index in self.mapping.space]
        self.elements = {p.name: math.prod(model.shape(p)) for p in self.network.processes}
        self.lanes = model.lanes

    def parts(self) -> _Parts:
        model = self.model
        yield _ENGINE, model.ports - 1
        for process in self.network.processes:
            copies = math.prod(self.pes[axis] for axis in process.site)
            yield from ((part, copies * count) for part, count in self._process(process))
        for channel in self.network.channels:
            yield from self._channel(channel)
        for products, group, lanes, built in model.dots:
            own = self._products(products, group, lanes)
            yield from ((part, model.pes * built * count) for part, count in own)

    def _process(self, process: Process) -> _Parts:
        lanes, format = self.lanes[process.name], tile_of(process).format
        yield _PROCESS, 1
        match process.operation:
            case Load() | Store():
                engine, cols = self.model.engines[process.name], self.model.shape(process)[1]
                yield from [(_ENGINE, 1), (_PANEL, engine.run > cols)]
                yield _ENGINE_BIT, lanes * format.bits
                yield _Ram(self.mapping.bus, 1, engine.lines), 1
            case Elementwise(name=name):
                yield lane(name, process.inputs[0].tile.format, format), lanes
                yield _SWITCH_BIT, lanes * format.bits
            case Reduce(name=name):
                source = self.model.operand(process, 0)
                yield from reducer(name, tile_of(source).format, self.lanes[source.name])

    def _products(self, products: list[Process], group: Any, lanes: Any) -> _Parts:
        model, factors = self.model, cost.factors_of(products[0].inputs)
        sums = tile_of(products[0]).format
        yield from dots(factors, group, lanes, model.device.dsp)
        yield from area.operand_registers(factors, group, lanes, len(products))
        yield lane("add", sums, sums), lanes * (largest(map(model.terms, products)) > group)
        for product in products:
            operation = product.matmul_plan.operation
            windows = (1, group), (group, lanes)
            for port, turned in enumerate((operation.transpose_a, operation.transpose_b)):
                height, width = windows[port][:: -1 if turned else 1]
                yield from self._operand(model.operand(product, port), height, width)
            held = _RESULTS_IN_A_POOL * model.shares * self.elements[product.name]
            yield _Ram(sums.bits, lanes, held), 1

    def _operand(self, sender: Process, height: Any, width: Any) -> _Parts:
        """A double buffer. A beat that is wider than a window is dealt to several banks."""
        bits, given = tile_of(sender).format.stored_bits, self.lanes[sender.name]
        yield _Ram(bits, np.maximum(height * width, given), 2 * self.elements[sender.name]), 1
        yield _SWITCH_BIT, bits * (given + height) * np.log2(np.maximum(given / width, 1))

    def _channel(self, channel: Channel) -> _Parts:
        given, taken = self.lanes[channel.sender.name], self.lanes[channel.receiver.name]
        if not isinstance(channel.receiver.operation, Elementwise | Forward | Store):
            taken = given
        bits, lanes = channel.stream.tile.format.bits, np.maximum(given, taken)
        copies, tiles = self._holding(channel)
        yield _CHANNEL, copies
        yield _SWITCH_BIT, copies * bits * (lanes + np.minimum(given, taken)) * (given != taken)
        yield _Ram(bits, lanes, tiles * self.elements[channel.sender.name]), copies

    def _holding(self, channel: Channel) -> tuple[Any, Any]:
        """The copies of a channel, and the tiles that each holds."""
        model, loaded = self.model, isinstance(channel.sender.operation, Load)
        points = math.prod(model.block.values())
        copies = math.prod(self.pes[axis] for axis in channel.site)
        tiles: Any = channel.depth / channel.stream.beats
        if (waiting := self._waiting_tiles(channel)) is not None:
            copies = math.prod(self.pes[axis] for axis in channel.site if channel.offset[axis] >= 0)
            return copies, (2 if channel.buffer or loaded else 1) * waiting + 1
        if loaded:
            uses = model.uses(channel.sender)
            tiles = 2 * math.prod(model.block[i] for i in model.block if i in uses)
        elif any(channel.offset) and min(channel.offset) < 0:
            copies, tiles = copies / largest(model.array.values()), points
        elif channel.carried and tiles > 2:
            tiles = points + 1
        elif channel.depth <= 2:
            tiles = 0
        return copies, np.minimum(tiles, 2 * points)

    def _waiting_tiles(self, channel: Channel) -> Any:
        """Those in a channel whose depth grows with a size, or None for another."""
        model, limits = self.model, self.network.limits
        total: Any = 1.0
        grows = False
        for counter, count in channel.waiting:
            index = self.network.order[counter]
            size = model.system.indices[index]
            if counter.endswith(".inner"):
                total = total * model.block[index]
            elif counter.endswith(".pe"):
                total = total * model.array[index]
            elif size in limits and count > 2:
                span = model.length(size) * model.array[index] * model.block[index]
                total, grows = total * np.ceil(limits[size] / span), True
            else:
                total = total * count
        return total if grows else None
