"""The unit for operators that apply by element."""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Out

from cosmotron.formats.packing import to_bits
from cosmotron.ops.cost import INTAKE_LATENCY, elementwise_pipeline, result_depth
from cosmotron.ops.operation import Elementwise
from cosmotron.ops.stream import Stream, distinct_lanes
from cosmotron.rtl.arith.choice import converter_for, lane_for
from cosmotron.rtl.beats import beat_layout
from cosmotron.rtl.indexing import counter, delayed, smallest
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.units.lane_pool import lanes_signature
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class ElementwiseUnit(Unit):
    """Applies an operator to each element, with broadcasting. It gives a beat a cycle.

    An operand has the output's lanes, or one column. One with a single row is taken during the
    output's first row, and replayed for the others. The result ends with the first operand that
    does, and the further rows of the others are dropped.

    One that is `pooled` has no arithmetic of its own: `turn` leads to a `LanePool`.
    """

    def __init__(
        self,
        operation: Elementwise,
        inputs: tuple[Stream, ...],
        output: Stream,
        pooled: bool = False,
    ) -> None:
        for tiles in inputs:
            if tiles.tile.cols > 1 and tiles.lanes != output.lanes:
                raise ValueError(f"An operand needs the lanes of the output {output}, not {tiles}")
        self.operation, self.pooled = operation, pooled
        self.lanes = distinct_lanes(inputs, output)
        turn = {"turn": Out(lanes_signature(operation.name, self.lanes))} if pooled else {}
        super().__init__(operation, inputs, output, **turn)

    @property
    def datasheet(self) -> Datasheet:
        name, immediates = self.operation.name, self.operation.immediates
        ports = (f"i{port}" for port in range(len(self.inputs)))
        arguments = [next(ports) if value is None else f"{value:.9g}" for value in immediates]
        work = f"o = {name}({', '.join(arguments)}) for each element; a beat a cycle."
        spelled = "_".join(arguments).replace("-", "m").replace("+", "").replace(".", "p")
        has_constants = len(arguments) > len(self.inputs)
        traits = [spelled if has_constants else "", "pooled" * self.pooled]
        return self._described(
            f"{name}_unit", work + " Its lanes are in a pool." * self.pooled, traits
        )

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

        beats, incoming, present = [], [], []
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
            taken, upcoming = self._intake(m, index, fresh if replays else None, beat)
            beats.append(taken)
            incoming.append(upcoming)
        may_issue = Cat(present).all()
        if self.pooled:
            m.d.comb += self.turn.request.eq(may_issue & fifo.claim.ready)
            may_issue &= self.turn.grant

        rows = [b.last_row for b, s in zip(beats, self.inputs, strict=True) if s.tile.rows > 1]
        cols = [b.last_col for b, s in zip(beats, self.inputs, strict=True) if s.tile.cols > 1]
        m.d.comb += [
            fifo.claim.valid.eq(may_issue),
            fifo.claim.payload.last_row.eq(smallest(*rows) if rows else tile.rows - 1),
            fifo.claim.payload.last_col.eq(smallest(*cols) if cols else tile.cols - 1),
            fifo.claim.payload.last.eq(delayed(m, tile_ends, INTAKE_LATENCY, "ends")),
            fifo.result_valid.eq(delayed(m, issue, pipeline, "issued", control=True)),
        ]

        if self.pooled:
            results = self.turn.results
            for lane, operands in enumerate(self.turn.operands):
                m.d.comb += operands.eq(Cat(self._operands(incoming, lane)))
        else:
            results = Cat(self._lane(m, n, self._operands(beats, n)) for n in range(self.lanes))
        staged = delayed(m, results, self.operation.stages, "results")
        m.d.comb += fifo.result.eq(staged.replicate(self.output.lanes if self.lanes == 1 else 1))
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        return m

    def _intake(
        self, m: Module, index: int, fresh: Value | None, beat: Value
    ) -> tuple[data.View, data.View]:
        """The register for an operand, and its input. One row is replayed while not `fresh`."""
        tiles, incoming = self.inputs[index], self.operands[index].payload.as_value()
        taken = Signal(beat_layout(tiles), name=f"operand{index}", reset_less=True)
        if fresh is not None and tiles.row_beats == 1:
            incoming = Mux(fresh, incoming, taken.as_value())
        elif fresh is not None:
            row = Memory(shape=len(incoming), depth=tiles.row_beats, init=[])
            m.submodules[f"held{index}"] = row
            write, read = row.write_port(), row.read_port(domain="comb")
            m.d.comb += write.addr.eq(beat), write.data.eq(incoming), write.en.eq(fresh)
            m.d.comb += read.addr.eq(beat)
            incoming = Mux(fresh, incoming, read.data)
        upcoming = Signal(beat_layout(tiles), name=f"next_operand{index}")
        m.d.comb += upcoming.eq(incoming)
        m.d.sync += taken.eq(upcoming)
        return taken, upcoming

    def _operands(self, beats: list[data.View], lane: int) -> list[Value]:
        """Those of one lane, with the constants in their places."""
        elements = iter(beat.data[min(lane, len(beat.data) - 1)] for beat in beats)
        format = self.output.tile.format
        return [
            next(elements) if value is None else Const(int(to_bits(np.array(value), format)), 32)
            for value in self.operation.immediates
        ]

    def _lane(self, m: Module, lane: int, operands: list[Value]) -> Value:
        source, target = self.inputs[0].tile.format, self.output.tile.format
        if self.operation.name == "convert":
            if source == target:
                return operands[0]
            m.submodules[f"lane{lane}"] = convert = converter_for(source, target)
            m.d.comb += convert.operand.eq(operands[0])
            return convert.result
        m.submodules[f"lane{lane}"] = arithmetic = lane_for(self.operation.name, target)
        m.d.comb += [
            port.eq(value) for port, value in zip(arithmetic.operands, operands, strict=True)
        ]
        return arithmetic.result
