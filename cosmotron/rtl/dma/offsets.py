"""The sum of a tile's starts times the strides."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream

from cosmotron.rtl.dma.pipeline import PipelineStage, named

DIGIT_BITS = 17
"""The widest unsigned factors that one DSP block takes on every device."""


class Offset:
    """A pipeline that takes `commands` and gives `total`, with one DSP block for each stride.

    Throughput: one command a cycle, or one in four where a factor has a second digit: the four
    products of digits then follow each other, the highest first. Other values can travel in
    `stages`, of which the first loads with the command and the last holds `total`.
    """

    def __init__(
        self,
        m: Module,
        advance: Value,
        commands: stream.Interface,
        starts: Sequence[Value],
        strides: Sequence[Value],
    ) -> None:
        high, repeats = Signal(2, name="high_digits"), Signal(name="repeats")
        m.d.comb += commands.ready.eq(advance & ~repeats)
        upper = Cat(factor[DIGIT_BITS:] for factor in (*starts, *strides))
        long = named(m, "long", commands.valid & upper.any())
        with m.If(advance):
            m.d.sync += high.eq(Mux(repeats, high - 1, long.replicate(2)))
            m.d.sync += repeats.eq(Mux(repeats, high[1], long))
        measured = PipelineStage(m, "measured", commands.ready, commands.valid)

        # Only the last of a command's products is valid. Those before it are `partial`.
        split = PipelineStage(m, "split", advance, measured.valid & ~repeats)
        multiplied = PipelineStage(m, "multiplied", advance, split.valid)
        self.stages = [measured, split, multiplied]
        terms: list[Value] = []
        for axis, (start, stride) in enumerate(zip(starts, strides, strict=True)):
            start = measured.hold(f"factor{axis}", start)
            start = split.hold(f"start{axis}", _digit(start, high[1]))
            stride = split.hold(f"stride{axis}", _digit(stride, high[0]))
            terms.append(multiplied.hold(f"product{axis}", start * stride))
        while len(terms) > 1:
            added = PipelineStage(m, f"added{len(terms)}", advance, self.stages[-1].valid)
            self.stages.append(added)
            pairs = range(0, len(terms), 2)
            terms = [added.hold(f"sum{n}", sum(terms[n + 1 : n + 2], terms[n])) for n in pairs]

        partial, moves_up = repeats, high[0]
        for stage in self.stages[1:]:
            partial = stage.hold("partial", partial, reset=True)
            moves_up = stage.hold("moves_up", moves_up)
        located = PipelineStage(m, "located", advance, self.stages[-1].valid)
        self.stages.append(located)
        self.total: Value = Const(0)
        if terms:
            width = len(starts[0]) + len(strides[0]) + (len(strides) - 1).bit_length()
            self.total = total = Signal(width, name="offset", reset_less=True)
            earlier = Mux(located.hold("moves_up", moves_up), total << DIGIT_BITS, total)
            earlier = Mux(located.hold("partial", partial, reset=True), earlier, 0)
            with m.If(advance):
                m.d.sync += total.eq(earlier + terms[0])


def _digit(factor: Value, high: Value) -> Value:
    return Mux(high, factor[DIGIT_BITS:], factor[:DIGIT_BITS])
