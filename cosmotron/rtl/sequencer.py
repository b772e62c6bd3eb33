"""Steps through a loop nest and hands out commands."""

from collections.abc import Mapping

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream

from cosmotron.affine import Condition
from cosmotron.rtl.integers import Integers
from cosmotron.rtl.library import identifier, shared
from cosmotron.rtl.queues import Fifo
from cosmotron.schedule.network import Nest


class Sequencer:
    """One set of counters for all the processes of a nest. One step a cycle.

    Each process takes its commands from queues of its own, so it follows at its own pace.
    """

    def __init__(self, m: Module, nest: Nest, symbols: Mapping[str, Value]) -> None:
        self._m, self._nest = m, nest
        self._counters = {
            loop.counter: Signal(range(loop.maximum + 1), name=f"at_{identifier(loop.counter)}")
            for loop in nest.loops
        }
        self.integers = Integers(m, {**symbols, **self._counters})
        self.stepping = Signal()
        self._queues: list[Fifo] = []

    def commands(
        self, name: str, shape: ShapeLike, when: Condition, depth: int
    ) -> tuple[Signal, stream.Interface]:
        """A command for each step at which `when` holds: the signal to drive, and the stream."""
        self._m.submodules[name] = queue = shared(Fifo, shape, depth)
        self._m.d.comb += queue.i.valid.eq(self.stepping & self.integers.holds(when))
        self._queues.append(queue)
        return queue.i.payload, queue.o

    def finish(self) -> Value:
        """Builds the counters. Gives whether the last command has been taken."""
        m, ended = self._m, Signal()
        m.d.comb += self.stepping.eq(~ended & Cat(queue.i.ready for queue in self._queues).all())
        carry: Value = self.stepping
        for loop in reversed(self._nest.loops):
            counter, more = self._counters[loop.counter], self.integers.holds(loop.more)
            with m.If(carry & more):
                m.d.sync += counter.eq(counter + 1)
            with m.Elif(carry):
                m.d.sync += counter.eq(0)
            wraps = Signal(name=f"{counter.name}_wraps")
            m.d.comb += wraps.eq(carry & ~more)
            carry = wraps
        with m.If(carry):
            m.d.sync += ended.eq(1)
        return ended & Cat(queue.empty for queue in self._queues).all()
