"""Builds a stall-free pipeline one stage at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from amaranth import Module, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring

from cosmotron.rtl.verilog.datasheet import Datasheet, counted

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

    def wait_until(self, stage: int) -> None:
        """Adds stages that only delay."""
        self.stage = max(self.stage, stage)

    def wire(self, name: str, value: ValueLike) -> Signal:
        """A signal for an expression that this stage uses more than once."""
        signal = Signal(Value.cast(value).shape(), name=f"{name}_w{self.stage}")
        self.m.d.comb += signal.eq(value)
        return signal

    def _register(self, name: str, value: Value, stage: int) -> Value:
        breaks = name in self._brief and (stage - self._brief[name]) % _SHIFT_REGISTER == 0
        reset_less = not (breaks or name in self._control)
        register = Signal(value.shape(), name=f"{name}_s{stage}", reset_less=reset_less)
        self.m.d.sync += register.eq(value)
        return register


class Pipelined(wiring.Component):
    """Arithmetic that never stalls: new operands in every cycle, results `latency` cycles later."""

    def __init__(
        self, kind: str, work: str, latency: int, members: Mapping[str, wiring.Member]
    ) -> None:
        self.latency = latency
        timing = (
            f"Latency {counted(latency, 'cycle')}; new operands in every cycle, and no stalls. "
            "x_s3 is the register that holds x in stage 3, and x_w3 a wire of that stage."
        )
        self.datasheet = Datasheet(kind, "", [work, timing])
        super().__init__(dict(members))

    def stages(self, pipe: Pipeline) -> None:
        """Builds exactly `latency` stages, and names a value after each output."""
        raise NotImplementedError

    def elaborate(self, platform: object) -> Module:
        pipe = Pipeline(Module())
        self.stages(pipe)
        assert pipe.stage == self.latency, f"built {pipe.stage} stages, promised {self.latency}"
        for name, member in self.signature.members.items():
            if member.flow == wiring.Out:
                pipe.m.d.comb += getattr(self, name).eq(pipe[name])
        return pipe.m
