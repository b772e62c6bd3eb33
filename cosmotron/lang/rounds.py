"""Rounds: the recurrences run once for each value of `for_each`, on views into the tensors.

The rest of the compiler sees one round, whose tensors are the views. Affine expressions here name
counters, sizes and the symbols that earlier steps define. Fixed sizes are already numbers.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cosmotron.affine import Affine
from cosmotron.errors import Position

if TYPE_CHECKING:
    from cosmotron.lang.system import System, Tensor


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
    """Element `x` is the tensor's at `offsets + sum(x[n] * steps[n])`."""

    tensor: str
    offsets: tuple[Affine, ...]
    steps: tuple[tuple[int, ...], ...]
    paging: Paging | None


@dataclass(frozen=True)
class Rounds:
    counters: Mapping[str, Affine]
    """Each counter and how many values it takes, outermost first."""
    steps: tuple[Step, ...]
    """What happens before each round, in order."""
    sums: Mapping[str, Affine]
    """Symbols that start at 0, and what each round adds to them as it ends."""
    views: Mapping[str, View]
    tensors: Mapping[str, Tensor]
    """Those in memory: the viewed ones, the tables, and any that equations use directly."""
    body: System = field(compare=False, repr=False)
    """One round as a spec of its own, with every size at its largest."""

    @property
    def sizes(self) -> list[str]:
        """Those that change from round to round."""
        return [step.size for step in self.steps if isinstance(step, Define)]

    @property
    def tables(self) -> list[str]:
        looked_up = [step.table for step in self.steps if isinstance(step, Lookup)]
        paged = [view.paging.table for view in self.views.values() if view.paging]
        return list(dict.fromkeys(looked_up + paged))
