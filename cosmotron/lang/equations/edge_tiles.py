"""Settles where a tile ends that is read with `pad` or through `element`.

Such a tile does not end where its tensor does. `X[i + element(k)]` has an element for each one of
`i`'s tile, and with a pad value those past the end of `X` count too. A loader can only cut a tile
at the tensor's end or fill it to its full length. Mostly that will do, because a store or another
operand cuts it later. Where none does, an operator after the loader cuts it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cosmotron.ir.axes import COLS, ROWS, axis_length, source_axes
from cosmotron.ir.system import Equation, Expression, Read, Tensor
from cosmotron.lang.equations import index_arithmetic
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Syntax
from cosmotron.ops.operation import (
    CONVERT,
    Count,
    Elementwise,
    Load,
    Matmul,
    Reduce,
    Store,
    TileType,
    Window,
)
from cosmotron.poly.affine import Affine

_FIRST_OF_TWO = Elementwise("where", (1.0, None, None))
"""Gives its first operand, with as many valid elements as the shorter of the two has."""

_Use = tuple[bool, frozenset[Affine]]
"""Whether an axis is reduced inside the tile or else stored, and the spans that cut it first."""

_REDUCED: _Use = (True, frozenset())


def span_of(
    subscript: Syntax, window: Window, size: str, tensor: Tensor, scope: Scope
) -> Affine | None:
    """How many elements of its size remain from this tile on, for a subscript `i + offset`."""
    in_elements = any(part.is_call("element") for part in subscript.walk())
    if window.length == 1 or not (in_elements or tensor.pad is not None):
        return None
    steps, divided = dict(window.start.terms), window.start.divided_symbols
    indices = [
        index
        for index in scope.tile_indices(subscript)
        if steps.get(index) == window.length == scope.sizes[scope.indices[index]].tile
        and index not in divided
    ]
    if len(indices) > 1:
        indices = [index for index in indices if scope.indices[index] == size]
    if len(indices) != 1:
        return None
    extent, first = scope.extent(scope.indices[indices[0]]), Affine.of(indices[0]) * window.length
    if not in_elements:
        offset = index_arithmetic.affine(subscript, scope, size) - Affine.of(indices[0])
        if offset.constant <= 0 and all(factor < 0 for _, factor in offset.terms):
            return extent - window.start  # an earlier tile of the index, which is whole
    return extent - first


def with_edge_tiles(equations: Sequence[Equation], scope: Scope) -> Sequence[Equation]:
    parts = (part.operation for equation in equations for part in equation.value.walk())
    if not any(isinstance(load, Load) and _is_open(load, scope) for load in parts):
        return equations
    edges = _Edges(equations, scope)
    return [replace(equation, value=edges.settled(equation.value)) for equation in equations]


def _is_open(load: Load, scope: Scope) -> bool:
    """Whether the tile may end elsewhere than its tensor."""
    padded = scope.tensors[load.tensor].pad is not None
    return any(w.length > 1 and (padded or w.span is not None) for w in load.windows)


class _Edges:
    """Follows each axis of each stored or reduced tile back to the loads that it comes from."""

    def __init__(self, equations: Sequence[Equation], scope: Scope) -> None:
        self.scope = scope
        self.uses: dict[tuple[Load | str, int], set[_Use]] = defaultdict(set)
        self.values: dict[str, list[Expression]] = defaultdict(list)
        pending: list[tuple[Expression, int, _Use]] = []
        for equation in equations:
            if isinstance(store := equation.target, Store):
                for axis in (ROWS, COLS)[-len(store.windows) :]:
                    room = frozenset({self.room(store, axis)})
                    pending.append((equation.value, axis, (False, room)))
            else:
                self.values[equation.name].append(equation.value)
            for part in equation.value.walk():
                pending += self.reduced_by(part)
        while pending:
            pending += self.sources(*pending.pop())

    def room(self, access: Load | Store, axis: int) -> Affine:
        """The elements that a window could take before its tensor ends."""
        size, window = self.scope.tensors[access.tensor].shape[axis], access.windows[axis]
        return (self.scope.extent(size) - window.start + (window.step - 1)) // window.step

    def reduced_by(self, part: Expression) -> Iterator[tuple[Expression, int, _Use]]:
        match part.operation:
            case Reduce():
                yield part.operands[0], COLS, _REDUCED
            case Elementwise() if part.type.format.is_scaled:
                yield part.operands[0], COLS, _REDUCED  # to a block's scale
            case Matmul(transpose_a=transpose_a, transpose_b=transpose_b):
                a = part.operands[0], ROWS if transpose_a else COLS
                b = part.operands[1], COLS if transpose_b else ROWS
                yield *a, (True, self.spans(*b))
                yield *b, (True, self.spans(*a))

    def sources(
        self, part: Expression, axis: int, use: _Use
    ) -> Iterator[tuple[Expression, int, _Use]]:
        operation, (reduced, cuts) = part.operation, use
        if isinstance(operation, Load):
            self.uses[operation, axis].add(use)
        elif isinstance(operation, Read):
            # What a reduction's other operand cuts holds only at the reader's own point.
            here = operation.point == tuple(map(Affine.of, self.scope.indices))
            use = use if here or not reduced else _REDUCED
            if use not in self.uses[operation.variable, axis]:
                self.uses[operation.variable, axis].add(use)
                yield from ((value, axis, use) for value in self.values[operation.variable])
        else:
            cuts |= self.spans(part, axis) if reduced else frozenset()
            yield from ((*source, (reduced, cuts)) for source in source_axes(part, axis))

    def spans(self, part: Expression, axis: int) -> frozenset[Affine]:
        """The valid lengths of the unpadded tiles that limit this axis of the value."""
        load = part.operation
        if isinstance(load, Load) and axis_length(part, axis) > 1:
            window = load.windows[axis]
            if self.scope.tensors[load.tensor].pad is None or self.is_cut_by_tensor(load, axis):
                return frozenset({self.room(load, axis)} if not window.fill else ())
        return frozenset().union(*(self.spans(*source) for source in source_axes(part, axis)))

    def is_cut_by_tensor(self, load: Load, axis: int) -> bool:
        window = load.windows[axis]
        return window.span == self.room(load, axis) and not window.fill

    def settled(self, part: Expression) -> Expression:
        """The expression with each load set to fill or to stop short, and cut if need be."""
        load = part.operation
        if not isinstance(load, Load):
            return replace(part, operands=tuple(map(self.settled, part.operands)))
        padded = self.scope.tensors[load.tensor].pad is not None
        windows, cuts = [], {}
        for axis, window in enumerate(load.windows, -len(load.windows)):
            uses, span = self.uses[load, axis], window.span
            is_reduced = any(reduced for reduced, _ in uses)
            is_cut_later = all(span in later for _, later in uses)
            if span is None:
                fill = window.fill or not is_reduced
            elif self.is_cut_by_tensor(load, axis):
                fill = is_cut_later and not is_reduced
            else:
                fill = True
                if not is_cut_later:
                    cuts[axis] = span
            fill = fill and (padded or window.fill) and window.length > 1
            windows.append(replace(window, fill=fill, span=None))
        value = replace(part, operation=Load(load.tensor, tuple(windows)))
        # MX blocks would not survive the operator.
        return value if part.type.format.is_scaled else self.cut(value, cuts)

    def cut(self, tile: Expression, spans: dict[int, Affine]) -> Expression:
        """The tile with no more valid elements along some axes than their spans."""
        if not spans:
            return tile
        wide, at = replace(tile.type, format=self.scope.wide(tile.type.format)), tile.position
        value = _converted(tile, wide)
        for axis, span in spans.items():
            line = replace(wide, cols=1) if axis == ROWS else replace(wide, rows=1)
            ruler = Expression(Count(Affine.of(0), span), (), line, at)
            value = Expression(_FIRST_OF_TWO, (value, ruler), wide, at)
        return _converted(value, tile.type)


def _converted(value: Expression, type: TileType) -> Expression:
    return value if value.type == type else Expression(CONVERT, (value,), type, value.position)
