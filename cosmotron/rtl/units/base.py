"""What the tile units have in common: their ports, and the queue behind their pipelines."""

from typing import Any

from amaranth import Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ops.stream import Stream
from cosmotron.rtl.beats import beat_layout, beat_stream
from cosmotron.rtl.indexing import counter
from cosmotron.rtl.queues import Fifo


class Unit(wiring.Component):
    """Takes one tile on each of `i0`, `i1`, ... for each tile that it gives on `o`."""

    def __init__(self, inputs: tuple[Stream, ...], output: Stream) -> None:
        self.inputs = inputs
        self.output = output
        operands = {f"i{port}": In(beat_stream(tiles)) for port, tiles in enumerate(inputs)}
        super().__init__({**operands, "o": Out(beat_stream(output))})

    @property
    def operands(self) -> list[stream.Interface]:
        return [getattr(self, f"i{port}") for port in range(len(self.inputs))]


class Sweep:
    """A position among the beats of a tile, which moves on in each cycle where `step` holds."""

    def __init__(self, m: Module, tiles: Stream, step: Value) -> None:
        self.beat, self.row_ends = counter(m, "beat", tiles.row_beats, step)
        self.row, last_row = counter(m, "row", tiles.tile.rows, step & self.row_ends)
        self.tile_ends = self.row_ends & last_row


class Outlet(wiring.Component):
    """Queues the results of a pipeline that cannot stall. Latency and throughput of a `Fifo`.

    A beat claims its place, and leaves its tags, on `claim` as it enters the pipeline. Its data
    follows on `result`, in the same order, no earlier than that.
    """

    def __init__(self, tiles: Stream, depth: int) -> None:
        self.depth = depth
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

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.claims = claims = Fifo(self._tags, self.depth)
        m.submodules.results = results = Fifo(self._data, self.depth)
        wiring.connect(m, wiring.flipped(self.claim), claims.i)
        m.d.comb += [
            results.i.valid.eq(self.result_valid),
            results.i.payload.eq(self.result),
            results.o.ready.eq(self.o.ready),
            claims.o.ready.eq(self.o.ready & results.o.valid),
            self.o.valid.eq(results.o.valid),
            self.o.payload.data.eq(results.o.payload),
            *(self.o.payload[name].eq(claims.o.payload[name]) for name, _ in self._tags),
        ]
        return m
