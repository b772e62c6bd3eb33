"""Holds a unit against its operator's meaning and its cost."""

import numpy as np

from cosmotron.formats.format import FP32
from cosmotron.ops import cost
from cosmotron.ops.meaning import compute
from cosmotron.ops.number_systems import BIT_ACCURATE
from cosmotron.ops.operation import TileType
from cosmotron.ops.stream import Stream
from cosmotron.rtl.units.build import unit
from tests.rtl.streams import assert_tiles, at_random, exchange, random_tiles, to_beats


def stream(rows, cols, lanes, format=FP32):
    return Stream(TileType(rows, cols, format), lanes)


def run_unit(operation, inputs, output, operands, dsp=None, **patterns):
    dut = unit(operation, inputs, output, dsp)
    sources = [
        (port, to_beats(tiles, tiles_stream))
        for port, tiles, tiles_stream in zip(dut.operands, operands, inputs, strict=True)
    ]
    expected = compute(operation, operands, output.tile, BIT_ACCURATE)
    received = exchange(dut, sources, dut.o, len(expected) * output.beats, **patterns)
    assert_tiles(received.items, output, expected)
    return received


def random_operands(inputs, count):
    rng = np.random.default_rng(0)
    return [random_tiles(rng, tiles.tile, count) for tiles in inputs]


def check_unit(operation, inputs, output, operands=None, count=4, dsp=None):
    """Right under random stalls, and at full rate exactly as fast as `ops.cost` says."""
    operands = operands or random_operands(inputs, count)
    stalls = at_random(99, longest=40)
    patterns = {"offer": at_random, "accept": lambda cycle: cycle > 90 and stalls(cycle)}
    run_unit(operation, inputs, output, operands, dsp, **patterns)
    received = run_unit(operation, inputs, output, operands, dsp)
    starts = received.cycles[:: output.beats]
    assert starts[0] == cost.latency(operation, inputs, output)
    assert set(np.diff(starts)) == {cost.cycles(operation, inputs, output)}
