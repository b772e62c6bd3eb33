"""Builds a stall-free pipeline one stage at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from amaranth import Module, Signal, Value
from amaranth.hdl import ValueLike

_SHIFT_REGISTER = 3
"""From this many plain registers in a row, synthesis spends a LUT on them."""


class Pipeline:
    """Named values that move one stage a cycle.

    `advance` ends a stage. `pipe[name]` is the newest value of that name, delayed to the stage
    being built, so a value costs registers only as far as it is read. In the Verilog,
    `x_s3` is the register that holds `x` in stage 3, and `x_w3` a wire of that stage.
    """

    def __init__(self, m: Module) -> None:
        self.m = m
        self.stage = 0
        self._values: dict[str, tuple[int, Value]] = {}
        self._control: set[str] = set()
        self._brief: dict[str, int] = {}

    def __getitem__(self, name: str) -> Value:
        stage, value = self._values[name]
        assert stage <= self.stage, f"{name} is already in stage {stage}"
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

    def brief(self, **values: ValueLike) -> None:
        """Like `let`, for values that wait so few stages that flip-flops are cheaper than LUTs.

        Every third register gets a reset, which a LUT's shift register does not have.
        """
        self._brief |= dict.fromkeys(values, self.stage)
        self.let(**values)

    @contextmanager
    def at(self, stage: int) -> Iterator[None]:
        """Builds in another stage meanwhile, from values that have not been read past it."""
        resumed, self.stage = self.stage, stage
        yield
        self.stage = resumed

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
        breaks = name in self._brief and (stage - self._brief[name]) % _SHIFT_REGISTER == 0
        reset_less = not (breaks or name in self._control)
        register = Signal(value.shape(), name=f"{name}_s{stage}", reset_less=reset_less)
        self.m.d.sync += register.eq(value)
        return register
