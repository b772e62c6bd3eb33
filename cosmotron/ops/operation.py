"""What a tile is, and what can be done to it. The `System` and the `Network` share these."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from cosmotron.formats.format import Format
from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class TileType:
    """The padded shape of a tile. An edge tile has fewer valid rows or columns, never none.

    An axis of length 1 broadcasts. Where two operands differ in how much of an axis is valid,
    the smaller count holds.
    """

    rows: int
    cols: int
    format: Format

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols} {self.format}"


@dataclass(frozen=True)
class Elementwise:
    """An operator applied by element, with broadcasting.

    `name` is that of a row of `ops.elementwise`, or convert. Convert alone changes the format: it
    rounds to the result's, and broadcasts to the result's shape. Into an MX format it quantizes
    FP32 without broadcasting, in blocks of 32 valid columns of a row.

    `immediates` has one entry for each argument: a constant, or None for the next tile operand.

    Here and below, `stages` counts pipeline stages beyond those of `ops.latency`.
    """

    name: str
    immediates: tuple[float | None, ...]
    stages: int = 0
    means_to_saturate: bool = field(default=False, repr=False)
    """The spec calls for this conversion by name, so that its saturation needs no warning."""


CONVERT = Elementwise("convert", (None,))


@dataclass(frozen=True)
class Matmul:
    """`a @ b` on operands of any formats, with `group * lanes` multipliers (both powers of two).

    Each `group` consecutive products are summed as integers and rounded once; the groups' sums
    are then added in order. `lanes` columns of the result are computed at once.
    `lang.units` chooses both.

    With a `pool`, it takes turns on multipliers of that group and those lanes, which are at least
    its own. They serve all products of a PE with the same `pool` and operand formats.
    """

    group: int = 1
    lanes: int = 1
    transpose_a: bool = False
    transpose_b: bool = False
    stages: int = 0
    adder_stages: int = 0
    pool: tuple[int, int] | None = None


@dataclass(frozen=True)
class Reduce:
    """One value for each row, from its valid columns. `name` is max or sum."""

    name: str
    stages: int = 0


@dataclass(frozen=True)
class Transpose:
    """Rows become columns."""


@dataclass(frozen=True)
class Potrf:
    """The lower Cholesky factor, from the operand's lower triangle; zero above the diagonal."""

    stages: int = 0


@dataclass(frozen=True)
class Trsm:
    """The solution of `l x = b`, from the lower triangle of `l`."""

    stages: int = 0


@dataclass(frozen=True)
class Constant:
    """A wholly valid tile of one number."""

    value: float


@dataclass(frozen=True)
class Parameter:
    """A 1x1 tile of a real number that is set at run time."""

    name: str


@dataclass(frozen=True)
class Count:
    """A row or column of the integers from `start` on; those below `stop` are valid.

    A 1x1 tile of it turns any integer expression into a value, and needs no `stop`.
    """

    start: Affine
    stop: Affine | None = None


@dataclass(frozen=True)
class Window:
    """`length` elements along one axis of a tensor: every `step`th, from element `start`.

    A window that starts inside the tensor and passes its end is cut short there, unless `fill`
    is set. Any other window is wholly valid, with the tensor's pad value where it lies outside.

    A load may have `taps`, which are offsets from each of those elements. Its tile then has an axis
    with a place for every combination of taps, the first window's slowest, and all are valid. That
    axis stands where the last window with taps does, whose own length is 1.

    `span` is how many elements the subscript's index has left from this tile on. Only the
    lowering sets it: `edge_tiles.py` turns it into operators, and no `System` has one.
    """

    start: Affine
    length: int
    fill: bool = False
    step: int = 1
    span: Affine | None = field(default=None, repr=False)
    taps: range = range(0)

    @property
    def tap_reach(self) -> int:
        return self.taps[-1] + 1 if self.taps else 1

    @property
    def reach(self) -> int:
        """The elements of the tensor from its first to its last."""
        return (self.length - 1) * self.step + 1

    def without_gaps(self) -> "Window":
        return replace(self, length=self.reach, step=1)


@dataclass(frozen=True)
class Load:
    """A tile of an input, one window for each axis. All but the last two have length 1."""

    tensor: str
    windows: tuple[Window, ...]


@dataclass(frozen=True)
class Store:
    """Writes the operand's valid elements to an output, as far as they lie inside it."""

    tensor: str
    windows: tuple[Window, ...]

    def reduces(self, indices: Collection[str]) -> bool:
        """Whether its subscripts leave one of these indices out."""
        used = {symbol for window in self.windows for symbol in window.start.symbols}
        return not used.issuperset(indices)


@dataclass(frozen=True)
class Forward:
    """Hands its operand on unchanged: a router, or the place where a variable's cases meet."""


Solve = Potrf | Trsm
MatrixOperation = Matmul | Solve
"""What a matrix unit does. Utilization counts the multipliers of these."""
Compute = Elementwise | Reduce | Transpose | MatrixOperation
RowByRow = Elementwise | Reduce | Forward
"""What gives a row for each row that it takes."""
Source = Constant | Parameter | Count | Load
Operation = Compute | Source | Store | Forward
