"""The facts about an engine's tiles, which are constants unless it has several modes."""

from collections.abc import Callable

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from cosmotron.plan.geometry import Geometry
from cosmotron.rtl.indexing import counter, pick


class Mode:
    """For a component with `array_members`, whose `mode` is steady from a cycle before its work."""

    def __init__(self, m: Module, owner: wiring.Component) -> None:
        self._m, self._modes = m, owner.geometry.modes
        self._number = owner.mode if self._modes[1:] else Const(0, 0)

    def constant(self, name: str, of: Callable[[Geometry], int]) -> Value:
        values = [int(of(mode)) for mode in self._modes]
        if len(set(values)) == 1:
            return Const(values[0])
        held = Signal(range(min(values), max(values) + 1), name=name, reset_less=True)
        self._m.d.sync += held.eq(pick(list(map(Const, values)), self._number))
        return held

    def choice(self, of: Callable[[Geometry], Value]) -> Value:
        return pick([of(mode) for mode in self._modes], self._number)

    def counter(
        self, name: str, length: Callable[[Geometry], int], step: Value
    ) -> tuple[Value, Value]:
        """As `indexing.counter`."""
        m, lengths = self._m, set(map(length, self._modes))
        if len(lengths) == 1:
            return counter(m, name, max(lengths), step)
        count, at_end = Signal(range(max(lengths)), name=name), Signal(name=f"{name}_ends")
        ends = at_end | self.constant(f"one_{name}", lambda mode: length(mode) == 1)
        last_but_one = self.constant(f"{name}_last_but_one", lambda mode: length(mode) - 2)
        with m.If(step):
            m.d.sync += count.eq(Mux(ends, 0, count + 1)), at_end.eq(count == last_but_one)
        return count, ends
