"""Unimodular changes of indices: affine maps of the integer points onto themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cosmotron.poly.affine import Affine


@dataclass(frozen=True)
class Unimodular:
    """A change of indices with its inverse. The new indices have the names of the old."""

    forward: Mapping[str, Affine]
    """Each new index in terms of the old."""
    backward: Mapping[str, Affine]
    """Each old index in terms of the new."""

    @staticmethod
    def identity(indices: Iterable[str]) -> Unimodular:
        same = {index: Affine.of(index) for index in indices}
        return Unimodular(same, same)

    def sheared(self, index: str, by: Affine | int) -> Unimodular:
        """Then adds an expression in the other indices to this one."""
        return self._then({index: Affine.of(index) + by}, {index: Affine.of(index) - by})

    def negated(self, index: str) -> Unimodular:
        negation = {index: -Affine.of(index)}
        return self._then(negation, negation)

    def swapped(self, one: str, other: str) -> Unimodular:
        swap = {one: Affine.of(other), other: Affine.of(one)}
        return self._then(swap, swap)

    def combined(self, factors: Mapping[str, int]) -> tuple[Unimodular, str]:
        """Then makes one index the sum of all these, each times its factor. Gives that index too.

        The factors must have no common divisor. This is Euclid's algorithm, so where some are 1 or
        -1, only the first such index changes.
        """
        pivot = min((i for i in factors if factors[i]), key=lambda i: abs(factors[i]))
        unit, others = factors[pivot], [index for index in factors if index != pivot]
        change = self.sheared(pivot, Affine.sum((i, factors[i] // unit) for i in others))
        if abs(unit) == 1:
            return (change if unit == 1 else change.negated(pivot)), pivot
        return change.combined({i: n if i == pivot else n % unit for i, n in factors.items()})

    def _then(self, step: Mapping[str, Affine], inverse: Mapping[str, Affine]) -> Unimodular:
        changed = {index: value.substitute(self.forward) for index, value in step.items()}
        backward = {index: value.substitute(inverse) for index, value in self.backward.items()}
        return Unimodular({**self.forward, **changed}, backward)
