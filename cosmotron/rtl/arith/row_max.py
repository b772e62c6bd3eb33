"""The maximum of each row of a stream of beats."""

from amaranth import C, Module, Mux, Signal
from amaranth.lib import wiring

from cosmotron.formats.format import FP32
from cosmotron.ops.latency import reduce_latency
from cosmotron.rtl.arith.floats import Fields, or_nan
from cosmotron.rtl.arith.fused import largest
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.rows import finish_rows, row_members, running, start_rows
from cosmotron.rtl.arith.selection import from_rank, rank
from cosmotron.rtl.verilog.datasheet import pipelined

_MINUS_INFINITY = C(1 << 31 | FP32.infinity_code, 32)


class RowMax(wiring.Component):
    """The largest element of each row, `latency` cycles after its last beat. One beat a cycle.

    Elements whose `mask` bit is clear count as minus infinity.
    """

    def __init__(self, lanes: int) -> None:
        self.latency = reduce_latency("max", lanes, 1)
        self.datasheet = pipelined(
            f"row_max{lanes}",
            f"The FP32 maximum of each row, which comes in beats of {lanes}.",
            self.latency,
        )
        super().__init__(row_members(lanes))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipe = Pipeline(m)
        start_rows(pipe, self)

        # The canonical NaN ranks above infinity, so it wins every comparison.
        ranks = {}
        for i, bits in enumerate(self.data):
            kept = Mux(self.mask[i], or_nan(Fields(bits).nan, bits), _MINUS_INFINITY)
            ranks[f"rank{i}"] = rank(Fields(pipe.wire(f"kept{i}", kept)))
        pipe.advance(**ranks)
        largest(pipe, "top", [pipe[name] for name in ranks], ways=2)

        top = Signal(32, reset_less=True)
        running(pipe, top=(top, Mux(top < pipe["top"], pipe["top"], top)))
        pipe.advance(result=from_rank(pipe["top"]))
        finish_rows(pipe, self)
        return m
