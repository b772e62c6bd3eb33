"""What the tile units have in common: their ports, and the FIFO behind their pipelines."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from cosmotron.ops.cost import SHALLOW_DEPTH, fifo_latency, latency
from cosmotron.ops.operation import Compute
from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_layout, beat_stream, describe_beats, tile_shape
from cosmotron.rtl.indexing import counter, delayed
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


class Unit(wiring.Component):
    """Computes `operation`: a tile on `o` for each tile on all of `operands`.

    `ops.cost.latency` gives its latency. In the Verilog the operands are `i0`, `i1` and so on.
    """

    o: stream.Interface
    turn: wiring.PureInterface
    """Only where it shares its arithmetic with other units."""

    def __init__(
        self, operation: Compute, inputs: tuple[Stream, ...], output: Stream, **more: wiring.Member
    ) -> None:
        self._latency = latency(operation, inputs, output)
        self.inputs = inputs
        self.output = output
        operands = {f"i{port}": In(beat_stream(tiles)) for port, tiles in enumerate(inputs)}
        super().__init__({**operands, "o": Out(beat_stream(output)), **more})

    @property
    def operands(self) -> list[stream.Interface]:
        return [getattr(self, f"i{port}") for port in range(len(self.inputs))]

    @property
    def datasheet(self) -> Datasheet:
        raise NotImplementedError

    def _described(
        self, kind: str, work: str, traits: Sequence[str] = (), shape: str = ""
    ) -> Datasheet:
        """The shape is that of the result, unless another is given."""
        lines = [
            work,
            f"Latency {counted(self._latency, 'cycle')}, from the first beat in to the first out.",
            *(describe_beats(f"i{port}", tiles) for port, tiles in enumerate(self.inputs)),
            describe_beats("o", self.output),
        ]
        common = [
            f"by{self.output.lanes}",
            "_".join(["of", *(f"{s.tile.rows}x{s.tile.cols}" for s in self.inputs)]),
            "_".join(["from", *(str(tiles.tile.format) for tiles in self.inputs)]),
            "_".join(["fed", *(f"by{tiles.lanes}" for tiles in self.inputs)]),
            f"latency{self._latency}",
        ]
        return Datasheet(kind, shape or tile_shape(self.output.tile), lines, [*traits, *common])


class BeatCounter:
    """Counts through the beats of a tile, one in each cycle where `step` holds.

    `row` and `beat` are the position. `row_ends` and `tile_ends` hold at the last beat of each.
    For a tile that may end early, `last` tells when it does.
    """

    def __init__(self, m: Module, tiles: Stream, step: Value, last: Value | None = None) -> None:
        self.beat, self.row_ends = counter(m, "beat", tiles.row_beats, step)
        if last is None or tiles.tile.rows == 1:
            self.row, last_row = counter(m, "row", tiles.tile.rows, step & self.row_ends)
            self.tile_ends = self.row_ends & last_row
            return
        self.row, self.tile_ends = Signal(range(tiles.tile.rows), name="row"), last
        with m.If(step & self.row_ends):
            m.d.sync += self.row.eq(Mux(last, 0, self.row + 1))


class _Pointer:
    """A place in a ring, and the place after it."""

    def __init__(self, m: Module, name: str, length: int, step: Value) -> None:
        self.now = Signal(range(length), name=name)
        self.next = Signal(range(length), name=f"next_{name}", init=1)
        with m.If(step):
            m.d.sync += self.now.eq(self.next)
            m.d.sync += self.next.eq(Mux(self.next == length - 1, 0, self.next + 1))


class ResultFifo(wiring.Component):
    """Queues the results of a pipeline that cannot stall. Latency and throughput of a `Fifo`.

    A beat claims its place, and leaves its tags, on `claim` as it enters the pipeline. Its data
    follows on `result`, in the same order, no earlier than the tags. Those may come `tags_late`,
    that many cycles after their claim.
    """

    def __init__(self, tiles: Stream, depth: int, tags_late: int = 0) -> None:
        self.tiles = tiles
        self.depth = depth
        self.tags_late = tags_late
        fields = {name: field.shape for name, field in beat_layout(tiles)}
        self._data = fields.pop("data")
        self._tags = data.StructLayout(fields)
        super().__init__(
            {
                "claim": In(stream.Signature(self._tags)),
                "result": In(self._data),
                "result_valid": In(1),
                "o": Out(beat_stream(tiles)),
            }
        )

    @property
    def datasheet(self) -> Datasheet:
        width = beat_layout(self.tiles).size
        lines = [
            f"A FIFO for {self.depth} beats of {width} bits, behind a pipeline that cannot stall.",
            "A beat claims its place as it enters the pipeline, and its data follows on result.",
            f"Its tags come {counted(self.tags_late, 'cycle')} after its claim.",
            f"Latency {counted(fifo_latency(self.depth), 'cycle')}; a beat a cycle.",
            describe_beats("o", self.tiles),
        ]
        traits = ["late_tags" * bool(self.tags_late), tile_shape(self.tiles.tile)]
        return Datasheet("result_fifo", f"{width}x{self.depth}", lines, traits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        claim = Signal()
        pop = Signal()
        has_room = Signal(init=1)
        has_result = Signal()
        claimed = _Pointer(m, "claimed", self.depth, claim)
        filled = _Pointer(m, "filled", self.depth, self.result_valid)
        head = _Pointer(m, "head", self.depth, pop)
        m.d.comb += self.claim.ready.eq(has_room), claim.eq(self.claim.valid & has_room)
        m.d.sync += [
            has_room.eq(pop | Mux(claim, claimed.next != head.now, has_room)),
            has_result.eq(self.result_valid | Mux(pop, head.next != filled.now, has_result)),
        ]
        clocked = self.depth > SHALLOW_DEPTH
        if clocked:
            m.d.comb += pop.eq(has_result & (self.o.ready | ~self.o.valid))
            m.d.sync += self.o.valid.eq(has_result | (self.o.valid & ~self.o.ready))
        else:
            m.d.comb += pop.eq(has_result & self.o.ready), self.o.valid.eq(has_result)

        def ring(name: str, value: Value, place: Value, enable: Value) -> Value:
            m.submodules[name] = words = Memory(
                shape=len(value), depth=self.depth, init=[], attrs={"no_rw_check": 1}
            )
            write, read = words.write_port(), words.read_port(domain="sync" if clocked else "comb")
            m.d.comb += write.addr.eq(place), write.data.eq(value), write.en.eq(enable)
            m.d.comb += read.addr.eq(head.now)
            if clocked:
                m.d.comb += read.en.eq(pop)
            return read.data

        # A free place may be written whether or not it is claimed.
        place = delayed(m, claimed.now, self.tags_late, "tags_place")
        free = delayed(m, has_room, self.tags_late, "tags_free")
        tags = data.View(self._tags, ring("tags", self.claim.payload.as_value(), place, free))
        results = ring("results", Value.cast(self.result), filled.now, self.result_valid)
        m.d.comb += self.o.payload.data.eq(results)
        m.d.comb += [self.o.payload[name].eq(tags[name]) for name, _ in self._tags]
        return m
