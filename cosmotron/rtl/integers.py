"""Affine expressions and conditions as logic."""

from collections.abc import Hashable, Iterator, Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value

from cosmotron.poly.affine import Affine, Condition, Constraint, Floor, Piecewise
from cosmotron.rtl.verilog.library import identifier

Part = tuple[Value, int]
"""A value, and how far it is shifted to the left."""

_LONGEST_NAME = 72


class Integers:
    """Logic over named signals, built once for each distinct expression.

    With `registered`, each sum, each comparison and each condition takes a cycle, so results hold
    `DEPTH` cycles after the signals last changed.
    """

    DEPTH = 3

    def __init__(self, m: Module, symbols: Mapping[str, Value], registered: bool = False) -> None:
        self._m = m
        self._symbols = symbols
        self._registered = registered
        self._built: dict[Hashable, Value] = {}

    def _named(
        self, kind: str, key: Hashable, words: str, value: Value, *, stage: bool = False
    ) -> Value:
        """A signal whose name is `words`. If those are too many, it is named for its reader."""
        name = identifier(words) if len(words) <= _LONGEST_NAME else ""
        self._built[kind, key] = signal = Signal(value.shape(), name=name, reset_less=True)
        self._m.d["sync" if stage and self._registered else "comb"] += signal.eq(value)
        return signal

    def value(self, expression: Affine) -> Value:
        return self._sum(expression, stage=True)

    def _sum(self, expression: Affine, *, stage: bool) -> Value:
        key = expression, stage and self._registered
        if ("sum", key) in self._built:
            return self._built["sum", key]
        # Shifts and adds only: a constant factor should not cost a multiplier.
        parts: dict[bool, list[Part]] = {True: [], False: []}
        for value, factor in self._terms(expression):
            size = abs(factor)
            parts[factor > 0] += [(value, n) for n in range(size.bit_length()) if size >> n & 1]
        added, subtracted = _packed(parts[True]), _packed(parts[False])
        total, *others = added or [Const(0)]
        if not others and not subtracted:
            return total
        for part in others:
            total += part
        for part in subtracted:
            total -= part
        return self._named("sum", key, _in_words(expression), total, stage=stage)

    def _terms(self, expression: Affine) -> Iterator[tuple[Value, int]]:
        """Values and their factors. A remainder by a power of two is a slice, and costs nothing."""
        for atom, factor in expression.terms:
            if isinstance(atom, Floor) and atom.divisor.bit_count() == 1:
                times = factor // atom.divisor
                rest = expression + atom.numerator % atom.divisor * times
                if len(rest.terms) < len(expression.terms) - 1:
                    bits = atom.divisor.bit_length() - 1
                    whole = self._sum(atom.numerator, stage=False)
                    yield (whole | Const(0, bits))[:bits], -times
                    yield from self._terms(rest)
                    return
        yield from ((self._atom(atom), factor) for atom, factor in expression.terms)
        if expression.constant:
            yield Const(abs(expression.constant)), 1 if expression.constant > 0 else -1

    def _atom(self, atom: str | Floor) -> Value:
        if isinstance(atom, str):
            return self._symbols[atom]
        if ("floor", atom) in self._built:
            return self._built["floor", atom]
        numerator = self._sum(atom.numerator, stage=False)
        if atom.divisor.bit_count() == 1:
            return numerator.shift_right(atom.divisor.bit_length() - 1)
        if not numerator.shape().signed:
            return self._named("floor", atom, _atom_in_words(atom), numerator // atom.divisor)
        # For a negative n, n // d is ~(~n // d).
        sign = numerator[-1].replicate(len(numerator))
        quotient = (numerator.as_unsigned() ^ sign) // atom.divisor
        return self._named("floor", atom, _atom_in_words(atom), (quotient ^ sign).as_signed())

    def holds(self, condition: Condition, meaning: str = "") -> Value:
        """`meaning` names the signal, where the condition is too long to."""
        if not condition.symbols:
            return Const(bool(condition.evaluate({})), 1)
        key = frozenset(map(frozenset, condition.clauses))
        if ("condition", key) in self._built:
            return self._built["condition", key]
        clauses = (Cat(map(self._constraint, clause)).all() for clause in condition.clauses)
        words = "_or_".join("_and_".join(map(_test_in_words, c)) for c in condition.clauses)
        words = f"when_{words}"
        name = meaning if len(words) > _LONGEST_NAME else words
        return self._named("condition", key, name, Cat(clauses).any(), stage=True)

    def _constraint(self, constraint: Constraint) -> Value:
        """Constraints that differ only in their constants, or in sign, share one sum."""
        if ("constraint", constraint) in self._built:
            return self._built["constraint", constraint]
        terms, constant = constraint.expression.terms, constraint.expression.constant
        sign = 1 if terms[0][1] > 0 else -1
        total, bound = self.value(Affine(terms) * sign), -constant * sign
        if constraint.equality:
            test = total == bound
        else:
            test = _at_least(total, bound) if sign > 0 else ~_at_least(total, bound + 1)
        return self._named("constraint", constraint, _test_in_words(constraint), test, stage=True)

    def piecewise(self, function: Piecewise) -> Value:
        *guarded, (_, otherwise) = function.pieces
        result = self.value(otherwise)
        for condition, value in reversed(guarded):
            result = Mux(self.holds(condition), self.value(value), result)
        return result


def _in_words(expression: Affine) -> str:
    """An expression as a name, such as `i_outer_x4_plus_i_pe_minus_1`."""
    terms = [
        (factor, _atom_in_words(atom) + f"_x{abs(factor)}" * (abs(factor) > 1))
        for atom, factor in expression.terms
    ]
    terms += [(expression.constant, str(abs(expression.constant)))] * bool(expression.constant)
    terms.sort(key=lambda term: term[0] < 0)
    words = "_".join(f"{'plus' if factor > 0 else 'minus'}_{text}" for factor, text in terms)
    return words.removeprefix("plus_") or "0"


def _atom_in_words(atom: str | Floor) -> str:
    if isinstance(atom, str):
        return atom
    ending = "_all" * (len(atom.numerator.terms) + bool(atom.numerator.constant) > 1)
    return f"{_in_words(atom.numerator)}{ending}_over_{atom.divisor}"


def _test_in_words(constraint: Constraint) -> str:
    left, right = constraint.sides()
    verbs = ("is", "is") if constraint.equality else ("ge", "le")
    if left.terms:
        return f"{_in_words(left)}_{verbs[0]}_{_in_words(right)}"
    return f"{_in_words(right)}_{verbs[1]}_{_in_words(left)}"


def _packed(parts: list[Part]) -> list[Value]:
    """Terms with the same sum. Parts whose bits do not overlap stand side by side in one."""
    terms: list[Value] = []
    for value, shift in sorted(parts, key=lambda part: (part[1], len(part[0]))):
        for number, term in enumerate(terms):
            if len(term) <= shift and not term.shape().signed and not value.shape().signed:
                terms[number] = Cat(term, Const(0, shift - len(term)), value)
                break
        else:
            terms.append(value.shift_left(shift) if shift else value)
    return sorted(terms, key=len)


def _at_least(value: Value, bound: int) -> Value:
    """`value >= bound`. Only as many bits as the bound has need a comparator."""
    if bound < 0:
        return ~_at_least(~value, -bound) if value.shape().signed else Const(1)
    negative, size = (value[-1], value[:-1]) if value.shape().signed else (Const(0), value)
    bits = bound.bit_length()
    if bits > len(size):
        return Const(0)
    return ~negative & (size[bits:].any() | (size[:bits] >= bound))
