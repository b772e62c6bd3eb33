"""The unit for `@`."""

from typing import TypeVar

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from cosmotron.ops.cost import SHALLOW_DEPTH, MatmulPlan, factors_of
from cosmotron.ops.operation import Matmul
from cosmotron.ops.pairing import DspBits
from cosmotron.ops.stream import Stream
from cosmotron.rtl.indexing import delayed, smallest, valid_lanes
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.units.banks import exchanged
from cosmotron.rtl.units.base import ResultFifo, Unit
from cosmotron.rtl.units.dots import SUM_BITS, accumulated, describe_dots, dot_products, masked
from cosmotron.rtl.units.matmul_loops import MatmulLoops, pad_rows
from cosmotron.rtl.units.pool import turn_signature
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared

T = TypeVar("T")

_Line = list[Value]
"""The terms that one operand gives to a dot product."""

_Links = tuple[Value, Value]
"""Whether a chunk resumes a sum, and whether another continues it."""


class MatmulUnit(Unit):
    """Multiplies two tiles as matrices, with `group * lanes` products a cycle.

    Each cycle multiplies a chunk of one row of `a` into `lanes` columns of `b`. The chunks of a
    beat are added in order, while the other beats of its band keep the adders busy. Rows, beats
    and chunks without a valid element are skipped, and a result ends with its last valid row.

    A product in a pool has no arithmetic of its own: `turn` leads to a `MultiplierPool`.
    With `slow_ram`, results that wait in a block RAM leave through registers, a cycle later.
    """

    def __init__(
        self,
        operation: Matmul,
        inputs: tuple[Stream, ...],
        output: Stream,
        dsp: DspBits | None,
        slow_ram: bool = False,
    ) -> None:
        if output.lanes != operation.lanes:
            raise ValueError(
                f"The output needs the product's {operation.lanes} lanes, not {output}"
            )
        self.operation = operation
        self.plan = MatmulPlan(operation, inputs, output)
        self.dsp = dsp
        self.has_exit = slow_ram and self.plan.result_depth > SHALLOW_DEPTH
        turn = {"turn": Out(turn_signature(self.plan))} if operation.pool else {}
        super().__init__(operation, inputs, output, **turn)

    @property
    def datasheet(self) -> Datasheet:
        operation, tile = self.operation, self.output.tile
        a, b = f"i0{'.T' * operation.transpose_a}", f"i1{'.T' * operation.transpose_b}"
        work = f"o = {a} @ {b}, on {'a pool of ' * bool(operation.pool)}"
        work += describe_dots(self.plan.dots, self.dsp)
        shape = f"{tile.rows}x{self.plan.contracted}x{tile.cols}_{factors_of(self.inputs)}"
        transposed = "at" * operation.transpose_a + "bt" * operation.transpose_b
        traits = [transposed, f"dot{operation.group}", "pooled" * bool(operation.pool)]
        traits += ["queued"] * self.has_exit
        return self._described("matmul_unit", work, traits, shape)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operation, plan = self.operation, self.plan
        group, lanes = operation.group, operation.lanes
        issue = Signal()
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
        loops = MatmulLoops(m, plan, issue, a.last_line, (a.last_term, b.last_term), b.last_line)
        for operand, port, line in zip((a, b), self.operands, (loops.row, loops.beat), strict=True):
            wiring.connect(m, wiring.flipped(port), operand.buffer.i)
            m.d.comb += [
                operand.buffer.read.eq(1),
                operand.line.eq(line),
                operand.chunk.eq(loops.chunk),
                operand.buffer.release.eq(issue & loops.tile_ends),
            ]

        m.submodules.result_fifo = fifo = shared(ResultFifo, self.output, plan.result_depth)
        self._send(m, fifo.o)
        may_work = a.buffer.valid & b.buffer.valid
        if operation.pool:
            may_work = self._has_turn(m, may_work, issue & loops.tile_ends, fifo)
        can_issue = may_work & ~loops.waits
        finishing = issue & loops.last_chunk
        claim = fifo.claim if operation.pool else _from_afar(m, fifo)
        m.d.comb += [
            issue.eq(can_issue & (claim.ready | ~loops.last_chunk)),
            claim.valid.eq(can_issue & loops.last_chunk),
            claim.payload.last_row.eq(a.last_line),
            claim.payload.last_col.eq(b.last_line),
            claim.payload.last.eq(loops.tile_ends),
            fifo.result_valid.eq(delayed(m, finishing, plan.pipeline, "final", control=True)),
        ]

        last_term = Signal(range(plan.contracted))
        m.d.comb += last_term.eq(smallest(a.last_term, b.last_term))
        padding = delayed(m, ~valid_lanes(m, loops.chunk, group, last_term), 1, "padding")
        padding = Cat(exchanged(m, "padding", list(padding), b.buffer.skew))
        row = exchanged(m, "a", a.terms(0), b.buffer.skew)
        columns = [b.terms(lane) for lane in range(lanes)]
        links = issue & (loops.chunk != 0), issue & ~loops.last_chunk
        multiply = self._in_pool if operation.pool else self._in_place
        sums = multiply(m, row, columns, padding, links)
        m.d.comb += fifo.result.eq(self._as_if_padded(m, sums, loops.chunk))
        return m

    def _send(self, m: Module, results: stream.Interface) -> None:
        if self.has_exit:
            m.submodules.exit = queue = shared(Fifo, results.payload.shape(), 2)
            wiring.connect(m, results, queue.i)
            results = queue.o
        if self.plan.skips_columns:
            pad_rows(m, self.output, results, self.o)
        else:
            wiring.connect(m, results, wiring.flipped(self.o))

    def _in_place(
        self, m: Module, row: _Line, columns: list[_Line], padding: Value, links: _Links
    ) -> Value:
        plan = self.plan
        if plan.fetch_latency > 1:
            row = masked(m, "a", row, padding)
            columns = [masked(m, f"b{n}", column, padding) for n, column in enumerate(columns)]
        sums = dot_products(m, plan.dots, self.dsp, row, columns)
        return Cat(accumulated(m, [plan], sums, *links) if plan.chunks > 1 else sums)

    def _in_pool(
        self, m: Module, row: _Line, columns: list[_Line], padding: Value, links: _Links
    ) -> Value:
        turn = self.turn
        lines = zip((turn.row, *turn.columns), (row, *columns), strict=True)
        m.d.comb += [port.eq(Cat(terms)) for port, terms in lines]
        m.d.comb += turn.padding.eq(padding), Cat(turn.resumes, turn.continues).eq(Cat(links))
        return turn.sums

    def _has_turn(self, m: Module, has_operands: Value, finishes: Value, fifo: ResultFifo) -> Value:
        """Asks for the pool only with room for a whole result, so that no reader can hold it up."""
        beats, turn = self.output.beats, self.turn
        places, fits_tile = _free_places(m, fifo, fifo.claim.valid), Signal(init=1)
        m.d.sync += fits_tile.eq(Mux(finishes, places > beats, fits_tile | (places >= beats)))
        m.d.comb += turn.request.eq(has_operands & fits_tile), turn.finishes.eq(finishes)
        return turn.request & turn.grant

    def _as_if_padded(self, m: Module, sums: Value, chunk: Value) -> Value:
        """The sums as they would be had every chunk after this one added its +0."""
        if not self.plan.unsigns_zeros:
            return sums
        skipped = delayed(m, chunk != self.plan.chunks - 1, self.plan.pipeline, "skipped")
        words = (sums[start : start + SUM_BITS] for start in range(0, len(sums), SUM_BITS))
        return Cat(Cat(x[:-1], x[-1] & (x[:-1].any() | ~skipped)) for x in words)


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


def _free_places(m: Module, fifo: ResultFifo, claims: Value) -> Signal:
    places = Signal(range(fifo.depth + 1), init=fifo.depth)
    with m.If(claims != (fifo.o.valid & fifo.o.ready)):
        m.d.sync += places.eq(Mux(claims, places - 1, places + 1))
    return places


def _from_afar(m: Module, fifo: ResultFifo) -> stream.Interface:
    """The FIFO lies past the multipliers. So its room is counted here, and it is told later."""
    claim = stream.Signature(fifo.claim.payload.shape()).create(path=("claim",))
    claims, has_room = claim.valid & claim.ready, Signal(init=1)
    fills = claims & (_free_places(m, fifo, claims) == 1)
    m.d.sync += has_room.eq(fifo.o.valid & fifo.o.ready | has_room & ~fills)
    m.d.comb += [
        claim.ready.eq(has_room),
        fifo.claim.valid.eq(delayed(m, claims, 1, "claimed", control=True)),
        fifo.claim.payload.eq(delayed(m, claim.payload.as_value(), 1, "tags")),
    ]
    return claim
