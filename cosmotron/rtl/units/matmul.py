"""The unit for `@`."""

from typing import TypeVar

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from cosmotron.formats.packing import to_bits
from cosmotron.ops.cost import MatmulPlan, factors_of, is_paired
from cosmotron.ops.operation import Matmul
from cosmotron.ops.pairing import DspBits
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.choice import dot_for, lane_for
from cosmotron.rtl.arith.paired import paired_dots
from cosmotron.rtl.indexing import counter, delayed, smallest, valid_lanes
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.banks import exchanged
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.verilog.datasheet import Datasheet, counted
from cosmotron.rtl.verilog.library import shared

T = TypeVar("T")


class _Loops:
    """The counters of a `MatmulPlan`, which move on in each cycle where `step` holds."""

    def __init__(self, m: Module, plan: MatmulPlan, step: Value) -> None:
        rows = plan.output.tile.rows
        self.beat, row_ends = counter(m, "beat", plan.output.row_beats, step)
        self.band_ends = Signal()
        self.chunk, self.last_chunk = counter(m, "chunk", plan.chunks, step & self.band_ends)
        if plan.chunks == 1 or plan.bands == 1:
            self.row, last_row = counter(m, "row", rows, step & row_ends)
            m.d.comb += self.band_ends.eq(row_ends & last_row)
        else:
            self.row, band_start = Signal(range(rows), name="row"), Signal(range(rows))
            band_last = Signal(range(rows), init=plan.band_rows - 1)
            last_row = self.row == rows - 1
            m.d.comb += self.band_ends.eq(row_ends & (self.row == band_last))
            with m.If(step & self.band_ends & ~self.last_chunk):
                m.d.sync += self.row.eq(band_start)
            with m.Elif(step & self.band_ends & last_row):
                m.d.sync += self.row.eq(0), band_start.eq(0), band_last.eq(band_last.init)
            with m.Elif(step & row_ends):
                m.d.sync += self.row.eq(self.row + 1)
                with m.If(self.band_ends):
                    final = band_start == (plan.bands - 2) * plan.band_rows
                    m.d.sync += [
                        band_start.eq(self.row + 1),
                        band_last.eq(Mux(final, rows - 1, band_last + plan.band_rows)),
                    ]
        self.tile_ends = self.band_ends & self.last_chunk & last_row


class MatmulUnit(Unit):
    """Multiplies two tiles as matrices, with `group * lanes` products a cycle.

    Each cycle multiplies a chunk of one row of `a` into `lanes` columns of `b`. The chunks of a
    beat are added in order, while the other beats of its band keep the adders busy.
    """

    def __init__(
        self, operation: Matmul, inputs: tuple[Stream, ...], output: Stream, dsp: DspBits | None
    ) -> None:
        if output.lanes != operation.lanes:
            raise ValueError(
                f"The output needs the product's {operation.lanes} lanes, not {output}"
            )
        self.operation = operation
        self.plan = MatmulPlan(operation, inputs, output)
        self.shared_dsp = dsp if is_paired(operation, inputs, dsp) else None
        super().__init__(operation, inputs, output)

    @property
    def datasheet(self) -> Datasheet:
        operation, tile = self.operation, self.output.tile
        a, b = f"i0{'.T' * operation.transpose_a}", f"i1{'.T' * operation.transpose_b}"
        work = (
            f"o = {a} @ {b}, on {counted(operation.lanes, 'dot product')} of "
            f"{counted(operation.group, 'multiplier')}."
            f"{' Every two columns share their DSPs.' * bool(self.shared_dsp)}"
        )
        shape = f"{tile.rows}x{self.plan.contracted}x{tile.cols}_{factors_of(self.inputs)}"
        transposed = "at" * operation.transpose_a + "bt" * operation.transpose_b
        traits = [transposed, f"dot{operation.group}"]
        return self._described("matmul_unit", work, traits, shape)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operation, plan = self.operation, self.plan
        group, lanes = operation.group, operation.lanes
        issue = Signal()
        loops = _Loops(m, plan, issue)
        a = _Operand(m, "a", self.inputs[0], 1, group, by_rows=not operation.transpose_a)
        b = _Operand(
            m,
            "b",
            self.inputs[1],
            lanes,
            group,
            by_rows=operation.transpose_b,
            skewed=plan.skew > 1,
        )
        for operand, port, line in zip((a, b), self.operands, (loops.row, loops.beat), strict=True):
            wiring.connect(m, wiring.flipped(port), operand.buffer.i)
            m.d.comb += [
                operand.buffer.read.eq(1),
                operand.line.eq(line),
                operand.chunk.eq(loops.chunk),
                operand.buffer.release.eq(issue & loops.tile_ends),
            ]

        m.submodules.result_fifo = fifo = shared(ResultFifo, self.output, plan.result_depth)
        wiring.connect(m, fifo.o, wiring.flipped(self.o))
        can_issue = a.buffer.valid & b.buffer.valid & self._adder_ready(m, issue, loops)
        finishing = issue & loops.last_chunk
        m.d.comb += [
            issue.eq(can_issue & (fifo.claim.ready | ~loops.last_chunk)),
            fifo.claim.valid.eq(can_issue & loops.last_chunk),
            fifo.claim.payload.last_row.eq(a.last_line),
            fifo.claim.payload.last_col.eq(b.last_line),
            fifo.claim.payload.last.eq(loops.tile_ends),
            fifo.result_valid.eq(delayed(m, finishing, plan.pipeline, "final", control=True)),
        ]

        last_term = Signal(range(plan.contracted))
        m.d.comb += last_term.eq(smallest(a.last_term, b.last_term))
        padding = delayed(m, ~valid_lanes(m, loops.chunk, group, last_term), 1, "padding")
        padding = Cat(exchanged(m, "padding", list(padding), b.buffer.skew))
        row = self._masked(m, "a", exchanged(m, "a", a.terms(0), b.buffer.skew), padding)
        columns = [self._masked(m, f"b{lane}", b.terms(lane), padding) for lane in range(lanes)]
        sums = self._dots(m, row, columns)
        if plan.chunks > 1:
            sums = self._accumulate(m, sums, issue, loops)
        m.d.comb += fifo.result.eq(Cat(sums))
        return m

    def _dots(self, m: Module, row: list[Value], columns: list[list[Value]]) -> list[Value]:
        factors, stages = factors_of(self.inputs), self.operation.stages
        if self.shared_dsp:
            sums = paired_dots(m, factors, self.shared_dsp, row, columns)
        else:
            sums, stages = [], stages + self.plan.correction
            for lane, column in enumerate(columns):
                m.submodules[f"dot{lane}"] = dot = dot_for(factors, len(row))
                for term in range(len(row)):
                    m.d.comb += dot.a[term].eq(row[term]), dot.b[term].eq(column[term])
                sums.append(dot.result)
        return [delayed(m, total, stages, f"sum{lane}") for lane, total in enumerate(sums)]

    def _adder_ready(self, m: Module, issue: Value, loops: _Loops) -> Value:
        if not self.plan.idle:
            return Const(1)
        wait = Signal(range(self.plan.idle + 1))
        with m.If(issue & loops.band_ends & ~loops.last_chunk):
            m.d.sync += wait.eq(self.plan.idle)
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        return wait == 0

    def _masked(self, m: Module, name: str, terms: list[Value], padding: Value) -> list[Value]:
        """Zeros for padding. They come from a register's synchronous clear, which costs no LUT."""
        if self.plan.fetch_latency == 1:
            return terms
        masked = []
        for index, term in enumerate(terms):
            register = Signal(len(term), name=f"{name}_term{index}", reset_less=True)
            m.d.sync += register.eq(Mux(padding[index], 0, term))
            masked.append(register)
        return masked

    def _accumulate(self, m: Module, sums: list[Value], issue: Value, loops: _Loops) -> list[Value]:
        """Adds each chunk's sums to those before."""
        plan, width = self.plan, 32 * len(sums)
        m.submodules.partials = partials = shared(Fifo, width, plan.longest_band)
        resumes, continues = issue & (loops.chunk != 0), issue & ~loops.last_chunk
        earlier = Signal(width, reset_less=True)
        format = self.output.tile.format
        # Only a negative zero changes nothing when added, not even the sign of a zero.
        nothing = Const(int(to_bits(-0.0, format)), 32).replicate(len(sums))
        m.d.sync += earlier.eq(Mux(partials.o.ready, partials.o.payload, nothing))
        totals = []
        for lane, chunk_sum in enumerate(sums):
            m.submodules[f"adder{lane}"] = adder = lane_for("add", format)
            m.d.comb += adder.operands[0].eq(earlier.word_select(lane, 32))
            m.d.comb += adder.operands[1].eq(chunk_sum)
            totals.append(delayed(m, adder.result, plan.operation.adder_stages, f"total{lane}"))
        m.d.comb += [
            partials.o.ready.eq(delayed(m, resumes, plan.products - 1, "resumes", control=True)),
            partials.i.valid.eq(delayed(m, continues, plan.pipeline, "continues", control=True)),
            partials.i.payload.eq(Cat(totals)),
        ]
        return totals


class _Operand:
    """A buffer seen as lines along the contracted axis: its rows if `by_rows`, else its columns."""

    def __init__(
        self,
        m: Module,
        name: str,
        tiles: Stream,
        lines: int,
        group: int,
        *,
        by_rows: bool,
        skewed: bool = False,
    ) -> None:
        def oriented(first: T, second: T) -> tuple[T, T]:
            return (first, second) if by_rows else (second, first)

        self._format = tiles.tile.format
        blocks = ("rows" if by_rows else "cols") if self._format.is_scaled else None
        self.buffer = shared(TileBuffer, tiles, *oriented(lines, group), blocks, skewed=skewed)
        m.submodules[name] = self.buffer
        self.line, self.chunk = oriented(self.buffer.row, self.buffer.col)
        self.last_line, self.last_term = oriented(self.buffer.last_row, self.buffer.last_col)
        # Sliced once: each slice of a row takes Amaranth time in proportion to the whole row.
        rows = [list(row) for row in self.buffer.window]
        self._lines = rows if by_rows else list(zip(*rows, strict=True))

    def terms(self, line: int) -> list[Value]:
        first, *rest = self._lines[line]
        # Only the first term of a group brings its scale.
        return [first, *(term[: self._format.stored_bits] for term in rest)]
