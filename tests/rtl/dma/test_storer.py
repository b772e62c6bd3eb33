import random

import pytest
from amaranth.back import rtlil

from cosmotron.rtl.dma.storer import Storer
from tests.rtl.dma.bench import SHAPES, Memory, Tensor, Writing, geometry, run


@pytest.mark.parametrize(
    ("shape", "tile", "lanes", "bits", "bus", "panel_tiles"),
    [*((*shape, 0) for shape in SHAPES), *((*shape, 3) for shape in SHAPES)],
)
def test_only_valid_elements_inside_the_tensor_change(shape, tile, lanes, bits, bus, panel_tiles):
    tensor = Tensor(shape, bits, base=0xFC0 + 3 * bits // 8, gap=5)
    starts = tensor.tiling(tile)[-12:] + tensor.scattered(tile, 16, random.Random(0))
    cut = geometry(tile, lanes, bits, bus, panel_tiles=panel_tiles)
    writer = Writing(cut, tensor, starts, stalls=0.3, ragged=True)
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


@pytest.mark.parametrize("tile", [(4, 4), (2, 1)])
def test_a_panel_writes_each_row_in_whole_bursts_at_a_beat_a_cycle(tile):
    tensor, memory = Tensor((8, 16), 32, gap=16), Memory(latency=64)
    cut = geometry(tile, tile[1], 32, 128, panel_tiles=16 // tile[1])
    run(memory, writer := Writing(cut, tensor, tensor.tiling(tile)))
    assert memory.bursts == [4] * 8
    assert writer.span == len(writer.cycles)


def test_an_error_in_a_combined_burst_is_reported():
    tensor, cut = Tensor((4, 16), 32), geometry((4, 4), 4, 32, 128, panel_tiles=4)
    memory = Memory(stalls=0.3, failing={max(tensor.lines(128))})
    assert run(memory, Writing(cut, tensor, tensor.tiling((4, 4)))) == {"write_error"}


def test_an_unaligned_row_costs_one_cycle_more():
    tensor = Tensor((16, 32), 16, base=0xFC2, gap=4)
    writer = Writing(geometry((4, 32), 4, 16, 64), tensor, tensor.tiling((4, 32)))
    run(Memory(64), writer)
    assert writer.span <= len(writer.cycles) + 16


def test_one_multiplier_for_each_stride():
    assert rtlil.convert(Storer(geometry((1, 4, 8), 4, 32, 512))).count("cell $mul ") == 2
