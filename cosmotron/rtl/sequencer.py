"""Steps through a loop nest and hands out commands."""

from collections.abc import Mapping

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream

from cosmotron.affine import Condition
from cosmotron.rtl.integers import Integers
from cosmotron.rtl.library import identifier, shared
from cosmotron.rtl.queues import Fifo
from cosmotron.schedule.network import Nest, command_latency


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
        self._queues: list[Fifo] = []

    def commands(
        self, name: str, shape: ShapeLike, when: Condition, depth: int
    ) -> tuple[Signal, stream.Interface]:
        """A command for each step at which `when` holds: the signal to drive, and the stream."""
        latency = command_latency(self._interval, depth)
        self._m.submodules[name] = queue = shared(Fifo, shape, depth, latency)
        self._m.d.comb += queue.i.valid.eq(self.stepping & self.integers.holds(when))
        self._queues.append(queue)
        return queue.i.payload, queue.o

    def finish(self) -> Value:
        """Builds the counters. Gives whether the last command has been taken."""
        m, ended = self._m, Signal()
        self._pace(~ended & Cat(queue.i.ready for queue in self._queues).all())
        carry: Value = self.stepping
        for loop in reversed(self._nest.loops):
            counter, more = self._counters[loop.counter], self.integers.holds(loop.more)
            wraps = Signal(name=f"{counter.name}_wraps")
            m.d.comb += wraps.eq(carry & ~more)
            with m.If(carry):
                m.d.sync += counter.eq(counter + 1)
            with m.If(wraps):
                m.d.sync += counter.eq(0)
            carry = wraps
        with m.If(carry):
            m.d.sync += ended.eq(1)
        return ended & Cat(queue.empty for queue in self._queues).all()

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
