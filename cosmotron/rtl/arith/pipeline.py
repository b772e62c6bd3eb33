"""Builds a stall-free pipeline one stage at a time."""

from amaranth import Module, Signal, Value
from amaranth.hdl import ValueLike


class Pipeline:
    """Named values that move one stage a cycle.

    `advance` ends a stage. `pipe[name]` is the newest value of that name, delayed to the stage
    being built, so a value costs registers only as far as it is read.
    """

    def __init__(self, m: Module) -> None:
        self.m = m
        self.stage = 0
        self._values: dict[str, tuple[int, Value]] = {}
        self._control: set[str] = set()

    def __getitem__(self, name: str) -> Value:
        stage, value = self._values[name]
        for later in range(stage + 1, self.stage + 1):
            value = self._register(name, value, later)
        self._values[name] = self.stage, value
        return value

    def let(self, **values: ValueLike) -> None:
        """Names values in this stage."""
        for name, value in values.items():
            self._values[name] = self.stage, Value.cast(value)

    def control(self, **values: ValueLike) -> None:
        """Like `let`, for values whose registers a reset must clear."""
        self._control.update(values)
        self.let(**values)

    def advance(self, **values: ValueLike) -> None:
        """Names values and starts the next stage, where they come out of registers."""
        self.let(**values)
        self.stage += 1

    def wire(self, name: str, value: ValueLike) -> Signal:
        """A signal for an expression that this stage uses more than once."""
        signal = Signal(Value.cast(value).shape(), name=f"{name}_w{self.stage}")
        self.m.d.comb += signal.eq(value)
        return signal

    def finish(self, port: Value, latency: int) -> None:
        """Drives `port` with the value named result, `latency` cycles after the operands."""
        assert self.stage == latency, f"built {self.stage} stages, promised {latency}"
        self.m.d.comb += port.eq(self["result"])

    def _register(self, name: str, value: Value, stage: int) -> Value:
        reset_less = name not in self._control
        register = Signal(value.shape(), name=f"{name}_s{stage}", reset_less=reset_less)
        self.m.d.sync += register.eq(value)
        return register
