"""The parts of a spec with `for_each`, whose recurrences run many times on views of its tensors.

One such run is a round. Before it, steps look up and check what it needs, such as its sizes. The
rest of the compiler sees one round, whose tensors are the views. Affine expressions here name
counters, sizes and the symbols that earlier steps define. Fixed sizes are already numbers.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from cosmotron.errors import Position
from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class Lookup:
    """Reads one element of an integer tensor."""

    symbol: str
    table: str
    subscripts: tuple[Affine, ...]


@dataclass(frozen=True)
class Define:
    """Gives a size its value for this round."""

    size: str
    value: Affine


@dataclass(frozen=True)
class Require:
    """Ends the run unless `low <= value <= high`."""

    value: Affine
    low: int | None
    high: Affine
    fault: str = field(compare=False)
    """What is wrong, with `{value}` and `{high}` to fill in."""
    position: Position = field(compare=False)


Step = Lookup | Define | Require


@dataclass(frozen=True)
class Paging:
    """Element `t` of a view's axis is element `t % length` of the page that a table names."""

    axis: int
    length: int
    page_axis: int
    """The tensor's axis that counts pages."""
    table: str
    first: tuple[Affine, ...]
    """The subscripts of the first page's entry. Later ones follow along the table's last axis."""


@dataclass(frozen=True)
class View:
    """A part of a tensor that a round treats as a tensor of its own.

    The view's element `x` is the tensor's element at `offsets + sum(x[n] * steps[n])`.
    """

    tensor: str
    offsets: tuple[Affine, ...]
    steps: tuple[tuple[int, ...], ...]
    paging: Paging | None
