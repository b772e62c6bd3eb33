"""The unit for `rowmax` and `rowsum`."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from cosmotron.ops.cost import INTAKE_LATENCY, outlet_depth, reduce_pipeline
from cosmotron.ops.operation import Reduce
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.choice import reducer_for
from cosmotron.rtl.indexing import counter, delayed, valid_lanes
from cosmotron.rtl.units.base import Outlet, Unit
from cosmotron.rtl.verilog.library import shared


class ReduceUnit(Unit):
    """One value from each row's valid columns. `ops.cost.latency`; one beat in a cycle."""

    def __init__(self, operation: Reduce, inputs: tuple[Stream, ...], output: Stream) -> None:
        self.operation = operation
        self.module_name = f"row{operation.name}_unit"
        super().__init__(inputs, output)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, row_beats = self.inputs[0].lanes, self.inputs[0].row_beats
        depth = outlet_depth(reduce_pipeline(self.operation, self.inputs[0]), row_beats)
        m.submodules.outlet = outlet = shared(Outlet, self.output, depth)
        m.submodules.rows = rows = reducer_for(self.operation.name, self.inputs[0])
        taken = Signal()
        beat, row_ends = counter(m, "beat", row_beats, taken)
        given, stages = self.i0.payload, self.operation.stages
        mask = valid_lanes(m, beat, lanes, given.last_col)
        elements = delayed(m, given.data.as_value(), INTAKE_LATENCY, "elements")
        m.d.comb += [
            self.i0.ready.eq(outlet.claim.ready | ~row_ends),
            taken.eq(self.i0.valid & self.i0.ready),
            outlet.claim.valid.eq(self.i0.valid & row_ends),
            outlet.claim.payload.last_row.eq(given.last_row),
            outlet.claim.payload.last.eq(given.last),
            rows.valid.eq(delayed(m, taken, INTAKE_LATENCY, "taken", control=True)),
            rows.last.eq(delayed(m, row_ends, INTAKE_LATENCY, "row_ends")),
            rows.mask.eq(delayed(m, mask, INTAKE_LATENCY, "mask")),
            Cat(rows.data).eq(elements),
            outlet.result_valid.eq(delayed(m, rows.result_valid, stages, "reduced", control=True)),
            outlet.result.eq(delayed(m, rows.result, stages, "result")),
        ]
        wiring.connect(m, outlet.o, wiring.flipped(self.o))
        return m
