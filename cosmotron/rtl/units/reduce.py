"""The unit for `rowmax` and `rowsum`."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring

from cosmotron.ops.cost import outlet_depth
from cosmotron.ops.latency import reduce_latency
from cosmotron.ops.operation import Reduce
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.choice import reducer_for
from cosmotron.rtl.indexing import counter, valid_lanes
from cosmotron.rtl.library import shared
from cosmotron.rtl.units.base import Outlet, Unit


class ReduceUnit(Unit):
    """One value from each row's valid columns. `ops.cost.latency`; one beat in a cycle."""

    def __init__(self, operation: Reduce, inputs: tuple[Stream, ...], output: Stream) -> None:
        self.operation = operation
        self.module_name = f"row{operation.name}_unit"
        super().__init__(inputs, output)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, row_beats = self.inputs[0].lanes, self.inputs[0].row_beats
        depth = outlet_depth(reduce_latency(self.operation.name, lanes, row_beats), row_beats)
        m.submodules.outlet = outlet = shared(Outlet, self.output, depth)
        m.submodules.rows = rows = reducer_for(self.operation.name, self.inputs[0])
        taken = Signal()
        beat, row_ends = counter(m, "beat", row_beats, taken)
        given = self.i0.payload
        m.d.comb += [
            self.i0.ready.eq(outlet.claim.ready | ~row_ends),
            taken.eq(self.i0.valid & self.i0.ready),
            outlet.claim.valid.eq(self.i0.valid & row_ends),
            outlet.claim.payload.last_row.eq(given.last_row),
            outlet.claim.payload.last.eq(given.last),
            rows.valid.eq(taken),
            rows.last.eq(row_ends),
            rows.mask.eq(valid_lanes(m, beat, lanes, given.last_col)),
            *(rows.data[lane].eq(given.data[lane]) for lane in range(lanes)),
            outlet.result_valid.eq(rows.result_valid),
            outlet.result.eq(rows.result),
        ]
        wiring.connect(m, outlet.o, wiring.flipped(self.o))
        return m
