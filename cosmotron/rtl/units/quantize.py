"""The unit that turns FP32 tiles into MX blocks."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from cosmotron.formats.format import MX_BLOCK
from cosmotron.ops.cost import block_beats, quantizer_wait, result_depth
from cosmotron.ops.latency import MX_ENCODE_LATENCY
from cosmotron.ops.operation import Elementwise
from cosmotron.ops.stream import Stream, power_of_two
from cosmotron.rtl.arith.mx import BlockScale, Encode
from cosmotron.rtl.indexing import counter, delayed, valid_lanes
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class QuantizeUnit(Unit):
    """Turns FP32 rows into MX blocks of up to 32 valid columns. It takes a beat a cycle.

    A block's beats wait in a queue until its scale is known. Nothing behind the queue can stall,
    since each beat has claimed its place in the result FIFO, so the queue never overflows.
    """

    def __init__(self, operation: Elementwise, operand: Stream, output: Stream) -> None:
        if operand.lanes != output.lanes:
            raise ValueError(f"The operand needs the lanes of the output {output}, not {operand}")
        self.operation = operation
        super().__init__(operation, (operand,), output)

    @property
    def datasheet(self) -> Datasheet:
        work = f"o = i0, with a scale for each {MX_BLOCK} columns of a row; a beat a cycle."
        return self._described("quantize_unit", work)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        [operand] = self.operands
        tiles, given, format = self.output, operand.payload, self.output.tile.format
        wait, stages = quantizer_wait(tiles), self.operation.stages
        encoding = MX_ENCODE_LATENCY + stages
        m.submodules.result_fifo = fifo = shared(ResultFifo, tiles, result_depth(wait + encoding))
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        taken = Signal()
        closes = Signal()
        beat, row_ends = counter(m, "beat", tiles.row_beats, taken)
        within_block = beat[: power_of_two(block_beats(tiles)).bit_length() - 1]
        m.d.comb += [
            operand.ready.eq(fifo.claim.ready),
            fifo.claim.valid.eq(operand.valid),
            *(fifo.claim.p[tag].eq(given[tag]) for tag in ("last_row", "last_col", "last")),
            taken.eq(operand.valid & operand.ready),
            closes.eq(row_ends | within_block.all()),
        ]

        lanes = range(min(tiles.lanes, tiles.tile.cols))
        blocks = [lanes[first : first + MX_BLOCK] for first in lanes[::MX_BLOCK]]
        m.submodules.waiting = waiting = shared(Fifo, 32 * len(lanes) + 1, wait + 2)
        m.submodules.scales = scales = shared(Fifo, 8 * len(blocks), wait + 2)
        issue = Signal()
        m.d.comb += [
            waiting.i.valid.eq(taken),
            waiting.i.payload.eq(Cat(*(given.data[lane] for lane in lanes), closes)),
            issue.eq(waiting.o.valid & scales.o.valid),
            waiting.o.ready.eq(scales.o.valid),
            scales.o.ready.eq(waiting.o.valid & waiting.o.payload[-1]),
            fifo.result_valid.eq(delayed(m, issue, encoding, "issued", control=True)),
        ]

        mask = valid_lanes(m, beat, tiles.lanes, given.last_col)
        finders = []
        for number, block in enumerate(blocks):
            finder = shared(BlockScale, format, min(tiles.lanes, MX_BLOCK))
            m.submodules[f"scale{number}"] = finder
            finders.append(finder)
            m.d.comb += finder.valid.eq(taken), finder.last.eq(closes)
            m.d.comb += finder.mask.eq(mask[block.start : block.stop])
            for lane in block:
                m.submodules[f"lane{lane}"] = encode = shared(Encode, format)
                m.d.comb += [
                    finder.data[lane - block.start].eq(given.data[lane]),
                    encode.operand.eq(waiting.o.payload[32 * lane : 32 * (lane + 1)]),
                    encode.scale.eq(scales.o.payload[8 * number : 8 * (number + 1)]),
                    fifo.result[lane].eq(delayed(m, encode.result, stages, f"word{lane}")),
                ]
        m.d.comb += scales.i.valid.eq(finders[0].result_valid)
        m.d.comb += scales.i.payload.eq(Cat(finder.result for finder in finders))
        return m
