import random
from dataclasses import replace

import pytest
from amaranth.back import rtlil

from cosmotron.plan.geometry import MemoryTiming
from cosmotron.plan.panels import Panel
from cosmotron.rtl.dma.loader import Loader
from tests.rtl.dma.bench import SHAPES, Memory, Reading, Tensor, geometry, run


@pytest.mark.parametrize("panel_tiles", [0, 3])
@pytest.mark.parametrize(("shape", "tile", "lanes", "bits", "bus"), SHAPES)
def test_tiles_equal_numpy_slices_under_stalls(shape, tile, lanes, bits, bus, panel_tiles):
    tensor = Tensor(shape, bits, base=0xFC0 + 3 * bits // 8, gap=5)
    starts = tensor.tiling(tile)[-12:] + tensor.scattered(tile, 16, random.Random(panel_tiles))
    cut = geometry(tile, lanes, bits, bus, panel_tiles=panel_tiles)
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


@pytest.mark.parametrize("panel_tiles", [0, 2])
def test_a_slow_consumer_loses_nothing(panel_tiles):
    tensor = Tensor((60, 8), 32)
    cut = geometry((4, 4), 2, 32, 64, panel_tiles=panel_tiles)
    run(Memory(), Reading(cut, tensor, tensor.tiling((4, 4)), stalls=0.8))


@pytest.mark.parametrize(
    ("shape", "tile", "lanes", "panel_tiles", "latency"),
    [
        ((16, 512), (4, 128), 32, 0, 64),
        ((256, 32), (8, 32), 32, 0, 64),  # only merged rows fit into 32 requests
        ((16, 128), (8, 32), 8, 0, 64),
        ((16, 256), (16, 8), 8, 16, 64),
        ((2, 150), (1, 1), 1, 128, 64),
        ((2, 100), (1, 1), 1, 0, 16),
    ],
)
def test_one_beat_a_cycle(shape, tile, lanes, panel_tiles, latency):
    tensor = Tensor(shape, 16)
    cut = geometry(tile, lanes, 16, 512, panel_tiles=panel_tiles)
    reader = Reading(cut, tensor, tensor.tiling(tile))
    run(Memory(latency), reader)
    waits = cut.slots * cut.run_lines + cut.burst_lines  # for the first runs, or short bursts
    assert reader.span <= len(reader.cycles) + waits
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


@pytest.mark.parametrize("base", [0x1000, 0x1006])
def test_a_panel_fetches_each_row_once_and_in_one_burst(base):
    tensor, memory = Tensor((8, 96), 16, base=base, gap=64), Memory(64)
    cut = geometry((4, 4), 4, 16, 512, panel_tiles=24)
    run(memory, Reading(cut, tensor, tensor.tiling((4, 4))))
    assert sorted(memory.lines_read) == sorted(tensor.lines(512))
    assert len(memory.bursts) == 8


def test_a_run_that_the_ring_has_overwritten_is_fetched_again():
    tensor, memory = Tensor((8, 600), 16, gap=1), Memory(20, stalls=0.2)
    passing = [(1, column) for column in range(0, 600, 3)]
    starts = [start for other in passing for start in (other, (0, 0))]
    cut = replace(geometry((1, 3), 4, 16, 64), panel=Panel((2,), 6))
    run(memory, Reading(cut, tensor, starts, stalls=0.4))
    assert 1 < memory.lines_read.count(min(tensor.lines(64))) < len(passing) / 2


def test_a_run_is_forgotten_before_its_position_comes_round_again(monkeypatch):
    monkeypatch.setattr("cosmotron.plan.geometry._LAPS_BITS", 2)
    tensor = Tensor((2, 2400), 16)
    cut = replace(geometry((1, 4), 4, 16, 64), panel=Panel((2,), 4), memory=MemoryTiming(1, 32))
    passing = [(1, 4 * line) for line in range(1 << cut.position_bits)]
    run(Memory(), Reading(cut, tensor, [(0, 0), *passing[1:], (0, 0), *passing, (0, 0)]))


def test_a_loader_is_not_idle_while_lines_that_no_tile_needs_are_on_their_way():
    memory, cut = Memory(20, stalls=0.7), geometry((1, 4), 4, 16, 64, panel_tiles=16)
    run(memory, Reading(cut, Tensor((1, 64), 16), [(0, 0)]))
    assert len(memory.lines_read) == 16


@pytest.mark.parametrize("tile", [(8,), (4, 8), (1, 4, 8)])
def test_one_multiplier_for_each_stride(tile):
    text = rtlil.convert(Loader(geometry(tile, 4, 16, 512, panel_tiles=4)))
    assert text.count("cell $mul ") == len(tile) - 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((4, 8), 8, 16, 64), "wider than the 64-bit bus"),
        (((2, 4, 8), 4, 16, 64), "do not cut a 4x8 fp16 tile"),
    ],
)
def test_impossible_geometry_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        geometry(*arguments)
