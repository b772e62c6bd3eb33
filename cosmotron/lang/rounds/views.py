"""Reads one line of `views`, such as `A[m < M, k < K] = X[sum_before(M) + m, k]`."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from cosmotron.errors import Position, suggest
from cosmotron.ir.rounds import Paging, View
from cosmotron.lang.equations.column_major import swapped
from cosmotron.lang.equations.scope import check_rank
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.lang.rounds.steps import RoundSteps
from cosmotron.poly.affine import Affine

_FORM = "A view is `A[m < M, k < K] = X[sum_before(M) + m, k]`."
_PAGED_FORM = "A paged axis is `keys[t < L, d < D] = K[pages[b, t // S], t % S, d]`."


@dataclass(frozen=True)
class WrittenView:
    name: str
    shape: list[str | int]
    """As it is written. `view` has the axes as they lie in memory."""
    view: View
    largest: dict[str, int]
    """How long the tensor lets each size be, at the spec's values."""
    position: Position


def read_view(statement: Statement, steps: RoundSteps, transposed: Collection[str]) -> WrittenView:
    """Parses a view. One of a column-major tensor, named in `transposed`, is column-major too."""
    if statement.value.kind != "access" or statement.value.text not in transposed:
        return _Reader(statement, steps, column_major=False).read()
    target, source = swapped(statement.target), swapped(statement.value)
    in_memory = replace(statement, target=target, value=source)
    written = _Reader(in_memory, steps, column_major=True).read()
    *leading, cols, rows = written.shape
    return replace(written, shape=[*leading, rows, cols])


class _Reader:
    def __init__(self, statement: Statement, steps: RoundSteps, column_major: bool) -> None:
        self.target, self.source, self.steps = statement.target, statement.value, steps
        self.column_major = column_major
        if statement.condition:
            raise statement.condition.error("a view has no condition", _FORM)
        for side in (self.target, self.source):
            if side.kind != "access":
                raise side.error("expected a tensor with subscripts", _FORM)
        tensors = steps.spec.inputs | steps.spec.outputs
        if self.source.text not in tensors:
            cause = f"unknown tensor '{self.source.text}'"
            raise self.source.error(cause, suggest(self.source.text, tensors))
        check_rank(self.source, tensors[self.source.text])
        self.is_output = self.source.text in steps.spec.outputs
        self.axes: dict[str, str | int] = {}
        for part in self.target.children:
            self._add_axis(part)
        self.paging = self._find_paging()

    def _add_axis(self, part: Syntax) -> None:
        spec = self.steps.spec
        if part.kind != "comparison" or part.text != "<" or part.children[0].kind != "name":
            raise part.error("expected an axis and its size, such as m < M", _FORM)
        name, size = part.children
        if name.text in (*self.axes, *spec.sizes, *spec.for_each):
            raise name.error(f"the name '{name.text}' is taken", "Give the axis another.")
        if size.kind == "number" and size.text.isdigit():
            self.axes[name.text] = int(size.text)
        elif size.kind == "name" and size.text in spec.sizes:
            self.axes[name.text] = size.text
        else:
            remedy = f"Name it under `sizes`. {suggest(size.text, spec.sizes)}"
            raise size.error("expected a size or a number", remedy)

    def _axes_in(self, part: Syntax) -> list[str]:
        return [name for name in part.names() if name in self.axes]

    def _find_paging(self) -> Paging | None:
        """Finds the page table, if a subscript is a table entry chosen by an axis of the view."""
        found = [
            (axis, part)
            for axis, part in enumerate(self.source.children)
            if part.kind == "access" and self._axes_in(part)
        ]
        if not found:
            return None
        page_axis, table = found[-1]
        if len(found) > 1 or self.is_output:
            cause = "only inputs can be paged" if self.is_output else "a view has one paged axis"
            raise table.error(cause, "Read the table once a round, by its counters.")
        self.steps.table_extents(table)
        *leading, entry = table.children
        names, lengths = self._axes_in(table), []

        def page(part: Syntax) -> Affine | None:
            divided = part.kind == "binary" and part.text == "//"
            axis = part.children[0] if divided else part
            if axis.kind != "name" or axis.text not in self.axes:
                return None
            lengths.append(self._length(part) if divided else 1)
            return Affine.of(axis.text)

        first = self.steps.affine(entry, page) - Affine.of(names[0])
        stray = first.symbols & self.axes.keys() or any(map(self._axes_in, leading))
        if stray or len(lengths) != 1:
            raise table.error("a table is read in order, along its last axis", _PAGED_FORM)
        if not lengths[0]:
            raise entry.error("a page has at least one element", _PAGED_FORM)
        subscripts = (*map(self.steps.affine, leading), first)
        self.steps.require_inside(table, list(subscripts[:-1]))
        return Paging(
            list(self.axes).index(names[0]), lengths[0], page_axis, table.text, subscripts
        )

    def _length(self, division: Syntax) -> int:
        return max(self.steps.constant(self.steps.affine(division.children[1]), division), 0)

    def _axis(self, part: Syntax) -> Affine | None:
        """The symbol of a view's axis. For the paged axis it means the place within a page."""
        paging = self.paging
        paged = list(self.axes)[paging.axis] if paging else None
        if part.kind == "access" and self._axes_in(part):
            raise part.error("a page number is a whole subscript", _PAGED_FORM)
        if paging and part.text == "%" and part.children[0].text == paged:
            if self._length(part) != paging.length:
                raise part.error(f"the pages here are {paging.length} long", _PAGED_FORM)
            return Affine.of(part.children[0].text)
        if part.kind != "name" or part.text not in self.axes:
            return None
        if part.text == paged:
            raise part.error(f"'{paged}' is paged, so it needs its place in a page", _PAGED_FORM)
        return Affine.of(part.text)

    def read(self) -> WrittenView:
        offsets, columns = [], []
        for axis, part in enumerate(self.source.children):
            is_page = self.paging and axis == self.paging.page_axis
            subscript = Affine() if is_page else self.steps.affine(part, self._axis)
            factors = dict(subscript.terms)
            column = [factors.pop(name, 0) for name in self.axes]
            offset = Affine.sum(factors.items(), subscript.constant)
            if offset.symbols & self.axes.keys() or min(column) < 0:
                remedy = "Add each axis, times a positive constant if need be."
                raise part.error("a view's axes run forward in even steps", remedy)
            offsets.append(offset)
            columns.append(column)
        view = View(
            self.source.text, tuple(offsets), tuple(zip(*columns, strict=True)), self.paging
        )
        is_contiguous = view.steps[-1] == (0,) * (len(offsets) - 1) + (1,)
        if self.column_major and not (is_contiguous and len(self.axes) > 1):
            raise self.source.error(
                f"{view.tensor} is column-major, so a view's last axis but one must run down its "
                "columns, in steps of 1",
                "Keep the tensor's last two axes in their order, or leave it row-major.",
            )
        if not is_contiguous:
            last = list(self.axes)[-1]
            raise self.source.error(
                f"a view's last axis, {last}, must run along its tensor's last, in steps of 1",
                "Keep the tensor's order in the view, and write .T in the recurrences.",
            )
        if self.is_output:
            self._check_distinct(view)
        largest = self._bound(view)
        return WrittenView(
            self.target.text, list(self.axes.values()), view, largest, self.target.position
        )

    def _check_distinct(self, view: View) -> None:
        """No element of an output may be in its view twice: the writes would race."""
        sizes, told_apart = list(self.axes.values()), set()
        for column in zip(*view.steps, strict=True):
            moving = sorted((step, axis) for axis, step in enumerate(column) if step)
            reach = 0
            for step, axis in moving:
                size = sizes[axis]
                if step <= reach or (axis != moving[-1][1] and size in self.steps.formulas):
                    break
                if axis != moving[-1][1]:
                    reach += step * (self.steps.constant(Affine.of(size), self.source) - 1)
            else:
                told_apart |= {axis for _, axis in moving}
        if len(told_apart) < len(sizes):
            cause = f"elements of the view {self.target.text} overlap in the output {view.tensor}"
            raise self.source.error(cause, "Give each axis a step past the reach of the others.")

    def _bound(self, view: View) -> dict[str, int]:
        """Adds the checks that the view lies inside its tensor, and its pages in their table."""
        steps, paging, name = self.steps, view.paging, self.target.text
        lengths = [Affine.of(size) for size in self.axes.values()]
        largest: dict[str, int] = {}

        def fit(start: Affine, end: Affine, extent: Affine, where: str, part: Syntax) -> None:
            for value, low, verb in ((start, 0, "starts"), (end, None, "ends")):
                fault = f"the view {name} {verb} at {{value}} in {where}, of length {{high}}"
                steps.require(value, low, extent, fault, part.position)

        def note(axis: int, most: int) -> None:
            if isinstance(size := list(self.axes.values())[axis], str):
                largest[size] = min(most, largest.get(size, most))

        if paging:
            table = self.source.children[paging.page_axis]
            entries, first = steps.extents(paging.table)[-1], paging.first[-1]
            # Counted in elements, the check needs no divider.
            start, room = first * paging.length, entries * paging.length
            where = f"the pages that a row of {paging.table} lists"
            fit(start, start + lengths[paging.axis], room, where, table)
            note(paging.axis, entries.evaluate(steps.values) * paging.length)
            lengths[paging.axis] = Affine.of(paging.length)
        for axis, extent in enumerate(steps.extents(view.tensor)):
            if paging and axis == paging.page_axis:
                continue
            end = view.offsets[axis] + 1
            for own, (step, length) in enumerate(zip(view.steps, lengths, strict=True)):
                end += (length - 1) * step[axis]
                if step[axis] and not (paging and own == paging.axis):
                    note(own, (extent.evaluate(steps.values) - 1) // step[axis] + 1)
            where = f"axis {axis} of {view.tensor}"
            fit(view.offsets[axis], end, extent, where, self.source.children[axis])
        return largest
