"""Holds a unit against its operator's meaning and its cost."""

import numpy as np

from cosmotron.formats.format import FP32
from cosmotron.ops import cost
from cosmotron.ops.meaning import Tiles, compute
from cosmotron.ops.number_systems import BIT_ACCURATE
from cosmotron.ops.operation import Matmul, RowByRow, TileType
from cosmotron.ops.stream import Stream
from cosmotron.rtl.units.build import unit
from tests.rtl.streams import assert_tiles, at_random, exchange, random_tiles, to_beats


def stream(rows, cols, lanes, format=FP32):
    return Stream(TileType(rows, cols, format), lanes)


def run_unit(
    operation, inputs, output, operands, dsp=None, *, short=(), slow_ram=False, **patterns
):
    """The operands on the ports in `short` end with their last valid rows."""
    dut = unit(operation, inputs, output, dsp, slow_ram=slow_ram)
    given = [
        tiles.rows if port in short else np.full(len(tiles), inputs[port].tile.rows)
        for port, tiles in enumerate(operands)
    ]
    sources = list(zip(dut.operands, map(to_beats, operands, inputs, given), strict=True))
    expected = compute(operation, operands, output.tile, BIT_ACCURATE)
    sent = expected.rows if isinstance(operation, Matmul) else [output.tile.rows] * len(expected)
    if isinstance(operation, RowByRow):
        tall = (rows for rows, tiles in zip(given, inputs, strict=True) if tiles.tile.rows > 1)
        sent = np.min([sent, *tall], axis=0)
    received = exchange(dut, sources, dut.o, sum(sent) * output.row_beats, **patterns)
    assert_tiles(received.items, output, expected, sent)
    return received


def random_operands(inputs, count):
    rng = np.random.default_rng(0)
    return [random_tiles(rng, tiles.tile, count) for tiles in inputs]


def whole(tiles):
    counts = (np.full(len(tiles), length) for length in tiles.data.shape[1:])
    return Tiles(tiles.data, *counts, tiles.format)


def check_unit(operation, inputs, output, operands=None, count=4, dsp=None):
    """Right under random stalls, and at full rate exactly as fast as `ops.cost` says."""
    operands = operands or random_operands(inputs, count)
    stalls = at_random(99, longest=40)
    patterns = {"offer": at_random, "accept": lambda cycle: cycle > 90 and stalls(cycle)}
    # A last, whole tile leaves no operand with rows to drop.
    order = [*range(len(operands[0])), 0]
    again = [Tiles(x.data[order], x.rows[order], x.cols[order], x.format) for x in operands]
    run_unit(operation, inputs, output, again, dsp, short=(0, 2), **patterns)
    if isinstance(operation, Matmul):
        operands = list(map(whole, operands))
    received = run_unit(operation, inputs, output, operands, dsp)
    starts = received.cycles[:: output.beats]
    assert starts[0] == cost.latency(operation, inputs, output)
    assert set(np.diff(starts)) == {cost.cycles(operation, inputs, output)}
