"""How the beats of a row lie across the lines of memory."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from cosmotron.rtl.dma.geometry import Geometry
from cosmotron.rtl.dma.pipeline import Stage, clamp, named


@dataclass(frozen=True)
class Slice:
    """One beat of a row. Lane 0 falls in the low line; later lanes may reach the high line."""

    phase: Value
    """The place of lane 0 in the low line."""
    mask: Value
    """The lanes that lie inside the tensor."""
    in_low: Value
    in_high: Value
    """Whether any of those lanes is in that line."""
    opens: Value
    closes: Value
    """Whether the first, or the last, of the row's elements inside the tensor is in this beat."""


def slice_row(
    m: Module, geometry: Geometry, stage: Stage, step: Value, span: data.View, stop: Value
) -> tuple[Slice, Value]:
    """Goes through the beats of `span`, up to column `stop`, one on each `step`.

    Gives the beat that `stage` holds, and whether the next step is the last of its row.
    """
    lanes, line = geometry.stream.lanes, geometry.line_elements
    beat = Signal(range(geometry.stream.row_beats))
    row_ends = named(m, "row_ends", beat == geometry.stream.row_beats - 1)
    with m.If(step):
        m.d.sync += beat.eq(Mux(row_ends, 0, beat + 1))

    column = beat << (lanes - 1).bit_length()
    to_skip = named(m, "to_skip", span.skip - column)
    to_stop = named(m, "to_stop", stop - column)
    begin = stage.hold("begin", clamp(to_skip, lanes), range(lanes + 1))
    end = stage.hold("end", clamp(to_stop, lanes), range(lanes + 1))
    phase = stage.hold("phase", span.phase + column, range(line))
    some = named(m, "some", begin < end)
    held = Slice(
        phase=phase,
        mask=named(m, "mask", Cat((begin <= lane) & (end > lane) for lane in range(lanes))),
        in_low=named(m, "in_low", some & (phase + begin < line)),
        in_high=named(m, "in_high", some & (phase + end > line)),
        opens=some & stage.hold("opens", to_skip >= 0),
        closes=some & stage.hold("closes", to_stop <= lanes),
    )
    return held, row_ends
