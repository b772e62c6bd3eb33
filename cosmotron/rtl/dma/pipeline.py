"""Small pieces for pipelines whose stages all advance together."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream


def named(m: Module, name: str, value: Value, shape: object = None) -> Signal:
    """A wire, so that an expression used twice is built once."""
    wire = Signal(value.shape() if shape is None else shape, name=name)
    m.d.comb += wire.eq(value)
    return wire


def fires(port: stream.Interface) -> Value:
    return port.valid & port.ready


def clamp(value: Value, largest: int) -> Value:
    return Mux(value < 0, 0, Mux(value > largest, largest, value))


class Stage:
    """One rank of registers, loaded whenever `advance` is high. Only `valid` is reset."""

    def __init__(self, m: Module, name: str, advance: Value, valid: Value) -> None:
        self._m, self._name, self._advance = m, name, advance
        self.valid = Signal(name=f"{name}_valid")
        with m.If(advance):
            m.d.sync += self.valid.eq(valid)

    def hold(self, name: str, value: Value, shape: object = None) -> Signal:
        shape = value.shape() if shape is None else shape
        register = Signal(shape, name=f"{self._name}_{name}", reset_less=True)
        with self._m.If(self._advance):
            self._m.d.sync += register.eq(value)
        return register


def count(m: Module, name: str, largest: int, up: Value, down: Value) -> Signal:
    """A counter of things in flight."""
    counter = Signal(range(largest + 1), name=name)
    m.d.sync += counter.eq(counter + up - down)
    return counter
