"""From the start of a tile to the address of each of its rows."""

from dataclasses import dataclass, fields
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.rtl.dma.geometry import ADDRESS_BITS, EXTENT_BITS, Geometry
from cosmotron.rtl.dma.pipeline import Stage, clamp, named


def span_layout(geometry: Geometry) -> data.StructLayout:
    """The columns of a row from `skip` up to `stop` lie inside the tensor; there may be none.

    `phase` is the place that column 0 has, or would have, in its line.
    """
    tile = geometry.stream.tile
    return data.StructLayout(
        {
            "phase": range(geometry.line_elements),
            "skip": range(tile.cols + 1),
            "stop": range(tile.cols + 1),
            "last_row": range(tile.rows),
            "last_col": range(tile.cols),
            "last": 1,
        }
    )


def row_layout(geometry: Geometry) -> data.StructLayout:
    """`line` and `offset` locate column `span.skip`. `index` counts the rows of the tile."""
    return data.StructLayout(
        {
            "span": span_layout(geometry),
            "line": geometry.line_bits,
            "offset": range(geometry.line_elements),
            "index": range(geometry.stream.tile.rows),
            "slot": range(geometry.cache_lines),
        }
    )


@dataclass(frozen=True)
class _Cut:
    """How a window meets its axis."""

    first: Value
    """The first element of the axis that is not before the window."""
    skip: Value
    stop: Value
    last_valid: Value

    def held(self, stage: Stage, axis: int) -> "_Cut":
        names = (field.name for field in fields(self))
        return _Cut(*(stage.hold(f"{name}{axis}", getattr(self, name)) for name in names))


class Rows(wiring.Component):
    """Lists every row of each commanded tile, with its address and its part inside the tensor.

    Latency: 5 cycles. Throughput: one row a cycle, across tiles too.
    """

    latency = 5

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        rows = stream.Signature(row_layout(geometry))
        super().__init__({**geometry.tensor_ports(), "o": Out(rows)})

    def attach(self, m: Module, owner: wiring.Component) -> None:
        """Takes the tensor and the commands from the ports of a loader or storer."""
        wiring.connect(m, wiring.flipped(owner.command), self.command)
        ours = [self.address, *self.strides, *self.extents]
        theirs = [owner.address, *owner.strides, *owner.extents]
        m.d.comb += [a.eq(b) for a, b in zip(ours, theirs, strict=True)]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry = self.geometry
        advance = Signal()
        m.d.comb += self.command.ready.eq(advance)

        measured = Stage(m, "measured", advance, self.command.valid)
        clipped = Stage(m, "clipped", advance, measured.valid)
        cuts = [self._cut(m, measured, axis).held(clipped, axis) for axis in range(geometry.rank)]

        scaled = Stage(m, "scaled", advance, clipped.valid)
        column_bytes = cuts[-1].first << exact_log2(geometry.element_bits // 8)
        terms = [scaled.hold("column", self.address + column_bytes, ADDRESS_BITS)]
        for axis, stride in enumerate(self.strides):
            terms.append(scaled.hold(f"bytes{axis}", cuts[axis].first * stride))
        cuts = [cut.held(scaled, axis) for axis, cut in enumerate(cuts)]

        located = Stage(m, "located", advance, scaled.valid)
        corner = located.hold("corner", sum(terms[1:], terms[0]), ADDRESS_BITS)
        inside = located.hold("inside", Cat(cut.skip < cut.stop for cut in cuts).all())
        cuts = [cut.held(located, axis) for axis, cut in enumerate(cuts)]

        finishing = self._walk(m, located.valid, corner, inside, cuts)
        m.d.comb += advance.eq(~located.valid | finishing)
        return m

    def _cut(self, m: Module, stage: Stage, axis: int) -> _Cut:
        length, fill = self.geometry.windows[axis]
        start = stage.hold(f"start{axis}", self.command.p.start[axis])
        room = stage.hold(f"room{axis}", self.extents[axis] - self.command.p.start[axis])
        before = start[-1]
        skip = Mux(before, Mux(start < -length, length, -start), 0)
        stop = named(m, f"stop{axis}", clamp(room, length), range(length + 1))
        last_valid = Const(length - 1) if fill else Mux(before | (stop == 0), length, stop) - 1
        return _Cut(
            first=Mux(before, 0, start[: EXTENT_BITS - 1]),
            skip=named(m, f"skip{axis}", skip, range(length + 1)),
            stop=stop,
            last_valid=named(m, f"last_valid{axis}", last_valid, range(length)),
        )

    def _walk(
        self, m: Module, valid: Value, corner: Value, inside: Value, cuts: list[_Cut]
    ) -> Value:
        """Steps through one tile's rows. The result is high as the last one is taken."""
        geometry, row = self.geometry, self.o.p
        one_row = _Cut(first=Const(0), skip=Const(0), stop=Const(1), last_valid=Const(0))
        rows, cols = [one_row, *cuts][-2:]
        stride = self.strides[-1] if geometry.stream.tile.rows > 1 else 0

        advance = named(m, "row_advance", ~self.o.valid | self.o.ready)
        index = Signal.like(row.index, name="index")
        last = named(m, "last", index == geometry.stream.tile.rows - 1)
        address = Signal(ADDRESS_BITS, reset_less=True)
        with m.If(advance & valid):
            m.d.sync += index.eq(Mux(last, 0, index + 1))
            m.d.sync += address.eq(Mux(index <= rows.skip, corner, address + stride))

        out = Stage(m, "row", advance, valid)
        present = inside & (index >= rows.skip) & (index < rows.stop)
        element = address[exact_log2(geometry.element_bits // 8) :]
        m.d.comb += [
            self.o.valid.eq(out.valid),
            Cat(row.offset, row.line).eq(element),
            row.index.eq(out.hold("index", index)),
            row.slot.eq(out.hold("slot", rows.first + index - rows.skip, row.slot.shape())),
            row.span.skip.eq(skip := out.hold("skip", cols.skip)),
            row.span.stop.eq(out.hold("stop", Mux(present, cols.stop, 0))),
            row.span.phase.eq(element[: len(row.offset)] - skip),
            row.span.last_row.eq(out.hold("last_row", rows.last_valid)),
            row.span.last_col.eq(out.hold("last_col", cols.last_valid)),
            row.span.last.eq(out.hold("last", last)),
        ]
        return advance & last
