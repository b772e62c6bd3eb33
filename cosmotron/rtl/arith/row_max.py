"""The maximum of each row of a stream of beats."""

from amaranth import C, Mux, Signal

from cosmotron.formats.format import FP32
from cosmotron.ops.latency import reduce_latency
from cosmotron.rtl.arith.floats import Fields, or_nan
from cosmotron.rtl.arith.fused import largest
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.rows import RowReducer, running
from cosmotron.rtl.arith.selection import from_rank, rank

_MINUS_INFINITY = C(1 << 31 | FP32.infinity_code, 32)


class RowMax(RowReducer):
    """The largest element of each row, `latency` cycles after its last beat. One beat a cycle.

    Elements whose `mask` bit is clear count as minus infinity.
    """

    def __init__(self, lanes: int) -> None:
        super().__init__(
            f"row_max{lanes}",
            f"The FP32 maximum of each row, which comes in beats of {lanes}.",
            reduce_latency("max", lanes, 1),
            lanes,
        )

    def reduce(self, pipe: Pipeline) -> None:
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
