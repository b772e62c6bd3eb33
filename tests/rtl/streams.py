"""Drives streams in Amaranth's simulator, and cuts tiles into beats."""

import random
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from amaranth import Module, Value
from amaranth.hdl import ClockDomain
from amaranth.sim import Simulator

from cosmotron.formats.packing import from_bits, round_to, to_bits
from cosmotron.ops.meaning import Tiles
from cosmotron.rtl.beats import beat_layout


@dataclass
class Received:
    items: list = field(default_factory=list)
    cycles: list = field(default_factory=list)


def always(cycle):
    return True


def at_random(seed, longest=12):
    """Runs of activity and of stalls, some long enough to fill or drain a queue."""
    rng = random.Random(seed)
    pattern = []

    def active(cycle):
        while len(pattern) <= cycle:
            pattern.extend([rng.random() < 0.6] * rng.choice([1, 1, 1, 2, 3, longest]))
        return pattern[cycle]

    return active


def exchange(dut, sources, sink, count, *, offer=None, accept=always, limit=20_000):
    """Offers each source's items and takes `count` from `sink`. Fails on a hang or a leftover.

    A source is `(port, items)`, or `(port, items, payload)` where more than the port's payload
    goes with an item. `offer(index)` is the pattern of cycles in which that source starts one.
    """
    received = Received()
    patterns = [offer(index) if offer else always for index in range(len(sources))]
    ports = [source[0] for source in sources]
    payloads = [Value.cast(s[2] if len(s) > 2 else s[0].payload) for s in sources]

    async def bench(ctx):
        sent, offered, stalled = [0] * len(sources), [False] * len(sources), None
        watched = (sink.valid, Value.cast(sink.payload), *(port.ready for port in ports))
        for cycle in range(limit):
            for index, (port, items, *_) in enumerate(sources):
                if not offered[index]:
                    offered[index] = sent[index] < len(items) and patterns[index](cycle)
                    ctx.set(port.valid, offered[index])
                    ctx.set(payloads[index], items[sent[index]] if offered[index] else -1)
            ctx.set(sink.ready, accept(cycle))
            _, _, valid, item, *ready = await ctx.tick().sample(*watched)
            assert valid or stalled is None, "a beat was withdrawn"
            stalled = item if valid and not accept(cycle) else None
            for index in range(len(sources)):
                if offered[index] and ready[index]:
                    sent[index] += 1
                    offered[index] = False
            if valid and accept(cycle):
                received.items.append(item)
                received.cycles.append(cycle)
            if len(received.items) == count:
                assert sent == [len(source[1]) for source in sources], "input was left over"
                return
        raise AssertionError(f"hung after {len(received.items)} of {count} items")

    top = Module()
    top.domains.sync = ClockDomain()
    top.submodules.dut = dut
    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return received


def random_tiles(rng, tile, count):
    """Every other tile is ragged."""
    data = round_to(rng.standard_normal((count, tile.rows, tile.cols)), tile.format)
    rows, cols = rng.integers(1, tile.rows + 1, count), rng.integers(1, tile.cols + 1, count)
    rows[::2], cols[::2] = tile.rows, tile.cols
    return Tiles(data, rows, cols, tile.format)


def to_beats(tiles, stream, sent_rows=None):
    """The beats as integers, with NaN in all padding. Each tile ends after its `sent_rows`."""
    layout, beats = beat_layout(stream), []
    sent_rows = [stream.tile.rows] * len(tiles) if sent_rows is None else sent_rows
    for data, rows, cols, sent in zip(tiles.data, tiles.rows, tiles.cols, sent_rows, strict=True):
        padded = np.full((stream.tile.rows, stream.row_beats * stream.lanes), np.nan, np.float32)
        padded[:rows, :cols] = data[:rows, :cols]
        if stream.tile.format.is_scaled:
            bits = np.nan_to_num(padded, nan=0xFFFF).astype(np.uint16)  # MX tiles hold words
        else:
            bits = to_bits(padded, stream.tile.format)
        words = bits[:sent].reshape(-1, stream.lanes).tolist()
        tags = {"last_row": int(rows) - 1, "last_col": int(cols) - 1}
        for index, word in enumerate(words):
            beat = {"data": word, "last": index == len(words) - 1, **tags}
            beats.append(layout.const(beat).as_bits())
    return beats


def assert_tiles(items, stream, expected, sent_rows=None):
    """The beats have the expected tags, and the expected bits in all valid elements."""
    layout, format = beat_layout(stream), stream.tile.format
    sent_rows = [stream.tile.rows] * len(expected) if sent_rows is None else sent_rows
    assert len(items) == sum(sent_rows) * stream.row_beats
    remaining = map(layout.from_bits, items)
    for index, sent in enumerate(sent_rows):
        beats = list(islice(remaining, sent * stream.row_beats))
        rows, cols = expected.rows[index], expected.cols[index]
        assert {(beat.last_row + 1, beat.last_col + 1) for beat in beats} == {(rows, cols)}
        assert [beat.last for beat in beats] == [0] * (len(beats) - 1) + [1]
        words = [[beat.data[lane] for lane in range(stream.lanes)] for beat in beats]
        bits = np.array(words, f"uint{format.bits}").reshape(sent, -1)[:rows, :cols]
        wanted = expected.data[index, :rows, :cols]
        assert (bits == to_bits(wanted, format)).all(), (index, from_bits(bits, format), wanted)
