"""Runs the cells once for each round, with that round's sizes and views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from cosmotron.ir.network import Network
from cosmotron.ir.rounds import Define, Lookup, Require
from cosmotron.plan.addressing import ArrayPart, round_arrays, table_entry
from cosmotron.plan.geometry import ADDRESS_BITS, EXTENT_BITS, STRIDE_BITS
from cosmotron.plan.registers import round_arguments
from cosmotron.poly.affine import Affine
from cosmotron.rtl.dma.bus import read_port
from cosmotron.rtl.dma.word import WORD_BITS, WordReader
from cosmotron.rtl.integers import Integers
from cosmotron.rtl.shell.control import SETTLE_CYCLES, Arguments
from cosmotron.rtl.shell.tile_counts import TileCounts
from cosmotron.rtl.verilog.library import identifier, shared

_COMPARE_CYCLES = 2
"""A value, and then its comparison, each pass a register."""


class Launcher(wiring.Component):
    """Steps through a short program for each round. It is held in reset between runs.

    Its `arguments` are steady while `running` is high. A size of zero is 1 in their `symbols`,
    since loops run at least once, and sets `blank`.
    """

    def __init__(self, network: Network, given: Arguments) -> None:
        system = network.system
        assert system.rounds
        self.system, self.rounds, self.given = system, system.rounds, given
        outputs = dict.fromkeys(("running", "blank", "ended", "bad_index", "too_large"), Out(1))
        inputs = dict.fromkeys(("finished", "bad_page", "read_error"), In(1))
        super().__init__(outputs | inputs | {"port": Out(read_port(system.mapping.bus))})
        registers = round_arguments(network).sizes
        self.counts = TileCounts({name: registers[name] for name in self.rounds.sizes})
        self.extents = {
            name: Signal(EXTENT_BITS, name=f"extent_{name}") for name in self.rounds.sizes
        }
        self.arrays = round_arrays(system)
        self.addresses: dict[str, Signal] = dict(given.addresses)
        self.strides: dict[str, list[Signal]] = dict(given.strides)
        for name, part in self.arrays.items():
            self.addresses[name] = Signal(ADDRESS_BITS, name=f"view_{identifier(name)}")
            self.strides[name] = [
                Signal(STRIDE_BITS, name=f"view_stride{axis}_{identifier(name)}")
                for axis in range(len(part.steps))
            ]
        symbols = given.symbols | self.counts.symbols
        self.arguments = Arguments(symbols, self.addresses, self.strides, self.extents)

    def elaborate(self, platform: object) -> Module:
        return _Builder(self).m


@dataclass(frozen=True)
class _Action:
    """Lasts until `done` holds and `wait` cycles have passed. `effect` is of its last cycle."""

    effect: Callable[[], None]
    wait: int
    done: Value
    active: Signal


class _Builder:
    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.given, rounds = launcher, launcher.given, launcher.rounds
        self.m = m = Module()
        self.actions: list[_Action] = []
        self.skipping = Signal()
        self.values: dict[str, Signal] = self.given.symbols | launcher.extents
        self.values |= {name: Signal(EXTENT_BITS, name=f"round_{name}") for name in rounds.counters}
        for step in rounds.steps:
            if isinstance(step, Lookup):
                self.values[step.symbol] = Signal(signed(WORD_BITS), name=identifier(step.symbol))
        for symbol in rounds.sums:
            self.values[symbol] = Signal(signed(EXTENT_BITS + 2), name=identifier(symbol))
        self.integers = Integers(m, self.values)
        self._multiplier()
        m.submodules.reader = self.reader = shared(WordReader, launcher.system.mapping.bus)
        wiring.connect(m, self.reader.port, wiring.flipped(launcher.port))
        m.d.comb += self.reader.address.eq(self.total)
        with m.If(launcher.read_error & ~launcher.running):
            m.d.sync += launcher.ended.eq(1)  # a value from a failed read must not be used

        for checks, group in groupby(rounds.steps, lambda step: isinstance(step, Require)):
            steps = list(group)
            if checks:
                self._require([step for step in steps if isinstance(step, Require)])
            for step in steps:
                if isinstance(step, Lookup):
                    self._look_up(step)
                elif isinstance(step, Define):
                    self._assign(launcher.extents[step.size], self._held(step.value), wait=1)
        for name, part in launcher.arrays.items():
            self._locate(name, part)
        self._run()
        self._advance()
        self._sequence()

    def _act(self, effect: Callable[[], None], wait: int = 0, done: Value | int = 1) -> Signal:
        """Appends an action, and gives the signal that is high throughout it."""
        active = Signal(name=f"action{len(self.actions)}", init=not self.actions)
        self.actions.append(_Action(effect, wait, Value.cast(done), active))
        return active

    def _assign(self, target: Signal, value: Value, wait: int = 0, done: Value | int = 1) -> Signal:
        def effect() -> None:
            self.m.d.sync += target.eq(value)

        return self._act(effect, wait, done)

    def _held(self, value: Affine | Value) -> Value:
        """The value as it was a cycle ago."""
        now = self.integers.value(value) if isinstance(value, Affine) else value
        if isinstance(now, Const):
            return now
        register = Signal(now.shape(), name="held")
        self.m.d.sync += register.eq(now)
        return register

    def _refuse(self, flag: Signal, fault: Value) -> None:
        def effect() -> None:
            with self.m.If(fault):
                self.m.d.sync += [flag.eq(1), self.launcher.ended.eq(1)]

        self._act(effect, _COMPARE_CYCLES)

    def _require(self, steps: Sequence[Require]) -> None:
        faults = []
        for step in steps:
            value = self._held(step.value)
            faults.append(self._held(value > self._held(step.high)))
            if step.low is not None:
                faults.append(self._held(value < step.low))
        self._refuse(self.launcher.bad_index, Cat(faults).any())

    def _multiplier(self) -> None:
        """Adds `factor * stride` to `total`, a bit a cycle: it is needed once a round."""
        m = self.m
        self.total = Signal(ADDRESS_BITS)
        self.stride = Signal(ADDRESS_BITS)
        self.factor = Signal(EXTENT_BITS)
        self.multiplied = self.factor == 0
        m.d.sync += [self.factor.eq(self.factor >> 1), self.stride.eq(self.stride << 1)]
        with m.If(self.factor[0]):
            m.d.sync += self.total.eq(self.total + self.stride)

    def _sum(self, base: Value, part: ArrayPart, factors: Sequence[Affine]) -> None:
        """Leaves `base` plus each factor times its stride in `total`, once `multiplied`."""
        self._assign(self.total, base)
        strides = [*self.given.strides[part.array], Const(part.element_bytes)]
        for factor, stride in zip(factors, strides, strict=True):
            if factor != Affine():
                both = Cat(self.stride, self.factor)
                wide = (stride | Const(0, ADDRESS_BITS)).as_unsigned()
                value = (self._held(factor) | Const(0, EXTENT_BITS))[:EXTENT_BITS]
                self._assign(both, Cat(wide, value), done=self.multiplied)

    def _look_up(self, step: Lookup) -> None:
        entry = table_entry(step.table, step.subscripts)
        self._sum(self.given.addresses[step.table], entry, entry.offsets)
        reading = self._assign(self.values[step.symbol], self.reader.value, done=self.reader.found)
        with self.m.If(reading & self.multiplied):
            self.m.d.comb += self.reader.wanted.eq(~self.launcher.ended)

    def _locate(self, name: str, part: ArrayPart) -> None:
        launcher, strides = self.launcher, self.given.strides[part.array]
        self._sum(self.given.addresses[part.array], part, part.offsets)
        self._assign(launcher.addresses[name], self.total, done=self.multiplied)
        for target, step in zip(launcher.strides[name], part.steps, strict=True):
            if sum(step) == 1 and not step[-1]:
                self.m.d.comb += target.eq(strides[step.index(1)])
            else:
                self._sum(Const(0), part, [Affine.of(factor) for factor in step])
                self._assign(target, self.total, done=self.multiplied)

    def _run(self) -> None:
        m, launcher = self.m, self.launcher
        counts, extents = launcher.counts, launcher.extents
        past = Cat(extents[name] > limit for name, limit in counts.limits.items())
        self._refuse(launcher.too_large, self._held(past.any()))
        empty = {name: self._held(extent == 0) for name, extent in extents.items()}
        nothing = [Cat(empty.get(n, 0) for n in t.shape).any() for t in launcher.system.outputs]
        m.d.sync += [
            launcher.blank.eq(Cat(empty.values()).any()),
            self.skipping.eq(Cat(nothing).all()),
        ]

        least = {name: self._held(Mux(empty[name], 1, extents[name])) for name in extents}
        load = self._act(lambda: None)
        step = self._act(lambda: None, counts.steps - 1) if counts.steps else Const(0)
        counts.build(m, least, load, step)
        self._assign(launcher.running, ~self.skipping, wait=SETTLE_CYCLES)
        self._assign(launcher.running, Const(0), SETTLE_CYCLES, launcher.finished | self.skipping)
        with m.If(launcher.running & launcher.bad_page):
            m.d.sync += launcher.bad_index.eq(1)

    def _advance(self) -> None:
        m, launcher, rounds = self.m, self.launcher, self.launcher.rounds
        terms = {symbol: self._held(term) for symbol, term in rounds.sums.items()}
        lasts = {
            name: self._held(self.values[name] == self._held(count - 1))
            for name, count in rounds.counters.items()
        }

        def effect() -> None:
            m.d.sync += [self.values[s].eq(self.values[s] + term) for s, term in terms.items()]
            carry: Value = Const(1)
            for name in reversed(list(lasts)):
                with m.If(carry):
                    m.d.sync += self.values[name].eq(Mux(lasts[name], 0, self.values[name] + 1))
                carry = carry & lasts[name]
            m.d.sync += launcher.ended.eq(carry | launcher.bad_index)

        self._act(effect)

    def _sequence(self) -> None:
        """One action is active at a time, and the first follows the last."""
        m = self.m
        longest = max(action.wait for action in self.actions)
        timer = Signal(range(longest + 1), init=self.actions[0].wait)
        with m.If(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        going = Signal()
        m.d.comb += going.eq((timer == 0) & ~self.launcher.ended)
        for action, following in zip(
            self.actions, self.actions[1:] + self.actions[:1], strict=True
        ):
            with m.If(going & action.active & action.done):
                action.effect()
                m.d.sync += [action.active.eq(0), following.active.eq(1), timer.eq(following.wait)]
