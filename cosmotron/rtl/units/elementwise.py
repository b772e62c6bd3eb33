"""The unit for operators that apply by element."""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory

from cosmotron.formats.packing import to_bits
from cosmotron.ops.cost import INTAKE_LATENCY, elementwise_pipeline, result_depth
from cosmotron.ops.operation import Elementwise
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.choice import converter_for, lane_for
from cosmotron.rtl.beats import beat_layout
from cosmotron.rtl.indexing import counter, delayed, smallest
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class ElementwiseUnit(Unit):
    """Applies an operator to each element, with broadcasting. It gives a beat a cycle.

    An operand has the output's lanes, or one column. One with a single row is taken during the
    output's first row, and replayed for the others. The result ends with the first operand that
    does, and the further rows of the others are dropped.
    """

    def __init__(self, operation: Elementwise, inputs: tuple[Stream, ...], output: Stream) -> None:
        for tiles in inputs:
            if tiles.tile.cols > 1 and tiles.lanes != output.lanes:
                raise ValueError(f"An operand needs the lanes of the output {output}, not {tiles}")
        self.operation = operation
        super().__init__(operation, inputs, output)

    @property
    def datasheet(self) -> Datasheet:
        name, immediates = self.operation.name, self.operation.immediates
        ports = (f"i{port}" for port in range(len(self.inputs)))
        arguments = [next(ports) if value is None else f"{value:.9g}" for value in immediates]
        work = f"o = {name}({', '.join(arguments)}) for each element; a beat a cycle."
        spelled = "_".join(arguments).replace("-", "m").replace("+", "").replace(".", "p")
        has_constants = len(arguments) > len(self.inputs)
        return self._described(f"{name}_unit", work, [spelled if has_constants else ""])

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tile = self.output.tile
        pipeline = elementwise_pipeline(self.operation, self.inputs, self.output)
        depth = result_depth(pipeline)
        m.submodules.result_fifo = fifo = shared(ResultFifo, self.output, depth, INTAKE_LATENCY)
        issue = Signal()
        m.d.comb += issue.eq(fifo.claim.valid & fifo.claim.ready)
        beat, row_ends = counter(m, "beat", self.output.row_beats, issue)
        pairs = list(zip(self.inputs, self.operands, strict=True))
        ends = [port.payload.last for tiles, port in pairs if tiles.tile.rows > 1]
        last_row = Cat(ends).any() if ends else counter(m, "row", tile.rows, issue & row_ends)[1]
        tile_ends = row_ends & last_row

        first_row = Signal(init=1)
        with m.If(issue & row_ends):
            m.d.sync += first_row.eq(last_row)

        beats, present = [], []
        for index, (tiles, port) in enumerate(pairs):
            replays = tiles.tile.rows < tile.rows
            fresh = first_row if replays else Const(1)
            used_up = row_ends if tiles.tile.cols == 1 else Const(1)
            drops: Value = Const(0)
            if tiles.tile.rows > 1 and len(ends) > 1:
                drops = Signal(name=f"drops{index}")
                with m.If(Mux(drops, port.valid, issue & tile_ends)):
                    m.d.sync += drops.eq(~port.payload.last)
            m.d.comb += port.ready.eq(issue & fresh & used_up | drops)
            present.append(port.valid & ~drops | ~fresh)
            beats.append(self._intake(m, index, fresh if replays else None, beat))

        rows = [b.last_row for b, s in zip(beats, self.inputs, strict=True) if s.tile.rows > 1]
        cols = [b.last_col for b, s in zip(beats, self.inputs, strict=True) if s.tile.cols > 1]
        m.d.comb += [
            fifo.claim.valid.eq(Cat(present).all()),
            fifo.claim.payload.last_row.eq(smallest(*rows) if rows else tile.rows - 1),
            fifo.claim.payload.last_col.eq(smallest(*cols) if cols else tile.cols - 1),
            fifo.claim.payload.last.eq(delayed(m, tile_ends, INTAKE_LATENCY, "ends")),
            fifo.result_valid.eq(delayed(m, issue, pipeline, "issued", control=True)),
        ]

        # Lanes past the tile's edge need no arithmetic, and lanes with equal operands share it.
        distinct = min(self.output.lanes, max(tiles.tile.cols for tiles in self.inputs))
        results = [
            self._lane(m, lane, [beat.data[min(lane, len(beat.data) - 1)] for beat in beats])
            for lane in range(distinct)
        ]
        staged = delayed(m, Cat(results), self.operation.stages, "results")
        m.d.comb += fifo.result.eq(staged.replicate(self.output.lanes if distinct == 1 else 1))
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        return m

    def _intake(self, m: Module, index: int, fresh: Value | None, beat: Value) -> data.View:
        """The register for an operand. One with a single row is replayed while not `fresh`."""
        tiles, incoming = self.inputs[index], self.operands[index].payload.as_value()
        taken = Signal(beat_layout(tiles), name=f"operand{index}", reset_less=True)
        if fresh is None:
            m.d.sync += taken.eq(incoming)
        elif tiles.row_beats == 1:
            with m.If(fresh):
                m.d.sync += taken.eq(incoming)
        else:
            row = Memory(shape=len(incoming), depth=tiles.row_beats, init=[])
            m.submodules[f"held{index}"] = row
            write, read = row.write_port(), row.read_port(domain="comb")
            m.d.comb += write.addr.eq(beat), write.data.eq(incoming), write.en.eq(fresh)
            m.d.comb += read.addr.eq(beat)
            m.d.sync += taken.eq(Mux(fresh, incoming, read.data))
        return taken

    def _lane(self, m: Module, lane: int, elements: list[Value]) -> Value:
        source, target = self.inputs[0].tile.format, self.output.tile.format
        if self.operation.name == "convert":
            if source == target:
                return elements[0]
            m.submodules[f"lane{lane}"] = convert = converter_for(source, target)
            m.d.comb += convert.operand.eq(elements[0])
            return convert.result
        m.submodules[f"lane{lane}"] = arithmetic = lane_for(self.operation.name, target)
        remaining = iter(elements)
        for place, immediate in enumerate(self.operation.immediates):
            value = (
                next(remaining) if immediate is None else int(to_bits(np.array(immediate), target))
            )
            m.d.comb += arithmetic.operands[place].eq(value)
        return arithmetic.result
