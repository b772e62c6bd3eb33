"""Quasi-affine integer expressions and conditions, shared by every stage of the compiler.

They evaluate on Python integers and on numpy arrays alike.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Floor:
    """`numerator // divisor`, rounded towards minus infinity. The divisor is positive."""

    numerator: Affine
    divisor: int

    def within(self, extents: Mapping[str, int]) -> Affine:
        """The floor simplified, given that each symbol in `extents` is from 0 to below its extent.

        Terms that can never change the quotient go: `(4*a + b) // 8` is `a // 2` for `b < 4`.
        """
        numerator = self.numerator.within(extents)
        bounded = ((a, c) for a, c in numerator.terms if isinstance(a, str) and a in extents)
        spans = {name: c * (extents[name] - 1) for name, c in bounded}
        rest = Affine(tuple(term for term in numerator.terms if term[0] not in spans))
        unit = math.gcd(self.divisor, *(c for _, c in rest.terms))
        low, high = (numerator.constant + sum(f(s, 0) for s in spans.values()) for f in (min, max))
        if low // unit != high // unit:
            return numerator // self.divisor
        return (rest // unit + low // unit) // (self.divisor // unit)

    def __str__(self) -> str:
        return f"(({self.numerator}) // {self.divisor})"


@dataclass(frozen=True)
class Affine:
    """A constant plus a sum of symbols and floors, each with an integer coefficient."""

    terms: tuple[tuple[str | Floor, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(value: Affine | str | int) -> Affine:
        if isinstance(value, Affine):
            return value
        return Affine(((value, 1),)) if isinstance(value, str) else Affine((), value)

    @staticmethod
    def sum(terms: Iterable[tuple[str | Floor, int]], constant: int = 0) -> Affine:
        """The canonical form: like terms merged and sorted, so that `==` compares meaning."""
        merged: dict[str | Floor, int] = {}
        for atom, coefficient in terms:
            merged[atom] = merged.get(atom, 0) + coefficient
        kept = [term for term in merged.items() if term[1]]
        return Affine(tuple(sorted(kept, key=lambda term: str(term[0]))), constant)

    def __add__(self, other: Affine | int) -> Affine:
        other = Affine.of(other)
        return Affine.sum(self.terms + other.terms, self.constant + other.constant)

    def __sub__(self, other: Affine | int) -> Affine:
        return self + Affine.of(other) * -1

    def __neg__(self) -> Affine:
        return self * -1

    def __mul__(self, factor: int) -> Affine:
        return Affine.sum(((atom, c * factor) for atom, c in self.terms), self.constant * factor)

    def __floordiv__(self, divisor: int) -> Affine:
        """Terms that divide evenly stay outside the floor: `(4*a + b) // 4` is `a + b // 4`."""
        whole = tuple((atom, c // divisor) for atom, c in self.terms if c % divisor == 0)
        rest = tuple(term for term in self.terms if term[1] % divisor)
        if not rest:
            return Affine(whole, self.constant // divisor)
        return Affine.sum((*whole, (Floor(Affine(rest, self.constant), divisor), 1)))

    def __mod__(self, divisor: int) -> Affine:
        return self - (self // divisor) * divisor

    @property
    def symbols(self) -> frozenset[str]:
        found: set[str] = set()
        for atom, _ in self.terms:
            found |= {atom} if isinstance(atom, str) else atom.numerator.symbols
        return frozenset(found)

    @property
    def floors(self) -> tuple[Floor, ...]:
        """Its floor divisions, without those nested in others."""
        return tuple(atom for atom, _ in self.terms if isinstance(atom, Floor))

    @property
    def divided_symbols(self) -> frozenset[str]:
        """The symbols that stand inside a floor division."""
        return frozenset(symbol for floor in self.floors for symbol in floor.numerator.symbols)

    def period(self, symbol: str) -> int:
        """A step of the symbol that always changes the value by the same amount: 4 in `h // 4`."""
        using = (floor for floor in self.floors if symbol in floor.numerator.symbols)
        return math.lcm(*(floor.divisor * floor.numerator.period(symbol) for floor in using))

    def within(self, extents: Mapping[str, int]) -> Affine:
        """The expression with each floor simplified by `Floor.within`."""
        result = Affine.of(self.constant)
        for atom, coefficient in self.terms:
            value = atom.within(extents) if isinstance(atom, Floor) else Affine.of(atom)
            result += value * coefficient
        return result

    def substitute(self, values: Mapping[str, Affine | int]) -> Affine:
        result = Affine.of(self.constant)
        for atom, coefficient in self.terms:
            if isinstance(atom, Floor):
                value = atom.numerator.substitute(values) // atom.divisor
            else:
                value = Affine.of(values.get(atom, atom))
            result += value * coefficient
        return result

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        result: Any = self.constant
        for atom, coefficient in self.terms:
            if isinstance(atom, Floor):
                result = result + atom.numerator.evaluate(values) // atom.divisor * coefficient
            else:
                result = result + values[atom] * coefficient
        return result

    def render(self, symbol: Callable[[str], str] = str, floor: str = "(({}) // {})") -> str:
        """Text in any C-like syntax, given how it spells a symbol and a floor division."""
        parts: list[tuple[int, str]] = []
        for atom, coefficient in self.terms:
            if isinstance(atom, Floor):
                text = floor.format(atom.numerator.render(symbol, floor), atom.divisor)
            else:
                text = symbol(atom)
            size = abs(coefficient)
            parts.append((coefficient, text if size == 1 else f"{size}*{text}"))
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        parts.sort(key=lambda part: part[0] < 0)
        text = "".join(f" {'-' if sign < 0 else '+'} {body}" for sign, body in parts)
        return text[3:] if parts[0][0] >= 0 else f"-{text[3:]}"

    def __str__(self) -> str:
        return self.render()


@dataclass(frozen=True)
class Constraint:
    """`expression >= 0`, or `expression == 0`."""

    expression: Affine
    equality: bool = False

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        value = self.expression.evaluate(values)
        return value == 0 if self.equality else value >= 0

    def excludes(self, other: Constraint) -> bool:
        """Whether the two bound one expression from opposite sides, with nothing between."""
        ours, theirs = ((c.expression, -c.expression)[: 1 + c.equality] for c in (self, other))
        sums = (one + another for one in ours for another in theirs)
        return any(not total.terms and total.constant < 0 for total in sums)

    def sides(self) -> tuple[Affine, Affine]:
        """The left and right of `left >= right`, each with positive coefficients only."""
        terms, constant = self.expression.terms, self.expression.constant
        left = Affine(tuple(term for term in terms if term[1] > 0), max(constant, 0))
        return left, left - self.expression

    def render(self, symbol: Callable[[str], str] = str, floor: str = "(({}) // {})") -> str:
        left, right = (side.render(symbol, floor) for side in self.sides())
        return f"{left} {'==' if self.equality else '>='} {right}"


@dataclass(frozen=True)
class Condition:
    """An `or` of clauses, each an `and` of constraints: disjunctive normal form."""

    clauses: tuple[tuple[Constraint, ...], ...]

    @staticmethod
    def any_of(clauses: Iterable[Iterable[Constraint]]) -> Condition:
        """Builds a condition, dropping what is constant or repeated."""
        kept: dict[tuple[Constraint, ...], None] = {}
        for clause in clauses:
            constraints = dict.fromkeys(clause)
            if all(c.evaluate({}) for c in constraints if not c.expression.terms):
                kept[tuple(c for c in constraints if c.expression.terms)] = None
        return Condition(((),) if () in kept else tuple(kept))

    @staticmethod
    def at_least(left: Affine, right: Affine | int) -> Condition:
        return Condition.any_of([[Constraint(left - right)]])

    @staticmethod
    def equal(left: Affine, right: Affine | int) -> Condition:
        return Condition.any_of([[Constraint(left - right, equality=True)]])

    def __and__(self, other: Condition) -> Condition:
        return Condition.any_of(a + b for a in self.clauses for b in other.clauses)

    def __or__(self, other: Condition) -> Condition:
        return Condition.any_of(self.clauses + other.clauses)

    def __invert__(self) -> Condition:
        result = ALWAYS
        for clause in self.clauses:
            below = [[Constraint(-c.expression - 1)] for c in clause]
            above = [[Constraint(c.expression - 1)] for c in clause if c.equality]
            result &= Condition.any_of(below + above)
        return result

    def excludes(self, other: Condition) -> bool:
        """Whether both plainly never hold at once. It misses what takes three constraints."""
        return all(
            any(one.excludes(another) for one in ours for another in theirs)
            for ours in self.clauses
            for theirs in other.clauses
        )

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(s for clause in self.clauses for c in clause for s in c.expression.symbols)

    def substitute(self, values: Mapping[str, Affine | int]) -> Condition:
        return Condition.any_of(
            (Constraint(c.expression.substitute(values), c.equality) for c in clause)
            for clause in self.clauses
        )

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        result: Any = False
        for clause in self.clauses:
            holds: Any = True
            for constraint in clause:
                holds = holds & constraint.evaluate(values)
            result = result | holds
        return result

    def render(
        self,
        symbol: Callable[[str], str] = str,
        floor: str = "(({}) // {})",
        conjunction: str = "and",
        disjunction: str = "or",
    ) -> str:
        texts = [
            f" {conjunction} ".join(c.render(symbol, floor) for c in clause) or "true"
            for clause in self.clauses
        ]
        if len(texts) > 1:
            return f" {disjunction} ".join(f"({text})" for text in texts)
        return texts[0] if texts else "false"

    def __str__(self) -> str:
        return self.render()


ALWAYS = Condition(((),))
NEVER = Condition(())


@dataclass(frozen=True)
class Piecewise:
    """The value of the first piece whose condition holds, or else of the last piece."""

    pieces: tuple[tuple[Condition, Affine], ...]

    def evaluate(self, values: Mapping[str, int]) -> int:
        chosen = (value for condition, value in self.pieces if condition.evaluate(values))
        return int(next(chosen, self.pieces[-1][1]).evaluate(values))

    def __str__(self) -> str:
        guarded = "".join(f"{value} if {condition} else " for condition, value in self.pieces[:-1])
        return f"{guarded}{self.pieces[-1][1]}"
