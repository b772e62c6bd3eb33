"""The C++ statements that say where a tile lies in one of its tensor's arrays."""

from dataclasses import replace

from cosmotron.formats.format import MX_BLOCK
from cosmotron.hls.functions import Function
from cosmotron.hls.interface import extent_symbol, stride_names
from cosmotron.ir.system import System
from cosmotron.ops.operation import Load, Store, Window
from cosmotron.ops.scales import in_scale_order, scale_windows
from cosmotron.plan.addressing import addressed_sizes, paging_of
from cosmotron.plan.merged import Merged, piece_windows
from cosmotron.plan.panels import Panel
from cosmotron.poly.affine import Affine

_PAGE, _IN_PAGE = "page.number", "page.extent"


def size_of(system: System, name: str) -> Affine:
    """A size as a number if it is fixed, and else as its symbol."""
    return Affine.of(system.sizes[name].value if system.sizes[name].fixed else name)


class Addresses:
    """Declares `cut` in a function's loop, from an array's offset and strides as its parameters."""

    def __init__(self, function: Function, array: str, merged: Merged | None = None) -> None:
        operation, system = function.process.operation, function.region.network.system
        assert isinstance(operation, Load | Store)
        self._scope, self._tensor = function.scope(), system.tensors[operation.tensor]
        self._is_scales = array != operation.tensor
        self._paging = paging_of(system, operation.tensor)
        self._windows = piece_windows(operation.windows, merged)
        self._loops = merged.loops if merged else ()
        self._extents = [_extent(system, n) for n in addressed_sizes(system, operation.tensor)]
        self._offset = function.takes("uint64_t", function.spelling.name("offset", array))
        names = stride_names(system, array, function.spelling)
        self._strides = [function.takes("uint32_t", name) for name in names]

    def of_tile(self, page: str = "") -> list[str]:
        """In a paged view, `page` gives the number of the page that holds the loop's `row`.

        For a merged tile, it is the piece that the counters `along0`, `along1` and so on pick.
        """
        scope, paging = self._scope, self._paging
        if not paging:
            counts = [scope.declare(loop.counter, f"along{loop.axis}") for loop in self._loops]
            return [*counts, *self._in_array("cut")]
        along, first = self._windows[paging.axis], scope.declare(_PAGE, page)
        if self._crosses_pages:
            self._windows = (Window(Affine(), 1), *self._windows)
            start = f"{scope.affine(Affine.of(_PAGE))} * {self._strides[0]}"
            in_page = f"const Cut cut = whole.in_page(row, {paging.length}, {start});"
            return [first, *self._in_array("whole"), in_page]
        place = f"{scope.affine(along.start)}, {scope.affine(self._extents[1 + paging.axis])}"
        extent = scope.declare(_IN_PAGE, f"page_extent({place}, {paging.length})")
        windows = [Window(Affine.of(_PAGE), 1), *self._windows]
        windows[1 + paging.axis] = replace(along, start=along.start % paging.length)
        self._windows, self._extents[1 + paging.axis] = tuple(windows), Affine.of(_IN_PAGE)
        return [first, extent, *self._in_array("cut")]

    def of_page_number(self) -> list[str]:
        """For the table of a paged view: the one entry that the loop's `row` needs."""
        assert self._paging
        scope, axis, length = self._scope, self._paging.axis, self._paging.length
        along = self._windows[axis]
        place = scope.affine(along.start)
        if self._crosses_pages:
            place += " + row" + f" * {along.step}" * (along.step > 1)
        pages = scope.affine((self._extents[1 + axis] + (length - 1)) // length)
        entry = f"Window{{floor_div({place}, {length}), {pages}, false}}"
        rows = "Window{0, row + 1, true}"
        return [f"const Cut cut = {{true, Index({self._offset}), 0, {rows}, {entry}}};"]

    def slot(self, panel: Panel | None, row: str) -> str:
        """After `of_tile`, which row of a panel a row of the tile is: its indices' low bits."""
        terms, rows = list[str](), 1
        places = [f"({self._scope.affine(window.start)})" for window in self._windows[:-2]]
        places.append(f"cut.rows.place({row})")
        for length, place in zip(
            (panel.lengths if panel else ())[::-1], places[::-1], strict=False
        ):
            if length > 1:
                terms.insert(0, f"({place} & {length - 1})" + f" * {rows}" * (rows > 1))
                rows *= length
        return " + ".join(terms) or "0"

    @property
    def _crosses_pages(self) -> bool:
        assert self._paging
        along = self._windows[self._paging.axis]
        return bool(self._paging.length % along.length) or along.step > 1

    def _in_array(self, name: str) -> list[str]:
        """A vector is a matrix of one row."""
        scope, extents, strides = self._scope, self._extents, self._strides
        if self._is_scales:
            axis = self._tensor.blocked_axis
            extents = in_scale_order(extents, axis, Affine.of(1))
            extents[-2] = (extents[-2] + (MX_BLOCK - 1)) // MX_BLOCK
            self._windows, strides = scale_windows(self._windows, axis), strides or ["1"]
        starts = [scope.affine(window.start) for window in self._windows]
        windows = [
            f"Window{{{start}, {scope.affine(extent)}, {str(window.fill).lower()}"
            f"{f', {window.step}' * (window.step > 1)}}}"
            for start, extent, window in zip(starts, extents, self._windows, strict=True)
        ]
        offsets = [f"Index({at}) * {step}" for at, step in zip(starts[:-2], strides, strict=False)]
        members = [
            " && ".join(f"{window}.holds(0)" for window in windows[:-2]) or "true",
            " + ".join([f"Index({self._offset})", *offsets]),
            strides[-1] if strides else "0",
            *(["Window{0, 1, false}"] * 2 + windows)[-2:],
        ]
        *others, last = (f"    {member}" for member in members)
        return [f"const Cut {name} = {{", *(f"{line}," for line in others), f"{last}}};"]


def _extent(system: System, name: str) -> Affine:
    return Affine.of(extent_symbol(name)) if name in system.round_sizes else size_of(system, name)
