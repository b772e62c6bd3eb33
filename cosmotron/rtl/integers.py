"""Affine expressions and conditions as logic."""

from collections.abc import Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value

from cosmotron.affine import Affine, Condition, Constraint, Floor, Piecewise


class Integers:
    """Combinational logic over named signals, built once for each distinct expression."""

    def __init__(self, m: Module, symbols: Mapping[str, Value]) -> None:
        self._m = m
        self._symbols = symbols
        self._built: dict[Affine | Floor | Constraint | Condition, Value] = {}

    def _named(self, key: Affine | Floor | Constraint | Condition, value: Value) -> Value:
        name = f"{type(key).__name__.lower()}{len(self._built)}"
        self._built[key] = signal = Signal(value.shape(), name=name)
        self._m.d.comb += signal.eq(value)
        return signal

    def value(self, expression: Affine) -> Value:
        if expression in self._built:
            return self._built[expression]
        # Shifts and adds only: a constant factor should not cost a multiplier.
        parts = [
            (factor > 0, self._atom(atom).shift_left(bit))
            for atom, factor in expression.terms
            for bit in range(abs(factor).bit_length())
            if abs(factor) >> bit & 1
        ]
        if expression.constant or not parts:
            parts.append((expression.constant >= 0, Const(abs(expression.constant))))
        (positive, total), *rest = sorted(parts, key=lambda part: (not part[0], len(part[1])))
        if positive and not rest:
            return total
        total = total if positive else -total
        for positive, part in rest:
            total = total + part if positive else total - part
        return self._named(expression, total)

    def _atom(self, atom: str | Floor) -> Value:
        if isinstance(atom, str):
            return self._symbols[atom]
        if atom in self._built:
            return self._built[atom]
        numerator = self.value(atom.numerator)
        if atom.divisor.bit_count() == 1:
            return numerator.shift_right(atom.divisor.bit_length() - 1)
        if not numerator.shape().signed:
            return self._named(atom, numerator // atom.divisor)
        # For a negative n, n // d is ~(~n // d).
        sign = numerator[-1].replicate(len(numerator))
        quotient = (numerator.as_unsigned() ^ sign) // atom.divisor
        return self._named(atom, (quotient ^ sign).as_signed())

    def holds(self, condition: Condition) -> Value:
        if condition in self._built:
            return self._built[condition]
        clauses = (Cat(map(self._constraint, clause)).all() for clause in condition.clauses)
        return self._named(condition, Cat(clauses).any())

    def _constraint(self, constraint: Constraint) -> Value:
        if constraint in self._built:
            return self._built[constraint]
        left, right = constraint.sides()
        if constraint.equality:
            return self._named(constraint, self.value(left) == self.value(right))
        if right.constant > 0:
            return self._named(constraint, self.value(left) > self.value(right - 1))
        return self._named(constraint, self.value(left) >= self.value(right))

    def piecewise(self, function: Piecewise) -> Value:
        *guarded, (_, otherwise) = function.pieces
        result = self.value(otherwise)
        for condition, value in reversed(guarded):
            result = Mux(self.holds(condition), self.value(value), result)
        return result
