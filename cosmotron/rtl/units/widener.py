"""Lets a product use a pool whose multipliers take wider operands than its own."""

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import Format
from cosmotron.ops.cost import MatmulPlan
from cosmotron.rtl.arith.convert import widened
from cosmotron.rtl.arith.pipeline import Pipeline
from cosmotron.rtl.dma.slices import split
from cosmotron.rtl.indexing import delayed
from cosmotron.rtl.units.pool import turn_signature
from cosmotron.rtl.verilog.datasheet import Datasheet


class Widener(wiring.Component):
    """Widens each operand exactly, within its cycle. The sums come when the `own` plan has them."""

    def __init__(self, own: MatmulPlan, wide: MatmulPlan) -> None:
        self.own, self.wide = own, wide
        super().__init__({"product": In(turn_signature(own)), "pool": Out(turn_signature(wide))})

    @property
    def datasheet(self) -> Datasheet:
        own, wide, operation = self.own.dots.factors, self.wide.dots.factors, self.own.operation
        work = f"Widens {own.a} by {own.b} operands for a pool of {wide.a} by {wide.b}."
        return Datasheet(
            "widener", f"{operation.lanes}x{operation.group}_{own}", [work], [str(wide)]
        )

    def elaborate(self, platform: object) -> Module:
        m, product, pool = Module(), self.product, self.pool
        pipe, own, wide = Pipeline(m), self.own.dots.factors, self.wide.dots.factors

        def line(name: str, terms: Value, source: Format, target: Format) -> Value:
            def term(number: int, bits: Value) -> Value:
                if not target.is_integer:
                    return widened(pipe, f"{name}_{number}", bits, source, target)
                fill = (bits[-1] & source.signed).replicate(target.bits - source.bits)
                return Cat(bits, fill)

            return Cat(term(*each) for each in enumerate(split(terms, self.own.operation.group)))

        for name in ("request", "finishes", "resumes", "continues", "padding"):
            m.d.comb += getattr(pool, name).eq(getattr(product, name))
        m.d.comb += pool.row.eq(line("a", product.row, own.a, wide.a))
        for lane, (given, taken) in enumerate(zip(product.columns, pool.columns, strict=True)):
            m.d.comb += taken.eq(line(f"b{lane}", given, own.b, wide.b))
        sums = delayed(m, pool.sums, self.own.pipeline - self.wide.pipeline, "sums")
        m.d.comb += product.grant.eq(pool.grant), product.sums.eq(sums)
        return m
