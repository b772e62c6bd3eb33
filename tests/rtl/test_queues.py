import random

import numpy as np
import pytest
from amaranth import Cat

from cosmotron.formats.format import FP16
from cosmotron.ops.operation import TileType
from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_layout
from cosmotron.rtl.queues import Fifo, Repack, SlotBuffer
from tests.rtl.streams import assert_tiles, at_random, exchange, random_tiles, to_beats


@pytest.mark.parametrize("width", [0, 8])
@pytest.mark.parametrize(
    ("depth", "latency"), [(1, 1), (2, 1), (3, 1), (8, 1), (3, 2), (33, 2), (34, 3)]
)
def test_fifo_keeps_order_under_stalls(width, depth, latency):
    fifo, items = Fifo(width, depth, latency), [n % (1 << width) for n in range(150)]
    slow = at_random(9, longest=60)
    received = exchange(fifo, [(fifo.i, items)], fifo.o, 150, offer=at_random, accept=slow)
    assert received.items == items


@pytest.mark.parametrize(
    ("depth", "asked", "latency"),
    [(2, None, 1), (3, None, 1), (32, None, 1), (33, None, 2), (3, 2, 2), (34, 3, 3)],
)
def test_fifo_passes_one_item_a_cycle(depth, asked, latency):
    fifo = Fifo(8, depth, asked)
    received = exchange(fifo, [(fifo.i, range(80))], fifo.o, 80)
    assert received.cycles == list(range(latency, latency + 80))
    assert fifo.latency == latency


@pytest.mark.parametrize(
    ("depth", "latency"), [(1, 1), (2, 1), (5, 1), (3, 2), (33, 2), (4, 3), (5, 3), (34, 3)]
)
def test_fifo_holds_its_depth(depth, latency):
    # Items are offered only while the reader waits, so all must have fitted.
    fifo = Fifo(8, depth, latency)
    received = exchange(
        fifo,
        [(fifo.i, range(depth))],
        fifo.o,
        depth,
        accept=lambda cycle: cycle >= depth,
        offer=lambda _: lambda cycle: cycle < depth,
        limit=100,
    )
    assert received.items == list(range(depth))


def run_slots(
    stream, slots, latency, writes, reads, entrance=0, short=False, cut=False, **patterns
):
    """`writes` gives each tile's slot; `reads` the tile wanted, and whether for the last time."""
    buffer = SlotBuffer(stream, slots, latency, entrance, short, cuts_through=cut)
    tiles = random_tiles(np.random.default_rng(0), stream.tile, len(writes))
    rows = tiles.rows if short else np.full(len(tiles), stream.tile.rows)
    remaining, width = iter(to_beats(tiles, stream, rows)), beat_layout(stream).size
    beats = [[next(remaining) for _ in range(count * stream.row_beats)] for count in rows]
    given = [beat | slot << width for slot, own in zip(writes, beats, strict=True) for beat in own]
    command = buffer.read.payload.shape()
    commands = [command.const({"slot": writes[t], "release": r}).as_bits() for t, r in reads]
    sources = [
        (buffer.i, given, Cat(buffer.i.payload, buffer.write_slot)),
        (buffer.read, commands),
    ]
    expected = [beat for tile, _ in reads for beat in beats[tile]]
    received = exchange(buffer, sources, buffer.o, len(expected), **patterns)
    assert received.items == expected
    return received


SLOT_STREAMS = [Stream(TileType(1, 1, FP16), 1), Stream(TileType(3, 5, FP16), 2)]


@pytest.mark.parametrize("stream", SLOT_STREAMS, ids=str)
@pytest.mark.parametrize(("slots", "latency", "entrance"), [(1, 2, 0), (3, 2, 4), (3, 3, 0)])
def test_slot_buffer_rereads_out_of_order(stream, slots, latency, entrance):
    rng, reads = random.Random(1), []
    for first in range(0, 6 * slots, slots):
        order = rng.sample(range(first, first + slots), slots)
        order = rng.choices(order, k=slots) + order
        reads += [(tile, tile not in order[n + 1 :]) for n, tile in enumerate(order)]
    writes, short = [tile % slots for tile in range(6 * slots)], slots > 1
    for cut in (False, True):
        patterns = {"offer": at_random, "accept": at_random(7)}
        run_slots(
            stream, slots, latency, writes, reads, entrance, short and not cut, cut, **patterns
        )


def test_a_read_may_follow_the_tile_that_fills_its_slot():
    stream = Stream(TileType(16, 2, FP16), 2)
    received = run_slots(stream, 2, 2, [0, 1], [(0, False), (1, True), (0, True)], cut=True)
    assert received.cycles[0] < 8 and received.cycles[-1] < 8 + 3 * stream.beats


@pytest.mark.parametrize("stream", SLOT_STREAMS, ids=str)
@pytest.mark.parametrize("latency", [2, 3])
def test_two_slots_pass_one_beat_a_cycle(stream, latency):
    received = run_slots(stream, 2, latency, [0, 1] * 4, [(tile, True) for tile in range(8)])
    first = stream.beats - 1 + latency
    assert received.cycles == list(range(first, first + 8 * stream.beats))


@pytest.mark.parametrize("cols", [5, 8, 11])
@pytest.mark.parametrize(("before", "after"), [(1, 4), (4, 1), (2, 8), (8, 2), (2, 2)])
def test_repack(cols, before, after):
    tile = TileType(2, cols, FP16)
    source, target = Stream(tile, before), Stream(tile, after)
    tiles = random_tiles(np.random.default_rng(0), tile, 4)
    for patterns in ({"offer": at_random, "accept": at_random(5)}, {}):
        repack = Repack(tile, before, after)
        sources = [(repack.i, to_beats(tiles, source))]
        received = exchange(repack, sources, repack.o, 4 * target.beats, **patterns)
        assert_tiles(received.items, target, tiles)
    assert received.cycles[-1] + 1 == 4 * max(source.beats, target.beats)
