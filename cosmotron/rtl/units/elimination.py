"""The units for `trsm` and `potrf`, which eliminate one pivot after another.

For pivot `k`, each visits the elements `(i, j)` that are not yet final, one a cycle. Those in
line with the pivot are divided by it, and the others lose a product of two factors. Every element
is visited, but an invalid one only ever feeds other invalid ones.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory

from cosmotron.ops.cost import FETCH_LATENCY, EliminationPlan
from cosmotron.ops.operation import Potrf, Solve, Trsm
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.indexing import delayed, flat_index, smallest
from cosmotron.rtl.queues import Repack
from cosmotron.rtl.units.base import BeatCounter, ResultFifo, Unit
from cosmotron.rtl.units.tile_buffer import TileBuffer
from cosmotron.rtl.units.transpose import TransposeUnit
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


class _Elimination(Unit):
    """The sequencing and the update pipeline of an `EliminationPlan`."""

    def __init__(self, operation: Solve, inputs: tuple[Stream, ...], output: Stream) -> None:
        super().__init__(operation, inputs, output)
        self.plan = EliminationPlan(operation, output)
        self._rows, self._cols = output.tile.rows, output.tile.cols
        self._elements = Stream(output.tile, 1)
        self._k = Signal(range(self._rows), name="k")
        self._i = Signal(range(self._rows), name="i")
        self._j = Signal(range(self._cols), name="j")
        self._issue = Signal(name="issue")
        self._tile_ends = Signal(name="tile_ends")

    def _buffer(self, m: Module, port: int, col: Value) -> TileBuffer:
        buffer = shared(TileBuffer, self.inputs[port], 1, 1)
        m.submodules[f"operand{port}"] = buffer
        wiring.connect(m, wiring.flipped(self.operands[port]), buffer.i)
        m.d.comb += [
            buffer.read.eq(1),
            buffer.row.eq(self._i),
            buffer.col.eq(col),
            buffer.release.eq(self._issue & self._tile_ends),
        ]
        return buffer

    def _pace(self, m: Module, loaded: Value, final: Value, loop: Value, ends: Value) -> ResultFifo:
        """Issues a phase, which `ends`, no sooner than `loop` cycles after the one before began.

        An element that becomes `final` needs a place in the result FIFO. Cycles spent waiting for
        one do not count, so that the later elements of a phase keep their distance too.
        """
        m.submodules.result_fifo = fifo = shared(ResultFifo, self._elements, self.plan.result_depth)
        wait = Signal(len(loop))
        begins = Signal(init=1)
        due = loaded & ~(begins & (wait != 0))
        m.d.comb += [
            self._issue.eq(due & (fifo.claim.ready | ~final)),
            fifo.claim.valid.eq(due & final),
            fifo.claim.payload.last.eq(self._tile_ends),
        ]
        with m.If(self._issue):
            m.d.sync += begins.eq(ends)
        with m.If(self._issue & self._tile_ends):
            m.d.sync += wait.eq(0)
        with m.Elif(self._issue & begins):
            m.d.sync += wait.eq(loop - 1)
        with m.Elif((self._issue | begins) & (wait != 0)):
            m.d.sync += wait.eq(wait - 1)
        return fifo

    def _finish(self, m: Module, name: str, when: Value, *operands: Value) -> tuple[Value, Value]:
        """Whether an element issued while `when` held now leaves that pipeline, and as what."""
        cycles = FETCH_LATENCY + self.plan.lane(name)
        leaves = delayed(m, self._issue & when, cycles, name, control=True)
        return leaves, self._lane(m, name, *operands)

    def _lane(self, m: Module, name: str, *operands: Value) -> Value:
        m.submodules[name] = lane = shared(Lane, name)
        m.d.comb += [lane.operands[place].eq(operand) for place, operand in enumerate(operands)]
        return delayed(m, lane.result, self.plan.operation.stages, f"{name}_result")

    def _current(self, m: Module, buffer: TileBuffer, when: Value, factors: list[Value]) -> Value:
        """Element `(i, j)` as it stands. While `when` holds, it loses the product of `factors`."""
        element = Signal(32, reset_less=True)
        if self._rows == 1:
            m.d.sync += element.eq(buffer.window)
            return element
        # The first row is final before any update, so it needs no room.
        depth = (self._rows - 1) * self._cols
        m.submodules.updated = updated = Memory(shape=32, depth=depth, init=[])
        write, read = updated.write_port(), updated.read_port()
        untouched = delayed(m, self._k == 0, 1, "untouched")
        m.d.sync += element.eq(Mux(untouched, buffer.window, read.data))
        minuend = delayed(m, element, self.plan.lane("mul"), "minuend")
        difference = self._lane(m, "sub", minuend, self._lane(m, "mul", *factors))
        cycles = self.plan.update_loop - 1
        m.d.comb += [
            read.addr.eq(flat_index(self._i - 1, self._j, self._cols)),
            write.addr.eq(delayed(m, read.addr, cycles, "address")),
            write.en.eq(delayed(m, self._issue & when, cycles, "updates", control=True)),
            write.data.eq(difference),
        ]
        return element

    def _solved(
        self, m: Module, fifo: ResultFifo, written_at: Value, *read_at: Value
    ) -> list[Value]:
        """Keeps the current pivot's line of final elements, and fetches some of them."""
        m.submodules.solved = solved = Memory(shape=32, depth=self._cols, init=[])
        write = solved.write_port()
        m.d.comb += [
            write.addr.eq(written_at),
            write.data.eq(fifo.result),
            write.en.eq(fifo.result_valid),
        ]
        fetched = []
        for index, address in enumerate(read_at):
            read = solved.read_port()
            m.d.comb += read.addr.eq(address)
            fetched.append(delayed(m, read.data, 1, f"factor{index}"))
        return fetched


class TrsmUnit(_Elimination):
    """Solves `l x = b` for a lower triangular `l`, with at most a quotient or product a cycle."""

    def __init__(self, operation: Trsm, inputs: tuple[Stream, ...], output: Stream) -> None:
        super().__init__(operation, inputs, output)

    @property
    def datasheet(self) -> Datasheet:
        return self._described("trsm_unit", "o solves i0 @ o = i1, from the lower triangle of i0.")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, k, i, j = self.plan, self._k, self._i, self._j
        lower, right = self._buffer(m, 0, k), self._buffer(m, 1, j)
        divides, row_ends, last_row = i == k, j == self._cols - 1, i == self._rows - 1
        m.d.comb += self._tile_ends.eq(row_ends & (k == self._rows - 1))
        with m.If(self._issue):
            m.d.sync += j.eq(Mux(row_ends, 0, j + 1))
            with m.If(self._tile_ends):
                m.d.sync += k.eq(0), i.eq(0)
            with m.Elif(row_ends):
                m.d.sync += k.eq(k + last_row), i.eq(Mux(last_row, k, i) + 1)

        loop = Mux(divides, plan.divide_loop, plan.update_loop)
        phase_ends = row_ends & (divides | last_row)
        fifo = self._pace(m, lower.valid & right.valid, divides, loop, phase_ends)
        coefficient = delayed(m, lower.window.as_value(), 1, "coefficient")
        factors = [coefficient]
        if self._rows > 1:
            factors += self._solved(m, fifo, delayed(m, j, plan.divide_loop - 1, "column"), j)
        element = self._current(m, right, ~divides, factors)
        divided, quotient = self._finish(m, "div", divides, element, coefficient)
        tags = fifo.claim.payload
        m.d.comb += [
            tags.last_row.eq(smallest(lower.last_row, lower.last_col, right.last_row)),
            tags.last_col.eq(right.last_col),
            fifo.result_valid.eq(divided),
            fifo.result.eq(quotient),
        ]

        m.submodules.repack = repack = shared(Repack, self.output.tile, 1, self.output.lanes)
        wiring.connect(m, fifo.o, repack.i)
        wiring.connect(m, repack.o, wiring.flipped(self.o))
        return m


class PotrfUnit(_Elimination):
    """Computes the lower Cholesky factor, with at most one quotient or product a cycle."""

    def __init__(self, operation: Potrf, operand: Stream, output: Stream) -> None:
        super().__init__(operation, (operand,), output)

    @property
    def datasheet(self) -> Datasheet:
        return self._described("potrf_unit", "o is the lower triangle for which o @ o.T = i0.")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, k, i, j, last = self.plan, self._k, self._i, self._j, self._rows - 1
        matrix = self._buffer(m, 0, j)
        roots, in_line, column_ends = i == k, j == k, i == last
        m.d.comb += self._tile_ends.eq(k == last)
        with m.If(self._issue & self._tile_ends):
            m.d.sync += k.eq(0), j.eq(0), i.eq(0)
        with m.Elif(self._issue & (j == last)):
            m.d.sync += k.eq(k + 1), j.eq(k + 1), i.eq(k + 1)
        with m.Elif(self._issue):
            m.d.sync += j.eq(j + column_ends), i.eq(Mux(column_ends, j, i) + 1)

        loop = Mux(roots, plan.root_loop, Mux(in_line, plan.divide_loop, plan.update_loop))
        phase_ends = roots | (column_ends & in_line) | (j == last)
        fifo = self._pace(m, matrix.valid, in_line, loop, phase_ends)
        size = smallest(matrix.last_row, matrix.last_col)
        m.d.comb += (
            fifo.claim.payload.last_row.eq(size),
            fifo.claim.payload.last_col.eq(size),
        )

        solved_row = Signal.like(i)
        factors = self._solved(m, fifo, solved_row, i, j) if last else []
        element = self._current(m, matrix, ~in_line, factors)
        rooted, root = self._finish(m, "sqrt", roots, element)
        if not last:
            m.d.comb += fifo.result_valid.eq(rooted), fifo.result.eq(root)
            wiring.connect(m, fifo.o, wiring.flipped(self.o))
            return m

        divided, quotient = self._finish(m, "div", in_line & ~roots, element, factors[1])
        root_row = delayed(m, i, plan.root_loop - 1, "root_row")
        quotient_row = delayed(m, i, plan.divide_loop - 1, "quotient_row")
        m.d.comb += [
            fifo.result_valid.eq(rooted | divided),
            fifo.result.eq(Mux(rooted, root, quotient)),
            solved_row.eq(Mux(rooted, root_row, quotient_row)),
        ]
        self._emit_rows(m, fifo.o)
        return m

    def _emit_rows(self, m: Module, columns: stream.Interface) -> None:
        """Puts zeros above each column's diagonal element, and turns the columns into rows."""
        m.submodules.turn = turn = shared(TransposeUnit, self._elements, self.output)
        position = BeatCounter(m, self._elements, turn.i0.valid & turn.i0.ready)
        above = position.beat < position.row
        given, sent = columns.payload, turn.i0.payload
        m.d.comb += [
            turn.i0.valid.eq(above | columns.valid),
            columns.ready.eq(turn.i0.ready & ~above),
            sent.data.eq(Mux(above, 0, given.data)),
            # A tile buffer keeps the tags of the last beat, which is never one of the zeros.
            Cat(sent.last_row, sent.last_col).eq(Cat(given.last_row, given.last_col)),
            sent.last.eq(position.tile_ends),
        ]
        wiring.connect(m, turn.o, wiring.flipped(self.o))
