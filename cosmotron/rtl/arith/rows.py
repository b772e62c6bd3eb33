"""The ports and the row bookkeeping that `RowSum` and `RowMax` share.

A beat counts when `valid` is set, and `last` marks the final beat of a row. Beats may have any gaps
between them, or none. `result_valid` is set for one cycle for each row, in order.
"""

from amaranth import Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.arith.pipeline import Pipeline


def row_members(lanes: int) -> dict[str, wiring.Member]:
    return {
        "valid": In(1),
        "last": In(1),
        "data": In(32).array(lanes),
        "mask": In(lanes),
        "result_valid": Out(1),
        "result": Out(32),
    }


def start_rows(pipe: Pipeline, ports: wiring.Component) -> None:
    pipe.control(valid=ports.valid, row_ends=ports.valid & ports.last)


def finish_rows(pipe: Pipeline, ports: wiring.Component) -> None:
    pipe.m.d.comb += ports.result_valid.eq(pipe["row_ends"])
    pipe.finish(ports.result, ports.latency)


def running(pipe: Pipeline, **folds: tuple[Signal, Value]) -> None:
    """One stage: folds named values over the beats of a row.

    Each fold is a register and its next value. On a row's first beat the register takes the named
    value as it is. In the next stage the name stands for the register.
    """
    m = pipe.m
    first = Signal(init=1, name=f"first_s{pipe.stage}")
    updates = [
        register.eq(Mux(first, pipe[name], folded)) for name, (register, folded) in folds.items()
    ]
    updates.append(first.eq(pipe["row_ends"]))
    with m.If(pipe["valid"]):
        m.d.sync += updates
    pipe.advance()
    pipe.let(**{name: register for name, (register, _) in folds.items()})
