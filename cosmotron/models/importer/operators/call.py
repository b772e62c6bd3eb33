"""A node as its lowering sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from cosmotron.models.importer import views
from cosmotron.models.importer.builder import Builder
from cosmotron.models.importer.graph import Array, Node, TensorType, Unsupported
from cosmotron.models.importer.terms import Constant, Term


@dataclass(frozen=True)
class Call:
    builder: Builder
    node: Node
    opset: int
    given: Sequence[Term | None]
    """The inputs by position."""
    results: Sequence[TensorType]

    @property
    def inputs(self) -> list[Term]:
        return [term.current for term in self.given if term is not None]

    @property
    def x(self) -> Term:
        return self.inputs[0]

    @property
    def result(self) -> TensorType:
        return self.results[0]

    def optional(self, position: int) -> Term | None:
        term = self.given[position] if position < len(self.given) else None
        return None if term is None or not term.size else term.current

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def real(self, name: str, default: float) -> Constant:
        """An attribute as a parameter of the kernel."""
        return Constant(np.float32(self.attribute(name, default)))

    def axis(self, default: int) -> int:
        return int(self.attribute("axis", default)) % self.x.rank

    def known(self, position: int, name: str) -> Array | None:
        """An input that must be a constant. In older opsets it is the attribute of this name."""
        if name in self.node.attributes:
            return np.asarray(self.node.attributes[name])
        term = self.optional(position)
        if term is not None and not isinstance(term, Constant):
            raise Unsupported(f"its input '{name}' is not a constant")
        return None if term is None else term.values

    def integers(self, position: int, name: str) -> list[int]:
        values = self.known(position, name)
        return [] if values is None else [int(value) for value in values.reshape(-1)]

    def reshaped(self, term: Term, shape: Sequence[int]) -> Term:
        return views.reshaped(self.builder, term, shape)

    def transposed(self, term: Term, *order: int) -> Term:
        return views.transposed(self.builder, term, order)

    def along(self, vector: Term, axis: int) -> Term:
        """One value, or one for each place along an axis of the first input, ready to broadcast."""
        ones = [1] * (self.x.rank - axis - 1)
        return self.reshaped(vector, [vector.size, *ones] if vector.size > 1 else [])


Lowering: TypeAlias = Callable[[Call], Term | Sequence[Term]]
