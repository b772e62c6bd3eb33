import random

import pytest
from amaranth.back import rtlil

from cosmotron.rtl.dma.storer import Storer
from tests.rtl.dma.bench import SHAPES, Memory, Tensor, Writing, geometry, run


@pytest.mark.parametrize(("shape", "tile", "lanes", "bits", "bus"), SHAPES)
def test_only_valid_elements_inside_the_tensor_change(shape, tile, lanes, bits, bus):
    tensor = Tensor(shape, bits, base=0xFC0 + 3 * bits // 8, gap=5)
    starts = tensor.tiling(tile)[-12:] + tensor.scattered(tile, 16, random.Random(0))
    writer = Writing(geometry(tile, lanes, bits, bus), tensor, starts, stalls=0.3, ragged=True)
    assert not run(Memory(latency=9, stalls=0.4), writer)


@pytest.mark.parametrize(
    ("shape", "tile", "lanes"),
    [((8, 512), (4, 256), 16), ((32, 32), (8, 16), 16), ((8, 32), (4, 8), 2), ((4, 50), (1, 1), 1)],
)
def test_one_beat_a_cycle(shape, tile, lanes):
    tensor = Tensor(shape, 32)
    writer = Writing(geometry(tile, lanes, 32, 512), tensor, tensor.tiling(tile))
    run(Memory(latency=64), writer)
    assert writer.span == len(writer.cycles)


def test_an_unaligned_row_costs_one_cycle_more():
    tensor = Tensor((16, 32), 16, base=0xFC2, gap=4)
    writer = Writing(geometry((4, 32), 4, 16, 64), tensor, tensor.tiling((4, 32)))
    run(Memory(64), writer)
    assert writer.span <= len(writer.cycles) + 16


def test_one_multiplier_for_each_stride():
    assert rtlil.convert(Storer(geometry((1, 4, 8), 4, 32, 512))).count("cell $mul ") == 2
