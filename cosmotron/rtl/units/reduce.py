"""The unit for `rowmax` and `rowsum`."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from cosmotron.ops.cost import INTAKE_LATENCY, reduce_pipeline, result_depth
from cosmotron.ops.operation import Reduce
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.choice import reducer_for
from cosmotron.rtl.beats import tile_shape
from cosmotron.rtl.indexing import counter, delayed, valid_lanes
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class ReduceUnit(Unit):
    """The maximum or the sum of each row's valid columns. It takes a beat a cycle."""

    def __init__(self, operation: Reduce, inputs: tuple[Stream, ...], output: Stream) -> None:
        self.operation = operation
        super().__init__(operation, inputs, output)

    @property
    def datasheet(self) -> Datasheet:
        name = self.operation.name
        work = f"o = the {name} of each row of i0, over its valid columns; a beat in a cycle."
        return self._described(f"row{name}_unit", work, shape=tile_shape(self.inputs[0].tile))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, row_beats = self.inputs[0].lanes, self.inputs[0].row_beats
        depth = result_depth(reduce_pipeline(self.operation, self.inputs[0]), row_beats)
        m.submodules.result_fifo = fifo = shared(ResultFifo, self.output, depth)
        m.submodules.rows = rows = reducer_for(self.operation.name, self.inputs[0])
        [operand] = self.operands
        taken = Signal()
        beat, row_ends = counter(m, "beat", row_beats, taken)
        given, stages = operand.payload, self.operation.stages
        mask = valid_lanes(m, beat, lanes, given.last_col)
        elements = delayed(m, given.data.as_value(), INTAKE_LATENCY, "elements")
        m.d.comb += [
            operand.ready.eq(fifo.claim.ready | ~row_ends),
            taken.eq(operand.valid & operand.ready),
            fifo.claim.valid.eq(operand.valid & row_ends),
            fifo.claim.payload.last_row.eq(given.last_row),
            fifo.claim.payload.last.eq(given.last),
            rows.valid.eq(delayed(m, taken, INTAKE_LATENCY, "taken", control=True)),
            rows.last.eq(delayed(m, row_ends, INTAKE_LATENCY, "row_ends")),
            rows.mask.eq(delayed(m, mask, INTAKE_LATENCY, "mask")),
            Cat(rows.data).eq(elements),
            fifo.result_valid.eq(delayed(m, rows.result_valid, stages, "reduced", control=True)),
            fifo.result.eq(delayed(m, rows.result, stages, "result")),
        ]
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        return m
