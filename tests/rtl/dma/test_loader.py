import random
from dataclasses import replace

import pytest
from amaranth.back import rtlil

from cosmotron.plan.dma import MemoryTiming
from cosmotron.rtl.dma.loader import Loader
from tests.rtl.dma.bench import SHAPES, Memory, Reading, Tensor, geometry, run


@pytest.mark.parametrize("cache_lines", [0, 4])
@pytest.mark.parametrize(("shape", "tile", "lanes", "bits", "bus"), SHAPES)
def test_tiles_equal_numpy_slices_under_stalls(shape, tile, lanes, bits, bus, cache_lines):
    tensor = Tensor(shape, bits, base=0xFC0 + 3 * bits // 8, gap=5)
    starts = tensor.tiling(tile)[-12:] + tensor.scattered(tile, 16, random.Random(cache_lines))
    cut = geometry(tile, lanes, bits, bus, cache_lines=cache_lines)
    assert not run(Memory(latency=3, stalls=0.3), Reading(cut, tensor, starts, stalls=0.3))


def test_filled_windows_are_wholly_valid():
    tensor = Tensor((5, 9), 16)
    starts = tensor.tiling((3, 4))
    run(Memory(), Reading(geometry((3, 4), 2, 16, 64, fill=True), tensor, starts))


def test_padding_costs_no_traffic():
    memory = Memory()
    starts = [(-3, 0), (3, 0), (0, -4), (0, 4), (4, 0)]
    run(memory, Reading(geometry((4, 4), 4, 16, 64), Tensor((4, 4), 16), starts))
    assert len(memory.lines_read) == 2


@pytest.mark.parametrize("cache_lines", [0, 1])
def test_a_slow_consumer_loses_nothing(cache_lines):
    tensor = Tensor((60, 8), 32)
    cut = geometry((4, 4), 2, 32, 64, cache_lines=cache_lines)
    run(Memory(), Reading(cut, tensor, tensor.tiling((4, 4)), stalls=0.8))


@pytest.mark.parametrize(
    ("shape", "tile", "lanes", "cache_lines", "latency"),
    [
        ((16, 512), (4, 128), 32, 0, 64),
        ((256, 32), (8, 32), 32, 0, 64),  # only merged rows fit into 32 requests
        ((16, 128), (8, 32), 8, 0, 64),
        ((16, 256), (16, 8), 8, 16, 64),
        ((2, 150), (1, 1), 1, 1, 64),
        ((2, 100), (1, 1), 1, 0, 16),
    ],
)
def test_one_beat_a_cycle(shape, tile, lanes, cache_lines, latency):
    tensor = Tensor(shape, 16)
    cut = geometry(tile, lanes, 16, 512, cache_lines=cache_lines)
    reader = Reading(cut, tensor, tensor.tiling(tile))
    run(Memory(latency), reader)
    assert reader.span <= len(reader.cycles) + cut.burst_lines  # early bursts may be short
    assert reader.cycles[0] <= latency + 24


@pytest.mark.parametrize(("planned", "keeps_up"), [(124, True), (64, False)])
def test_a_slow_memory_needs_a_loader_that_is_sized_for_it(planned, keeps_up):
    tensor, tile = Tensor((16, 128), 16), (8, 32)
    cut = replace(geometry(tile, 8, 16, 128), memory=MemoryTiming(planned, bursts=32))
    reader = Reading(cut, tensor, tensor.tiling(tile))
    assert not run(Memory(latency=124), reader)
    assert (reader.span <= len(reader.cycles) + cut.burst_lines) == keeps_up


def test_an_unaligned_row_costs_one_cycle_more():
    tensor = Tensor((32, 32), 16, base=0xFC2, gap=4)
    reader = Reading(geometry((4, 32), 4, 16, 64), tensor, tensor.tiling((4, 32)))
    run(Memory(64), reader)
    assert reader.span <= len(reader.cycles) + 32


@pytest.mark.parametrize("base", [0xFC0, 0xFC6])
def test_the_cache_fetches_each_line_of_a_row_once(base):
    tensor, memory = Tensor((8, 96), 16, base=base, gap=32), Memory(64)
    run(memory, Reading(geometry((4, 4), 4, 16, 512, cache_lines=4), tensor, tensor.tiling((4, 4))))
    assert sorted(memory.lines_read) == sorted(tensor.lines(512))


def test_cached_lines_outlive_many_others():
    tensor, memory = Tensor((8, 600), 16, gap=1), Memory(20, stalls=0.2)
    passing = [(1, column) for column in range(0, 600, 3)]
    starts = [start for other in passing for start in (other, (0, 0))]
    run(memory, Reading(geometry((1, 3), 4, 16, 64, cache_lines=2), tensor, starts, stalls=0.4))
    assert memory.lines_read.count(min(tensor.lines(64))) == 1


@pytest.mark.parametrize("tile", [(8,), (4, 8), (1, 4, 8)])
def test_one_multiplier_for_each_stride(tile):
    text = rtlil.convert(Loader(geometry(tile, 4, 16, 512, cache_lines=4)))
    assert text.count("cell $mul ") == len(tile) - 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((4, 8), 8, 16, 64), "wider than the 64-bit bus"),
        (((2, 4, 8), 4, 16, 64), "do not cut a 4x8 fp16 tile"),
        (((4, 8), 4, 16, 64, False, 3), "power of two, not 3"),
    ],
)
def test_impossible_geometry_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        geometry(*arguments)
