"""The fused sum of each row of a stream of beats."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import memory

from cosmotron.formats.arithmetic import SUM_FRACTION_BITS
from cosmotron.formats.format import FP32
from cosmotron.ops.latency import reduce_latency
from cosmotron.rtl.arith import fused
from cosmotron.rtl.arith.floats import Fields, fit_range, round_and_pack
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.arith.rows import RowReducer, running


class RowSum(RowReducer):
    """The sum of each row, rounded once, `latency` cycles after its last beat. One beat a cycle.

    A row has `row_beats` beats; a shorter one may finish sooner. Elements whose `mask` bit is clear
    count as zero. A first pass finds the row's largest exponent while its beats wait in a queue,
    and a second pass aligns and accumulates them as integers.
    """

    def __init__(self, lanes: int, row_beats: int) -> None:
        self.lanes = lanes
        self.row_beats = row_beats
        super().__init__(
            f"row_sum{lanes}x{row_beats}",
            f"The FP32 sum of each row of {row_beats} x {lanes} elements, rounded once.",
            reduce_latency("sum", lanes, row_beats),
            lanes,
        )

    def reduce(self, pipe: Pipeline) -> None:
        names = [f"element{i}" for i in range(self.lanes)]
        pipe.advance(**{name: Mux(self.mask[i], self.data[i], 0) for i, name in enumerate(names)})

        if self.row_beats == 1:
            self._find_top(pipe, [pipe[name] for name in names])
        else:
            self._first_pass(pipe, names)
        self._add_beat(pipe, [Fields(pipe[name]) for name in names])
        if self.row_beats > 1:
            self._accumulate(pipe)
        fused.to_float(pipe, SUM_FRACTION_BITS, FP32.bias)
        fit_range(pipe)
        round_and_pack(pipe)

    def _find_top(self, pipe: Pipeline, elements: list[Value]) -> None:
        exponents = [pipe.wire("exponent", Fields(bits).exponent) for bits in elements]
        fused.largest(pipe, "top", exponents, ways=4)

    def _first_pass(self, pipe: Pipeline, names: list[str]) -> None:
        """Holds each row until its `top` is known, then plays it again beside that value."""
        m = pipe.m
        elements = [pipe[name] for name in names]
        valid, row_ends, entered = pipe["valid"], pipe["row_ends"], pipe.stage

        self._find_top(pipe, elements)
        top = Signal(FP32.exponent_bits, reset_less=True)
        running(pipe, top=(top, Mux(top < pipe["top"], pipe["top"], top)))

        longest_wait = pipe.stage - entered + self.row_beats
        depth = 1 << longest_wait.bit_length()
        written, scanned, released, replayed = (
            Signal(range(depth), name=name)
            for name in ("written", "scanned", "released", "replayed")
        )
        replaying = pipe.wire("replaying", replayed != released)
        m.d.sync += [
            written.eq(written + valid),
            scanned.eq(scanned + pipe["valid"]),
            replayed.eq(replayed + replaying),
        ]
        with m.If(pipe["row_ends"]):
            m.d.sync += released.eq(scanned + 1)

        elements = [
            _store(m, f"queued_{name}", value, valid, written, replayed, domain="sync")
            for name, value in zip(names, elements, strict=True)
        ]
        ended = _store(m, "queued_end", row_ends, valid, written, replayed, domain="sync")
        replay_valid = Signal()
        m.d.sync += replay_valid.eq(replaying)
        replay_ends = pipe.wire("replay_ends", replay_valid & ended)

        rows_in = Signal(range(depth))
        rows_out = Signal(range(depth))
        m.d.sync += [rows_in.eq(rows_in + pipe["row_ends"]), rows_out.eq(rows_out + replay_ends)]
        row_top = _store(m, "row_tops", top, pipe["row_ends"], rows_in, rows_out, domain="comb")

        pipe.stage = entered + longest_wait + 1
        pipe.control(valid=replay_valid, row_ends=replay_ends)
        # A block RAM's output comes too late in the cycle to compute with.
        pipe.advance(top=row_top, **dict(zip(names, elements, strict=True)))

    def _add_beat(self, pipe: Pipeline, elements: list[Fields]) -> None:
        for i, x in enumerate(elements):
            term = {f"magnitude{i}": x.significand, f"scale{i}": x.exponent, f"negative{i}": x.sign}
            pipe.let(**term)
        plus, minus = zip(
            *(fused.infinities(x.special, x.nan, x.sign) for x in elements), strict=True
        )
        pipe.let(plus_infinity=Cat(plus).any(), minus_infinity=Cat(minus).any())
        fused.compare_signs(pipe, range(self.lanes))
        fused.align_and_add(pipe, self.lanes, SUM_FRACTION_BITS + 1)

    def _accumulate(self, pipe: Pipeline) -> None:
        """One stage. The total is counted in the sign of the row's first beat."""
        beat = pipe["total"]
        total = Signal(signed(len(beat) + (self.row_beats - 1).bit_length()), reset_less=True)
        negative, plus, minus = (
            Signal(name=name, reset_less=True) for name in ("negative", "plus", "minus")
        )
        opposed = pipe.wire("opposed", negative ^ pipe["negative"])
        running(
            pipe,
            total=(total, fused.add_or_subtract(total, beat, opposed)),
            negative=(negative, negative),
            plus_infinity=(plus, plus | pipe["plus_infinity"]),
            minus_infinity=(minus, minus | pipe["minus_infinity"]),
        )


def _store(
    m: Module, name: str, value: Value, enable: Value, put: Value, get: Value, *, domain: str
) -> Value:
    """A memory that takes `value` at the address `put`; returns the word at `get`."""
    m.submodules[name] = words = memory.Memory(
        shape=len(value), depth=1 << len(put), init=[], attrs={"no_rw_check": 1}
    )
    write, read = words.write_port(), words.read_port(domain=domain)
    m.d.comb += [write.addr.eq(put), write.data.eq(value), write.en.eq(enable), read.addr.eq(get)]
    return read.data
