"""The ports and the row bookkeeping of the pipelines that reduce rows.

A beat counts when `valid` is set, and `last` marks the final beat of a row. Beats may have any gaps
between them, or none. `result_valid` is set for one cycle for each row, in order.
"""

from amaranth import Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from cosmotron.rtl.arith.pipeline import Pipeline, Pipelined


class RowReducer(Pipelined):
    """Gives a result for each row, `latency` cycles after its last beat. One beat a cycle."""

    def __init__(self, kind: str, work: str, latency: int, lanes: int, bits: int = 32) -> None:
        beats = {"valid": In(1), "last": In(1), "data": In(32).array(lanes), "mask": In(lanes)}
        super().__init__(kind, work, latency, beats | {"result_valid": Out(1), "result": Out(bits)})

    def reduce(self, pipe: Pipeline) -> None:
        """Builds the stages, in which `valid` and `row_ends` go with each beat."""
        raise NotImplementedError

    def stages(self, pipe: Pipeline) -> None:
        pipe.control(valid=self.valid, row_ends=self.valid & self.last)
        self.reduce(pipe)
        pipe.let(result_valid=pipe["row_ends"])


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
