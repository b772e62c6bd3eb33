"""The loops of a matrix product, which take their bounds from the operands' tags."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.utils import exact_log2

from cosmotron.ops.cost import MatmulPlan
from cosmotron.ops.stream import Stream
from cosmotron.rtl.indexing import counter


def _bounded(
    m: Module, name: str, length: int, step: Value, lasts: Sequence[Value]
) -> tuple[Value, Value]:
    """A count up to the least of `lasts` and round again, and whether it is at its end.

    `lasts` change only as it starts again, so all but a bound of 0 is compared a step ahead.
    """
    if length == 1:
        return Const(0, 0), Const(1)
    count, reached = Signal(range(length), name=name), Signal(name=f"{name}_reached")
    following, at_end = Signal.like(count, name=f"next_{name}"), Signal(name=f"{name}_ends")
    m.d.comb += following.eq(count + 1), at_end.eq(reached | Cat(n == 0 for n in lasts).any())
    with m.If(step):
        m.d.sync += [
            count.eq(Mux(at_end, 0, following)),
            reached.eq(~at_end & Cat(following == last for last in lasts).any()),
        ]
    return count, at_end


class MatmulLoops:
    """The counters of a `MatmulPlan`, which move on in each cycle where `step` holds.

    There must be no step while it `waits` for the adder.
    """

    def __init__(
        self,
        m: Module,
        plan: MatmulPlan,
        step: Value,
        last_row: Value,
        last_terms: Sequence[Value],
        last_col: Value,
    ) -> None:
        tiles, rows = plan.output, plan.output.tile.rows
        if plan.skips_columns:
            last_beat = last_col[exact_log2(tiles.lanes) :]
            self.beat, row_ends = _bounded(m, "beat", tiles.row_beats, step, [last_beat])
        else:
            self.beat, row_ends = counter(m, "beat", tiles.row_beats, step)
        band_ends, is_long = Signal(), Signal()
        last_chunks = [last[exact_log2(plan.operation.group) :] for last in last_terms]
        self.chunk, self.last_chunk = _bounded(
            m, "chunk", plan.chunks, step & band_ends, last_chunks
        )
        if plan.chunks == 1 or plan.last_split < 0:
            self.row, in_last_row = _bounded(m, "row", rows, step & row_ends, [last_row])
            m.d.comb += band_ends.eq(row_ends & in_last_row)
        else:
            self.row, band_start = Signal(range(rows), name="row"), Signal(range(rows))
            in_last_row = Signal()
            may_split = is_long & (plan.last_split >= rows - 2 or self.row <= plan.last_split)
            m.d.comb += in_last_row.eq(self.row == last_row)
            m.d.comb += band_ends.eq(row_ends & (in_last_row | may_split))
            following = Mux(in_last_row, 0, self.row + 1)
            with m.If(step & row_ends):
                m.d.sync += self.row.eq(Mux(band_ends & ~self.last_chunk, band_start, following))
            with m.If(step & band_ends & self.last_chunk):
                m.d.sync += band_start.eq(following)
        self.tile_ends = row_ends & self.last_chunk & in_last_row
        self.waits: Value = Const(0)
        if plan.chunks > 1:
            self.waits = self._time_pass(m, plan.adder_loop, step, band_ends, is_long)

    def _time_pass(
        self, m: Module, least: int, step: Value, band_ends: Value, is_long: Signal
    ) -> Value:
        """Drives `is_long` from the `least`th cycle of a pass on. Gives whether the pass waits."""
        elapsed, waits = Signal(range(least - 1)), Signal()
        with m.If(step | waits):
            is_over = Mux(waits, is_long, band_ends & (is_long | self.last_chunk))
            m.d.sync += [
                elapsed.eq(Mux(is_over, 0, elapsed + 1)),
                is_long.eq(~is_over & (is_long | (elapsed == least - 2))),
                waits.eq(~is_over & (waits | band_ends)),
            ]
        return waits


def pad_rows(m: Module, tiles: Stream, valid: stream.Interface, o: stream.Interface) -> None:
    """Passes on the `valid` beats of each row, and then gives the others. No latency."""
    given, sent = valid.payload, o.payload
    pads, tags = Signal(), Cat(given.last_row, given.last_col, given.last)
    held, is_last = Signal(len(tags), name="padding_tags", reset_less=True), Signal()
    beat, row_ends = counter(m, "sent_beat", tiles.row_beats, o.valid & o.ready)
    with m.If(~pads):
        m.d.sync += held.eq(tags)
    with m.If(o.valid & o.ready):
        ends_early = pads | (beat == given.last_col[exact_log2(tiles.lanes) :])
        m.d.sync += pads.eq(ends_early & ~row_ends)
    m.d.comb += [
        o.valid.eq(valid.valid | pads),
        valid.ready.eq(o.ready & ~pads),
        sent.data.eq(given.data),
        Cat(sent.last_row, sent.last_col, is_last).eq(Mux(pads, held, tags)),
        sent.last.eq(is_last & row_ends),
    ]
