"""How the beats of a row lie across the lines of memory.

A line is a number of groups, each as wide as a beat. An element's position is its place in its
group, so the lanes of a beat have all the positions, rotated.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from cosmotron.rtl.dma.modes import Mode
from cosmotron.rtl.dma.pipeline import PipelineStage, lowest, named
from cosmotron.rtl.verilog.datasheet import Datasheet
from cosmotron.rtl.verilog.library import shared


@dataclass(frozen=True)
class Slice:
    """One beat of a row. Lane 0 falls in the low line; later lanes may reach the high line."""

    position: Value
    group: Value
    """Where lane 0 lies in the low line."""
    mask: Value
    """The lanes that lie inside the tensor."""
    in_low: Value
    in_high: Value
    """Whether any of those lanes is in that line."""


class Slicer:
    """Goes through the beats of each span, one on each `step`."""

    def __init__(self, m: Module, engine: wiring.Component, span: data.View, step: Value) -> None:
        lanes = engine.geometry.stream.lanes
        self._m, self._span, self._lanes, self._bits = m, span, lanes, exact_log2(lanes)
        self.beat, self.row_ends = Mode(m, engine).counter(
            "beat", lambda mode: -(-mode.stream.tile.cols // lanes), step
        )

    @property
    def opens(self) -> Value:
        """Whether the row's first element inside the tensor, if there is one, is in this beat."""
        return self.beat == self._span.skip[self._bits :]

    def before(self, name: str, column: Value) -> Value:
        """The lanes of this beat that lie before a column."""
        whole = named(self._m, f"all_before_{name}", self.beat < column[self._bits :])
        some = named(self._m, f"some_before_{name}", self.beat == column[self._bits :])
        return Cat(whole | some & bit for bit in lowest(column[: self._bits], self._lanes))

    def hold(self, stage: PipelineStage, allowed: Value) -> Slice:
        """The beat that `stage` holds, with no lanes but the `allowed` ones."""
        m, span, lanes = self._m, self._span, self._lanes
        inside = self.before("stop", span.stop) & ~self.before("skip", span.skip)
        mask = stage.hold("mask", inside & allowed)
        position, groups = span.phase[: self._bits], span.phase[self._bits :]
        position = stage.hold("position", position)
        group = stage.hold("group", groups + self.beat, len(groups))
        wraps = lowest(position, lanes)[::-1]
        high = named(m, "high", Mux(group.all(), wraps, 0))
        in_low = named(m, "in_low", (mask & ~high).any())
        return Slice(position, group, mask, in_low, named(m, "in_high", (mask & high).any()))


class Rotator(wiring.Component):
    """Turns `i` left by `step` bits times `amount`, which has one or two bits. Latency 0.

    As a module of its own it takes one six-input LUT a bit; merged with its neighbours, about two.
    """

    def __init__(self, width: int, step: int, levels: int) -> None:
        self.step = step
        super().__init__({"i": In(width), "amount": In(levels), "o": Out(width)})

    @property
    def datasheet(self) -> Datasheet:
        width, ways = len(self.i), 1 << len(self.amount)
        work = f"o = the {width} bits of i, rotated left by {self.step} * amount. Latency 0."
        return Datasheet("rotator", f"{width}_by{self.step}s", [work], [f"{ways}way"])

    def elaborate(self, platform: object) -> Module:
        m, value = Module(), self.i
        for level, bit in enumerate(self.amount):
            turned = Mux(bit, value.rotate_left(self.step << level), value)
            value = named(m, f"turned{level}", turned)
        m.d.comb += self.o.eq(value)
        return m


def rotate(m: Module, words: Sequence[Value], amount: Value, first: int, up: bool) -> list[Value]:
    """`words` moved round by `amount << first` places."""
    value, step = Cat(words), len(words[0]) * (1 if up else -1) << first
    for level in range(0, len(amount), 2):
        digit = amount[level : level + 2]
        rotator = shared(Rotator, len(value), step << level, len(digit))
        m.submodules[f"rotator{first + level}"] = rotator
        m.d.comb += rotator.i.eq(value), rotator.amount.eq(digit)
        value = rotator.o
    return split(value, len(words))


def split(value: Value, count: int) -> list[Value]:
    width = len(value) // count
    return [value[n * width : (n + 1) * width] for n in range(count)]
