"""From the start of a tile to the address of each of its rows."""

from dataclasses import dataclass, fields, replace

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out
from amaranth.utils import exact_log2

from cosmotron.plan.geometry import EXTENT_BITS, Geometry
from cosmotron.rtl.dma.modes import Mode
from cosmotron.rtl.dma.offsets import Offset
from cosmotron.rtl.dma.pipeline import PipelineStage, named
from cosmotron.rtl.dma.ports import array_members


def span_layout(geometry: Geometry) -> data.StructLayout:
    """The columns of a row from `skip` up to `stop` lie inside the tensor; there may be none.

    `phase` is the place that column 0 has, or would have, in its line.
    """
    tile = geometry.stream.tile
    return data.StructLayout(
        {
            "phase": range(geometry.line_elements),
            "skip": range(tile.cols),
            "stop": range(tile.cols + 1),
            "last_row": range(tile.rows),
            "last_col": range(tile.cols),
            "last": 1,
        }
    )


def row_layout(geometry: Geometry) -> data.StructLayout:
    """`line` and `offset` locate column `span.skip`, and `further` columns follow it.

    `index` counts the rows of the tile. With a panel, the row has a `slot` there, and `reach` more
    columns of the tensor follow within the panel's width.
    """
    return data.StructLayout(
        {
            "span": span_layout(geometry),
            "line": geometry.line_bits,
            "offset": range(geometry.line_elements),
            "further": range(geometry.stream.tile.cols),
            "index": range(geometry.stream.tile.rows),
            "slot": range(geometry.slots),
            "reach": range(geometry.panel.cols if geometry.panel else 0),
        }
    )


@dataclass(frozen=True)
class _Cut:
    """How a window meets its axis."""

    first: Value
    """The first element of the axis that is not before the window."""
    skip: Value
    stop: Value
    reach: Value
    """Where it would stop if it were as wide as the panel."""
    meets: Value
    """Low if the window ends before the axis begins; `skip` then has no meaning."""
    last_valid: Value

    def held(self, stage: PipelineStage, axis: int) -> "_Cut":
        names = (field.name for field in fields(self))
        return _Cut(*(stage.hold(f"{name}{axis}", getattr(self, name)) for name in names))


class Rows(wiring.Component):
    """Lists every row of each commanded tile, with its address and its part inside the tensor.

    The extents count as they are when the command is taken.
    Latency: `geometry.address_stages`. Throughput: one row a cycle, across tiles too, but no more
    tiles than `Offset` allows. A tile of several beats takes at least two cycles.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        rows = stream.Signature(row_layout(geometry))
        super().__init__({**array_members(geometry), "o": Out(rows)})

    def attach(self, m: Module, owner: wiring.Component) -> None:
        """Takes the tensor and the commands from the ports of a loader or storer."""
        wiring.connect(m, wiring.flipped(owner.command), self.command)
        ours = [self.address, *self.strides, *self.extents]
        theirs = [owner.address, *owner.strides, *owner.extents]
        m.d.comb += [a.eq(b) for a, b in zip(ours, theirs, strict=True)]
        if self.geometry.modes[1:]:
            m.d.comb += self.mode.eq(owner.mode)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, starts = self.geometry, self.command.p.start
        advance, self._mode = Signal(), Mode(m, self)
        origin, *strides = map(self._in_elements, (self.address, *self.strides))

        firsts = [
            named(m, f"first{axis}", Mux(start[-1], 0, start[: EXTENT_BITS - 1]))
            for axis, start in enumerate(starts)
        ]
        offset = Offset(m, advance, self.command, firsts[:-1], strides)
        measured, clipped, *between, located = offset.stages
        cuts = [self._cut(m, measured, clipped, axis, first) for axis, first in enumerate(firsts)]
        for stage in between:
            cuts = [cut.held(stage, axis) for axis, cut in enumerate(cuts)]

        column = located.hold("column", origin + cuts[-1].first, len(origin))
        inside = located.hold("inside", Cat(c.meets & (c.skip < c.stop) for c in cuts).all())
        cuts = [cut.held(located, axis) for axis, cut in enumerate(cuts)]

        corner: tuple[Value, Value] = column, offset.total
        walked, loads = located, advance
        if geometry.copies_corner:
            # The walk gets a copy, so that no stall reaches the stages above within a cycle.
            loads = Signal()
            walked = PipelineStage(m, "walked", loads, located.valid)
            corner = walked.hold("column", column), walked.hold("offset", offset.total)
            inside = walked.hold("inside", inside)
            cuts = [cut.held(walked, axis) for axis, cut in enumerate(cuts)]
            m.d.comb += advance.eq(~located.valid)
            with m.If(located.valid & loads):
                m.d.sync += located.valid.eq(0)

        stride = strides[-1] if geometry.stream.tile.rows > 1 else Const(0)
        finishing = self._walk(m, walked.valid, corner, stride, inside, cuts)
        m.d.comb += loads.eq(~walked.valid | finishing)
        return m

    def _in_elements(self, bytes: Value) -> Value:
        return Cat(Const(0, 3), bytes)[exact_log2(self.geometry.element_bits) :]

    def _cut(
        self, m: Module, measured: PipelineStage, clipped: PipelineStage, axis: int, first: Value
    ) -> _Cut:
        """Clips the window to the tensor along one axis, in those two stages."""
        length, _ = self.geometry.windows[axis]
        start, bits = self.command.p.start[axis], (length - 1).bit_length()
        room = measured.hold(f"room{axis}", self.extents[axis] - start)
        before = measured.hold(f"before{axis}", start[-1])
        near = measured.hold(f"near{axis}", start[bits:].all())
        low = measured.hold(f"low{axis}", start[:bits])

        def own_length(name: str, times: int, plus: int) -> Value:
            return self._mode.constant(f"{name}{axis}", lambda g: times * g.windows[axis][0] + plus)

        reach: Value = Const(0, 0)
        if axis == self.geometry.rank - 1:
            reach = _clipped(m, "reach", room, self._mode.constant("widest", lambda g: g.run_cols))
        cut = _Cut(
            first=measured.hold(f"first{axis}", first),
            skip=named(m, f"skip{axis}", Mux(before, -low, 0), range(length)),
            stop=_clipped(m, f"stop{axis}", room, own_length("length", 1, 0)),
            reach=reach,
            meets=~before | near & (low > own_length("too_low", -1, 1 << bits)),
            last_valid=Const(0, 0),
        ).held(clipped, axis)
        fill = self._mode.constant(f"fills{axis}", lambda mode: mode.windows[axis][1])
        uncut = clipped.hold(f"before{axis}", before) | (cut.stop == 0) | fill
        last_valid = Mux(uncut, own_length("last", 1, -1), cut.stop - 1)
        return replace(cut, last_valid=named(m, f"last_valid{axis}", last_valid, range(length)))

    def _walk(
        self,
        m: Module,
        valid: Value,
        corner: tuple[Value, Value],
        stride: Value,
        inside: Value,
        cuts: list[_Cut],
    ) -> Value:
        """Steps through one tile's rows, from the sum `corner`. High as the last one is taken."""
        row = self.o.p
        zero, one = Const(0), Const(1)
        one_row = _Cut(first=zero, skip=zero, stop=one, reach=zero, meets=one, last_valid=zero)
        rows, cols = [one_row, *cuts][-2:]

        advance = named(m, "row_advance", ~self.o.valid | self.o.ready)
        index, last = self._mode.counter("index", lambda g: g.stream.tile.rows, advance & valid)
        moving = Signal()
        reached = named(m, "reached", moving | (index == rows.skip))
        with m.If(advance & valid):
            m.d.sync += moving.eq(reached & ~last)

        out = PipelineStage(m, "row", advance, valid)
        element = Signal(len(corner[0]), reset_less=True)
        with m.If(advance):
            m.d.sync += element.eq(Mux(moving, element, corner[0]) + Mux(moving, stride, corner[1]))
        present = inside & reached & (index < rows.stop)
        m.d.comb += [
            self.o.valid.eq(out.valid),
            Cat(row.offset, row.line).eq(element),
            row.further.eq(out.hold("further", cols.stop - cols.skip - 1, row.further.shape())),
            row.index.eq(out.hold("index", index)),
            row.slot.eq(out.hold("slot", self._slot(cuts, rows.first + index - rows.skip))),
            row.reach.eq(out.hold("reach", cols.reach - cols.skip - 1, row.reach.shape())),
            row.span.skip.eq(skip := out.hold("skip", cols.skip)),
            row.span.stop.eq(out.hold("stop", Mux(present, cols.stop, 0))),
            row.span.phase.eq(element[: len(row.offset)] - skip),
            row.span.last_row.eq(out.hold("last_row", rows.last_valid)),
            row.span.last_col.eq(out.hold("last_col", cols.last_valid)),
            row.span.last.eq(out.hold("last", last)),
        ]
        return advance & last

    def _slot(self, cuts: list[_Cut], row: Value) -> Value:
        """A row's place in the panel: the low bits of its index along each axis."""
        indices = [*(cut.first for cut in cuts[:-2]), row]

        def slot(mode: Geometry) -> Value:
            lengths = mode.panel.lengths if mode.panel else ()
            return Cat(at[: exact_log2(n)] for at, n in zip(indices, lengths, strict=False))

        return self._mode.choice(slot)


def _clipped(m: Module, name: str, room: Value, length: Value) -> Value:
    """`room`, but no less than 0 and no more than `length`."""
    whole = room[len(length) :].any() | (room[: len(length)] > length)
    return named(m, name, Mux(room[-1], 0, Mux(whole, length, room)), len(length))
