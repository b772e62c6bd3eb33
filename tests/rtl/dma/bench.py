"""Loaders and storers on one master, against a memory that asserts the rules of AXI."""

import itertools
import random
from collections import deque
from dataclasses import dataclass

import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from cosmotron.formats.format import FP16, FP32, Format
from cosmotron.ops.operation import TileType
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.plan.geometry import Geometry
from cosmotron.plan.panels import Panel
from cosmotron.rtl.dma.loader import Loader
from cosmotron.rtl.dma.master import Master
from cosmotron.rtl.dma.storer import Storer

FORMATS = {8: Format("e5m2", 5, 2), 16: FP16, 32: FP32}
PAD = 0x5A
ORIGIN = 0x7_FFFF_F000
"""The address of the image's first byte, so that addresses carry into their high word."""


def geometry(lengths, lanes, bits, bus, fill=False, panel_tiles=0):
    """With `panel_tiles`, it has a panel that is one tile high and so many wide."""
    rows, cols = (1, *lengths)[-2:]
    stream = Stream(TileType(rows, cols, FORMATS[bits]), lanes)
    panel = Panel(tuple(map(power_of_two, lengths[:-1])), cols * panel_tiles)
    windows = tuple((n, fill) for n in lengths)
    return Geometry(stream, windows, PAD, bus, panel if panel_tiles else None)


@dataclass
class Tensor:
    shape: tuple
    bits: int
    base: int = 0xFC0
    gap: int = 0
    """Unused elements after each row, and after each matrix."""

    @property
    def strides(self):
        strides = [self.bits // 8]
        for extent in reversed(self.shape[1:]):
            strides.insert(0, strides[0] * extent + self.gap * self.bits // 8)
        return strides

    def view(self, image):
        return np.ndarray(self.shape, f"<u{self.bits // 8}", image, self.base, self.strides)

    def lines(self, bus):
        offsets = self.base + np.tensordot(self.strides, np.indices(self.shape), 1)
        return set((offsets // (bus // 8)).flat)

    def tiling(self, lengths):
        axes = (range(0, n, step) for n, step in zip(self.shape, lengths, strict=True))
        return list(itertools.product(*axes))

    def scattered(self, lengths, count, rng):
        """Windows inside, across each edge, and far outside."""

        def start(extent, length):
            if rng.random() < 0.05:
                return rng.choice([-(1 << 24), 1 << 24, 1 << 30, -length, extent])
            return rng.randrange(1 - length, extent)

        return [tuple(map(start, self.shape, lengths)) for _ in range(count)]


def overlap(shape, starts, lengths):
    """The slices of a tensor and of a window that hold the same elements."""
    inside, window = [], []
    for extent, start, length in zip(shape, starts, lengths, strict=True):
        count = max(min(start + length, extent) - max(start, 0), 0)
        inside.append(slice(max(start, 0), max(start, 0) + count))
        window.append(slice(max(-start, 0), max(-start, 0) + count))
    return tuple(inside), tuple(window)


class Channel:
    """The slave's end of a channel that the master drives."""

    def __init__(self, axi, name, fields):
        self.valid, self.ready = getattr(axi, name + "valid"), getattr(axi, name + "ready")
        self.fields = [getattr(axi, name + field) for field in fields]
        self.waiting = None

    def take(self, ctx, ready):
        offered = [ctx.get(field) for field in self.fields] if ctx.get(self.valid) else None
        assert self.waiting in (None, offered), "an offer changed before it was taken"
        ctx.set(self.ready, ready)
        self.waiting = None if ready else offered
        return offered if ready else None


class Memory:
    """Answers after `latency` cycles, with at most 32 reads outstanding."""

    def __init__(self, latency=1, stalls=0.0, failing=(), data_first=False):
        self.image = np.random.default_rng(0).integers(0, 256, 1 << 15, np.uint8)
        self.latency, self.stalls, self.failing = latency, stalls, failing
        self.data_first = data_first
        self.rng = random.Random(1)
        self.lines_read, self.bursts = [], []
        self.reads, self.addresses, self.data, self.answers = deque(), deque(), deque(), deque()
        self.rvalid = self.bvalid = False

    def attach(self, axi):
        self.axi, self.size = axi, len(axi.wstrb)
        self.ar = Channel(axi, "ar", ["addr", "len", "size", "burst"])
        self.aw = Channel(axi, "aw", ["addr", "len", "size", "burst"])
        self.w = Channel(axi, "w", ["data", "strb", "last"])

    def awake(self):
        return self.rng.random() >= self.stalls

    def burst(self, address, length, size, kind):
        assert (1 << size, kind, address % self.size) == (self.size, 1, 0)
        assert address % 4096 + (length + 1) * self.size <= 4096
        first = (address - ORIGIN) // self.size
        assert 0 <= first < len(self.image) // self.size
        self.bursts.append(length + 1)
        return deque(range(first, first + length + 1))

    def line(self, number):
        return self.image[number * self.size : (number + 1) * self.size]

    def read(self, ctx, cycle):
        axi = self.axi
        self.rvalid = self.rvalid or bool(self.reads and self.reads[0][0] <= cycle and self.awake())
        ctx.set(axi.rvalid, self.rvalid)
        if self.rvalid:
            lines = self.reads[0][1]
            ctx.set(axi.rdata, int.from_bytes(self.line(lines[0]).tobytes(), "little"))
            ctx.set(axi.rlast, len(lines) == 1)
            ctx.set(axi.rresp, 2 * (lines[0] in self.failing))
            assert ctx.get(axi.rready), "read data was refused"
            self.lines_read.append(lines.popleft())
            self.rvalid = False
            if not lines:
                self.reads.popleft()
        if request := self.ar.take(ctx, len(self.reads) < 32 and self.awake()):
            self.reads.append((cycle + self.latency, self.burst(*request)))

    def write(self, ctx, cycle):
        axi = self.axi
        due = self.answers and self.answers[0][0] <= cycle
        self.bvalid = self.bvalid or bool(due and self.awake())
        ctx.set(axi.bvalid, self.bvalid)
        if self.bvalid:
            ctx.set(axi.bresp, self.answers[0][1])
            if ctx.get(axi.bready):
                self.answers.popleft()
                self.bvalid = False
        if beat := self.w.take(ctx, self.awake()):
            self.data.append(beat)
        if request := self.aw.take(ctx, self.awake() and bool(self.data or not self.data_first)):
            self.addresses.append(self.burst(*request))
        while self.addresses and self.data:
            number, (data, strobes, last) = self.addresses[0].popleft(), self.data.popleft()
            assert strobes and last == (not self.addresses[0])
            for at, byte in enumerate(data.to_bytes(self.size, "little")):
                if strobes >> at & 1:
                    self.line(number)[at] = byte
            if last:
                self.addresses.popleft()
                self.answers.append((cycle + self.latency, 3 * (number in self.failing)))


class Client:
    """Commands one loader or storer, and notes the cycle of each beat."""

    def __init__(self, unit, geometry, tensor, starts, stalls):
        self.unit, self.tensor, self.starts, self.stalls = unit, tensor, starts, stalls
        self.stream, self.bus = geometry.stream, geometry.bus
        self.lengths = [length for length, _ in geometry.windows]
        self.commands = deque(starts)
        self.rng = random.Random(2)
        self.cycles = []

    @property
    def span(self):
        return self.cycles[-1] - self.cycles[0] + 1

    @property
    def done(self):
        return len(self.cycles) == len(self.starts) * self.stream.beats

    def configure(self, ctx):
        ports = [self.unit.address, *self.unit.strides, *self.unit.extents]
        values = [ORIGIN + self.tensor.base, *self.tensor.strides[:-1], *self.tensor.shape]
        for port, value in zip(ports, values, strict=True):
            ctx.set(port, value)

    def step(self, ctx, cycle):
        self.move(ctx, cycle, self.rng.random() >= self.stalls)
        command = self.unit.command
        offer = bool(self.commands) and self.rng.random() >= self.stalls
        ctx.set(command.valid, offer)
        if offer:
            ctx.set(command.payload, {"start": self.commands[0]})
            if ctx.get(command.ready):
                self.commands.popleft()


class Reading(Client):
    def __init__(self, geometry, tensor, starts, stalls=0.0, unit=None):
        super().__init__(unit or Loader(geometry), geometry, tensor, starts, stalls)
        self.beats = []

    def move(self, ctx, cycle, awake):
        ctx.set(self.unit.o.ready, awake)
        if ctx.get(self.unit.o.valid):
            assert not ctx.get(self.unit.idle)
            if awake:
                self.beats.append(ctx.get(self.unit.o.payload))
                self.cycles.append(cycle)

    def check(self, image):
        tile, count = self.stream.tile, self.stream.beats
        for number, starts in enumerate(self.starts):
            expected = np.full(self.lengths, PAD)
            inside, window = overlap(self.tensor.shape, starts, self.lengths)
            expected[window] = self.tensor.view(image)[inside]
            axes = zip(self.unit.geometry.windows, starts, self.tensor.shape, strict=True)
            valid = [n if fill or not 0 <= s < e else min(n, e - s) for (n, fill), s, e in axes]
            rows, cols = (1, *valid)[-2:]
            beats = self.beats[number * count : (number + 1) * count]
            assert {(beat.last_row, beat.last_col) for beat in beats} == {(rows - 1, cols - 1)}
            assert [beat.last for beat in beats] == [0] * (count - 1) + [1]
            got = np.array([list(beat.data) for beat in beats]).reshape(tile.rows, -1)
            expected = expected.reshape(tile.rows, -1)
            np.testing.assert_array_equal(got[:rows, :cols], expected[:rows, :cols], str(starts))


class Writing(Client):
    def __init__(self, geometry, tensor, starts, stalls=0.0, ragged=False):
        super().__init__(Storer(geometry), geometry, tensor, starts, stalls)
        tile, stream, rng = self.stream.tile, self.stream, np.random.default_rng(3)
        self.tiles, self.beats = [], []
        for _ in starts:
            data = rng.integers(0, 1 << tensor.bits, (tile.rows, stream.row_beats * stream.lanes))
            rows, cols = (
                int(rng.integers(n)) + 1 if ragged and rng.random() < 0.5 else n
                for n in (tile.rows, tile.cols)
            )
            self.tiles.append(data[:rows, :cols])
            tags = {"last_row": rows - 1, "last_col": cols - 1}
            beats = data[: rng.choice([rows, tile.rows])].reshape(-1, stream.lanes).tolist()
            for n, lanes in enumerate(beats, 1):
                self.beats.append({"data": lanes, "last": n == len(beats), **tags})

    @property
    def done(self):
        return len(self.cycles) == len(self.beats)

    def move(self, ctx, cycle, awake):
        offer = awake and not self.done
        ctx.set(self.unit.i.valid, offer)
        if offer and ctx.get(self.unit.i.ready):
            ctx.set(self.unit.i.payload, self.beats[len(self.cycles)])
            self.cycles.append(cycle)

    def apply(self, image):
        for starts, tile in zip(self.starts, self.tiles, strict=True):
            lengths = (*self.lengths[:-2], *tile.shape[-len(starts) :])
            inside, window = overlap(self.tensor.shape, starts, lengths)
            self.tensor.view(image)[inside] = tile.reshape(lengths)[window]


def run(memory, *clients):
    """Runs until all are idle and checks every tile and byte. Gives the errors that pulsed."""
    bus = clients[0].bus
    readers = [client for client in clients if isinstance(client, Reading)]
    writers = [client for client in clients if isinstance(client, Writing)]
    m = Module()
    m.submodules.master = master = Master(bus, len(readers), len(writers))
    for client, port in zip(readers + writers, master.readers + master.writers, strict=True):
        m.submodules += client.unit
        wiring.connect(m, client.unit.port, port)
    memory.attach(master.axi)
    expected, errors = memory.image.copy(), set()

    async def bench(ctx):
        for client in clients:
            client.configure(ctx)
        for cycle in range(20_000):
            errors.update(n for n in ("read_error", "write_error") if ctx.get(getattr(master, n)))
            if all(client.done and ctx.get(client.unit.idle) for client in clients):
                assert not (memory.reads or memory.addresses or memory.data or memory.answers)
                return
            if readers:
                memory.read(ctx, cycle)
            if writers:
                memory.write(ctx, cycle)
            for client in clients:
                client.step(ctx, cycle)
            await ctx.tick()
        raise AssertionError("the transfer did not end")

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    for reader in readers:
        reader.check(expected)
    for writer in writers:
        writer.apply(expected)
    np.testing.assert_array_equal(memory.image, expected)
    assert set(memory.lines_read) <= set().union(*(r.tensor.lines(bus) for r in readers))
    return errors


SHAPES = [
    # tensor, tile, lanes, element bits, bus
    ((9, 23), (3, 5), 2, 16, 32),
    ((5, 50), (2, 40), 1, 32, 32),
    ((2, 7, 19), (1, 4, 8), 4, 16, 64),
    ((6, 11), (4, 1), 1, 32, 64),
    ((7, 90), (3, 70), 32, 16, 512),
    ((2, 2, 5, 37), (1, 1, 2, 12), 8, 32, 512),
    ((150,), (7,), 8, 16, 512),
    ((4, 5), (1, 1), 1, 16, 512),
    ((3, 3), (5, 6), 4, 8, 64),
    ((4, 100), (2, 80), 16, 32, 1024),
]
