"""Multipliers on which several products take turns."""

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import Format
from cosmotron.ops.cost import MatmulPlan
from cosmotron.ops.pairing import DspBits
from cosmotron.rtl.arith.shifts import one_of
from cosmotron.rtl.units.arbiter import round_robin
from cosmotron.rtl.units.dots import SUM_BITS, accumulated, describe_dots, dot_products, masked
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


def turn_signature(plan: MatmulPlan) -> wiring.Signature:
    """The wires from a product's unit to its pool.

    `request` holds from when the unit could finish a tile without a stall until it `finishes` it.
    The unit issues while it has `grant`, with `resumes` and `continues` for the adders. `row`,
    `columns` and `padding` follow a cycle after an issue, and `sums` after `plan.pipeline` cycles.
    """
    factors, group, lanes = plan.dots.factors, plan.operation.group, plan.operation.lanes
    return wiring.Signature(
        {
            **{flag: Out(1) for flag in ("request", "finishes", "resumes", "continues")},
            "grant": In(1),
            "padding": Out(group),
            "row": Out(_line_bits(factors.a, group)),
            "columns": Out(_line_bits(factors.b, group)).array(lanes),
            "sums": In(SUM_BITS * lanes),
        }
    )


def _line_bits(format: Format, terms: int) -> int:
    """Only the first term of a group brings its scale."""
    return format.bits + (terms - 1) * format.stored_bits


class MultiplierPool(wiring.Component):
    """Serves one of `turns` at a time, for a whole tile, round-robin and with no cycle between.

    A product with a shorter group or fewer lanes than the pool leaves the other multipliers idle.
    """

    def __init__(self, plans: tuple[MatmulPlan, ...], dsp: DspBits | None) -> None:
        self.plans, self.dots, self.dsp = plans, plans[0].dots, dsp
        super().__init__({f"turn{n}": In(turn_signature(plan)) for n, plan in enumerate(plans)})

    @property
    def turns(self) -> list[wiring.PureInterface]:
        return [getattr(self, f"turn{n}") for n in range(len(self.plans))]

    @property
    def datasheet(self) -> Datasheet:
        dots, users = self.dots, len(self.plans)
        lines = [
            f"A pool for {counted(users, 'product')}, with {describe_dots(dots, self.dsp)}",
            "A product that has raised request gets grant in its turn, until it finishes a tile.",
            *(
                f"turn{n}: {counted(plan.cycles, 'cycle')} a tile, latency {plan.pipeline}."
                for n, plan in enumerate(self.plans)
            ),
        ]
        shape = f"{dots.lanes}x{dots.group}_{dots.factors}"
        return Datasheet("multiplier_pool", shape, lines, [f"for{users}"])

    def elaborate(self, platform: object) -> Module:
        m, dots, turns = Module(), self.dots, self.turns
        fetching = self._arbitrate(m)
        padding = Signal(dots.group)
        m.d.comb += padding.eq(one_of(fetching, [turn.padding for turn in turns]))

        def operand(name: str, format: Format, lines: list[Value]) -> list[Value]:
            line = Signal(_line_bits(format, dots.group), name=f"{name}_line")
            m.d.comb += line.eq(one_of(fetching, lines))
            ends = [_line_bits(format, term + 1) for term in range(dots.group)]
            terms = [line[start:end] for start, end in zip([0, *ends], ends, strict=False)]
            return masked(m, name, terms, padding)

        def column(lane: int) -> list[Value]:
            lines = [t.columns[lane] if lane < len(t.columns) else Const(0) for t in turns]
            return operand(f"b{lane}", dots.factors.b, lines)

        row = operand("a", dots.factors.a, [turn.row for turn in turns])
        sums = totals = dot_products(m, dots, self.dsp, row, list(map(column, range(dots.lanes))))
        if adding := [plan for plan in self.plans if plan.chunks > 1]:
            resumes, continues = Cat(t.resumes for t in turns), Cat(t.continues for t in turns)
            totals = accumulated(m, adding, sums, resumes.any(), continues.any())
        for turn, plan in zip(turns, self.plans, strict=True):
            results = totals if plan.chunks > 1 else sums
            m.d.comb += turn.sums.eq(Cat(results[: plan.operation.lanes]))
        return m

    def _arbitrate(self, m: Module) -> Value:
        """Drives `grant`. Gives the number of the product that had it a cycle ago."""
        turns, count = self.turns, len(self.plans)
        grant, requests = Signal(count, init=1), Cat(turn.request for turn in turns)
        m.d.comb += Cat(turn.grant for turn in turns).eq(grant)
        is_free = Cat(turn.finishes for turn in turns).any() | ~(requests & grant).any()
        round_robin(m, grant, requests, is_free)
        fetching = Signal(range(count), reset_less=True)
        for bit in range(len(fetching)):
            m.d.sync += fetching[bit].eq(Cat(grant[n] for n in range(count) if n >> bit & 1).any())
        return fetching
