"""The arithmetic of `@`: operand registers, dot products, and the adders that join their chunks."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value

from cosmotron.formats.packing import to_bits
from cosmotron.ops.cost import Dots, MatmulPlan, partials_queue
from cosmotron.ops.pairing import DspBits
from cosmotron.rtl.arith.choice import dot_for, lane_for
from cosmotron.rtl.arith.paired import paired_dots
from cosmotron.rtl.indexing import delayed
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.datasheet import counted
from cosmotron.rtl.verilog.library import shared

SUM_BITS = 32


def describe_dots(dots: Dots, dsp: DspBits | None) -> str:
    return (
        f"{counted(dots.lanes, 'dot product')} of {counted(dots.group, 'multiplier')}."
        f"{' Every two columns share their DSPs.' * dots.is_paired(dsp)}"
    )


def masked(m: Module, name: str, terms: Sequence[Value], padding: Value) -> list[Value]:
    """Zeros for padding. They come from a register's synchronous clear, which costs no LUT."""
    registers: list[Value] = []
    for index, term in enumerate(terms):
        register = Signal(len(term), name=f"{name}_term{index}", reset_less=True)
        m.d.sync += register.eq(Mux(padding[index], 0, term))
        registers.append(register)
    return registers


def dot_products(
    m: Module, dots: Dots, dsp: DspBits | None, row: list[Value], columns: list[list[Value]]
) -> list[Value]:
    """The sum of `row` times each column, `dots.latency` cycles later."""
    stages = dots.stages
    if dsp and dots.is_paired(dsp):
        sums = paired_dots(m, dots.factors, dsp, row, columns)
    else:
        sums, stages = [], stages + dots.correction
        for lane, column in enumerate(columns):
            m.submodules[f"dot{lane}"] = dot = dot_for(dots.factors, len(row))
            for term in range(len(row)):
                m.d.comb += dot.a[term].eq(row[term]), dot.b[term].eq(column[term])
            sums.append(dot.result)
    return [delayed(m, total, stages, f"sum{lane}") for lane, total in enumerate(sums)]


def accumulated(
    m: Module, plans: Sequence[MatmulPlan], sums: list[Value], resumes: Value, continues: Value
) -> list[Value]:
    """Adds each chunk's sums to those before, for products of several chunks on the same dots.

    In the cycle of its issue, a chunk `resumes` a sum unless it is the first, and `continues` it
    unless it is the last.
    """
    plan = plans[0]
    sums = sums[: max(each.operation.lanes for each in plans)]
    width, format = SUM_BITS * len(sums), plan.output.tile.format
    m.submodules.partials = partials = shared(Fifo, width, *partials_queue(plans))
    earlier = Signal(width, reset_less=True)
    # Only a negative zero changes nothing when added, not even the sign of a zero.
    nothing = Const(int(to_bits(-0.0, format)), SUM_BITS).replicate(len(sums))
    m.d.sync += earlier.eq(Mux(partials.o.ready, partials.o.payload, nothing))
    totals = []
    for lane, chunk_sum in enumerate(sums):
        m.submodules[f"adder{lane}"] = adder = lane_for("add", format)
        m.d.comb += adder.operands[0].eq(earlier.word_select(lane, SUM_BITS))
        m.d.comb += adder.operands[1].eq(chunk_sum)
        totals.append(delayed(m, adder.result, plan.operation.adder_stages, f"total{lane}"))
    m.d.comb += [
        partials.o.ready.eq(delayed(m, resumes, plan.products - 1, "resumes", control=True)),
        partials.i.valid.eq(delayed(m, continues, plan.pipeline, "continues", control=True)),
        partials.i.payload.eq(Cat(totals)),
    ]
    return totals
