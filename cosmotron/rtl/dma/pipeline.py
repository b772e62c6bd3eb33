"""Small pieces for pipelines whose stages all advance together."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream


def named(m: Module, name: str, value: Value, shape: object = None) -> Signal:
    """A wire, so that an expression used twice is built once."""
    wire = Signal(value.shape() if shape is None else shape, name=name)
    m.d.comb += wire.eq(value)
    return wire


def fires(port: stream.Interface) -> Value:
    return port.valid & port.ready


def lowest(count: Value, width: int) -> Value:
    """`width` bits, of which the lowest `count` are set."""
    return Cat(count > bit for bit in range(width))


class PipelineStage:
    """One rank of registers, loaded whenever `advance` is high. Data is not reset."""

    def __init__(self, m: Module, name: str, advance: Value, valid: Value) -> None:
        self._m, self._name, self._advance = m, name, advance
        self.valid = Signal(name=f"{name}_valid")
        with m.If(advance):
            m.d.sync += self.valid.eq(valid)

    def hold(self, name: str, value: Value, shape: object = None, *, reset: bool = False) -> Signal:
        shape = value.shape() if shape is None else shape
        register = Signal(shape, name=f"{self._name}_{name}", reset_less=not reset)
        with self._m.If(self._advance):
            self._m.d.sync += register.eq(value)
        return register


def none_pending(m: Module, name: str, most: int, begins: Value, ends: Value) -> Value:
    """Whether all that began in earlier cycles has ended. Each ends later than it begins."""
    began, pending = Signal(name=f"{name}_began"), Signal(range(most + 1), name=name)
    m.d.sync += began.eq(begins)
    with m.If(began != ends):
        m.d.sync += pending.eq(pending + Cat(1, ends).as_signed())
    return ~began & (pending == 0)


def walk(
    m: Module, name: str, runs: stream.Interface, advance: Value
) -> tuple[PipelineStage, Value, Value]:
    """A stage that loads once for each line of each run, that line's index, and if it is last."""
    index = Signal.like(runs.p.more, name=f"{name}_index")
    last = named(m, f"{name}_last", index == runs.p.more)
    with m.If(advance & runs.valid):
        m.d.sync += index.eq(Mux(last, 0, index + 1))
    m.d.comb += runs.ready.eq(advance & last)
    return PipelineStage(m, name, advance, runs.valid), index, last
