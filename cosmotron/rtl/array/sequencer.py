"""Steps through a loop nest and hands out commands."""

from collections.abc import Mapping

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream

from cosmotron.ir.network import Nest
from cosmotron.plan.commands import CommandQueue
from cosmotron.poly.affine import NEVER, Condition
from cosmotron.rtl.array.switches import join
from cosmotron.rtl.integers import Integers
from cosmotron.rtl.queues import Fifo
from cosmotron.rtl.verilog.library import identifier, shared


class Sequencer:
    """One set of counters for all the processes of a nest. One step every `interval` cycles.

    Each process takes its commands from queues of its own, so it follows at its own pace. With
    more than a cycle for a step, the bounds and guards are pipelined.
    """

    def __init__(self, m: Module, nest: Nest, symbols: Mapping[str, Value], interval: int) -> None:
        assert interval == 1 or interval > Integers.DEPTH
        self._m, self._nest, self._interval = m, nest, interval
        self._counters = {
            loop.counter: Signal(range(loop.maximum + 1), name=f"at_{identifier(loop.counter)}")
            for loop in nest.loops
        }
        self.integers = Integers(m, {**symbols, **self._counters}, registered=interval > 1)
        self.stepping = Signal()
        self._room: list[Value] = []
        self._empty: list[Value] = []

    def commands(
        self, name: str, shape: ShapeLike, when: Condition, plan: CommandQueue
    ) -> tuple[Signal, stream.Interface]:
        """A command for each step at which `when` holds: the signal to drive, and the stream."""
        m = self._m
        m.submodules[name] = queue = last = shared(Fifo, shape, plan.depth)
        m.d.comb += queue.i.valid.eq(self.stepping & self.integers.holds(when, f"{name}_is_due"))
        if plan.head:
            m.submodules[f"{name}_head"] = last = shared(Fifo, shape, plan.head)
            join(m, queue.o, last.i)
        self._room.append(queue.i.ready)
        self._empty.append(queue.empty & last.empty)
        return queue.i.payload, last.o

    def finish(self) -> Value:
        """Builds the counters. Gives whether the last command has been taken."""
        m, ended = self._m, Signal()
        self._pace(~ended & Cat(self._room).all())
        carry: Value = self.stepping
        more = NEVER
        for loop in reversed(self._nest.loops):
            counter, more = self._counters[loop.counter], more | loop.more
            wraps = Signal(name=f"{counter.name}_wraps")
            m.d.comb += wraps.eq(
                self.stepping & ~self.integers.holds(more, f"{counter.name}_goes_on")
            )
            with m.If(carry):
                m.d.sync += counter.eq(counter + 1)
            with m.If(wraps):
                m.d.sync += counter.eq(0)
            carry = wraps
        with m.If(carry):
            m.d.sync += ended.eq(1)
        return ended & Cat(self._empty).all()

    def _pace(self, may_step: Value) -> None:
        m = self._m
        if self._interval == 1:
            m.d.comb += self.stepping.eq(may_step)
            return
        # Only a step fills a queue, so room that was there a cycle ago still is.
        settled = Signal(self._interval - 2)
        m.d.sync += [
            settled.eq(Cat(1, settled)),
            self.stepping.eq(may_step & settled[-1] & ~self.stepping),
        ]
        with m.If(self.stepping):
            m.d.sync += settled.eq(0)
