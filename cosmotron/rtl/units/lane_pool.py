"""Lanes of one FP32 operator, on which several element-wise units take turns."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.formats.format import FP32
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.rtl.arith.choice import lane_for
from cosmotron.rtl.units.arbiter import round_robin
from cosmotron.rtl.verilog.datasheet import Datasheet, counted


def lanes_signature(operator: str, lanes: int) -> wiring.Signature:
    """The wires from a unit to its pool.

    The unit issues in a cycle with `request` and `grant`, and gives each lane its `operands` then.
    The `results` follow as they would behind registers of its own.
    """
    operands = Out(FP32.bits * len(ELEMENTWISE[operator].arguments)).array(lanes)
    results = In(FP32.bits * lanes)
    return wiring.Signature(
        {"request": Out(1), "grant": In(1), "operands": operands, "results": results}
    )


class LanePool(wiring.Component):
    """Takes a beat a cycle from one of `turns`, round-robin. `widths` are their lanes."""

    def __init__(self, operator: str, widths: tuple[int, ...]) -> None:
        self.operator, self.widths = operator, widths
        super().__init__(
            {f"turn{n}": In(lanes_signature(operator, lanes)) for n, lanes in enumerate(widths)}
        )

    @property
    def turns(self) -> list[wiring.PureInterface]:
        return [getattr(self, f"turn{n}") for n in range(len(self.widths))]

    @property
    def datasheet(self) -> Datasheet:
        lanes, users = max(self.widths), len(self.widths)
        lines = [
            f"{counted(lanes, 'lane')} of {self.operator} in FP32, for {counted(users, 'unit')}.",
            "One that has raised request gets grant in its turn, for a beat or until another asks.",
        ]
        traits = ["_".join(["for", *map(str, self.widths)])]
        return Datasheet("lane_pool", f"{self.operator}_by{lanes}", lines, traits)

    def elaborate(self, platform: object) -> Module:
        m, turns = Module(), self.turns
        grant = Signal(len(turns), init=1)
        m.d.comb += Cat(turn.grant for turn in turns).eq(grant)
        round_robin(m, grant, Cat(turn.request for turn in turns), Const(1))
        results = []
        for lane in range(max(self.widths)):
            m.submodules[f"lane{lane}"] = arithmetic = lane_for(self.operator, FP32)
            users = [n for n, lanes in enumerate(self.widths) if lane < lanes]
            offered = [Mux(grant[n], turns[n].operands[lane], 0) for n in users]
            taken = Signal(len(offered[0]), name=f"operands{lane}", reset_less=True)
            m.d.sync += taken.eq(
                reduce(or_, offered) if users[1:] else turns[users[0]].operands[lane]
            )
            m.d.comb += Cat(arithmetic.operands).eq(taken)
            results.append(arithmetic.result)
        m.d.comb += [turn.results.eq(Cat(results)) for turn in turns]
        return m
