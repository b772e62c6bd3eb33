"""Rewrites `sum(k, e)`, `max(k, e)` and `min(k, e)` as accumulations along `k`.

Each becomes a variable that starts at the first `k` of the domain, and a read of it at the last.
Indices that mean nothing to the reduction are held at their own last value. Reductions that are
written alike share one variable, wherever they stand.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from cosmotron.errors import suggest
from cosmotron.inputs import limits
from cosmotron.lang.equations.index_arithmetic import join
from cosmotron.lang.equations.rules import Rule
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.poly.affine import ALWAYS, NEVER, Affine, Condition, Floor


@dataclass(frozen=True)
class _Range:
    """An index runs from the greatest of `lower` to the least of `upper`."""

    index: str
    lower: list[Affine]
    upper: list[Affine]


_Case = tuple[Condition, Mapping[str, Affine]]
"""Where a choice among upper bounds holds, and the values that it gives to indices."""


def expand_reductions(rules: list[Rule], scope: Scope, domain: Condition) -> list[Rule]:
    expander = _Expander(scope, domain)
    contexts = [expander.context(rule) for rule in rules]
    for rule, context in zip(rules, contexts, strict=True):
        expander.note_uses(rule.value, context)
    for rule, context in zip(rules, contexts, strict=True):
        expander.add(rule, context)
    return expander.rules


class _Expander:
    def __init__(self, scope: Scope, domain: Condition) -> None:
        self.scope = scope
        self.domain = domain
        self.rules: list[Rule] = []
        self.taken = {*scope.variables, *scope.tensors}
        self.accumulators: dict[Hashable, str] = {}
        self.always_held: dict[Hashable, set[str]] = {}
        """For each reduction's spelling, the indices that every one of its uses holds."""

    def index_of(self, syntax: Syntax) -> str | None:
        """The index that a call reduces over, if it is a reduction."""
        if not syntax.is_call("sum", "max", "min") or self.scope.is_read(syntax):
            return None
        first = syntax.children[0] if len(syntax.children) == 2 else None
        if first and first.kind == "name" and first.text in self.scope.indices:
            return first.text
        if syntax.text == "sum":
            if first and first.kind == "name":
                remedy = suggest(first.text, self.scope.indices)
                raise first.error(f"'{first.text}' is not an index", remedy)
            remedy = "Write sum(k, VALUE). Inside a tile use rowsum or colsum."
            raise syntax.error("sum takes an index and a value", remedy)
        return None

    def reductions(self, syntax: Syntax) -> Iterator[Syntax]:
        """The reductions in a value, outermost first. A subscript cannot hold one."""
        if self.index_of(syntax):
            yield syntax
        if syntax.kind != "access" and not self.scope.is_read(syntax):
            for child in syntax.children:
                yield from self.reductions(child)

    def free(self, syntax: Syntax) -> set[str]:
        """The indices on which a value depends."""
        if syntax.kind == "name":
            return {syntax.text} & self.scope.indices.keys()
        if syntax.is_call("last", "tile", "array") and not self.scope.is_read(syntax):
            return set()
        found = {index for child in syntax.children for index in self.free(child)}
        return found - {self.index_of(syntax)}

    def context(self, rule: Rule) -> set[str]:
        """The indices that have a value where a rule is evaluated."""
        if isinstance(rule.target, str):
            return set(self.scope.indices)
        known = self.free(rule.target) | self.free(rule.value)
        for part in self.reductions(rule.value):
            index = self.index_of(part)
            if index in rule.guard.symbols and index not in known:
                remedy = f"Bound {index} in `domain`, or mask the terms with where()."
                raise part.error(f"`if` cannot restrict the {part.text} over {index}", remedy)
        return known | (rule.guard.symbols & self.scope.indices.keys())

    def held(self, call: Syntax, context: set[str]) -> list[str]:
        """The indices that stay at their last value while the reduction accumulates.

        The term does not depend on them, and they are unbound here or reduced inside the term.
        """
        index, term = call.children[0].text, call.children[1]
        free = self.free(term)
        inner = [part.children[0].text for part in self.reductions(term)]
        unbound = [i for i in self.scope.indices if i not in context]
        return [i for i in dict.fromkeys(inner + unbound) if i != index and i not in free]

    def note_uses(self, syntax: Syntax, context: set[str]) -> None:
        if self.index_of(syntax):
            held = set(self.held(syntax, context))
            self.always_held.setdefault(_spelling(syntax), held).intersection_update(held)
            self.note_uses(syntax.children[1], self.scope.indices.keys() - held)
        elif syntax.kind != "access" and not self.scope.is_read(syntax):
            for child in syntax.children:
                self.note_uses(child, context)

    def add(self, rule: Rule, context: set[str]) -> None:
        call = next(self.reductions(rule.value), None)
        if call is None:
            self.rules.append(rule)
            if len(self.rules) > 4 * limits.EQUATIONS:
                cause = f"the reductions expand to more than {4 * limits.EQUATIONS} equations"
                raise rule.statement.target.error(cause, "Use fewer, or simplify the domain.")
            return
        index, held, spelling = call.children[0].text, self.held(call, context), _spelling(call)
        # Where another use runs at every value of an index, this one reads that use's last.
        kept = [i for i in held if i in self.always_held[spelling] or i in self.domain.symbols]
        key = (spelling, *kept)
        if key not in self.accumulators:
            name = self.fresh_name(f"{rule.statement.target.text}_{call.text}_{index}")
            self.accumulators[key] = name
            self.accumulate(name, call, kept, rule.statement)
        for where, values in _ends(self.ranges([index, *held], call), {}):
            read = self.read(self.accumulators[key], values, call)
            guard = join((rule.guard, where), True, call.position)
            value = self.swapped(rule.value, spelling, read)
            self.add(replace(rule, guard=guard, value=value), context)

    def accumulate(self, name: str, call: Syntax, held: list[str], statement: Statement) -> None:
        """Adds the rules of the variable that accumulates a reduction."""
        index, term = call.children[0].text, call.children[1]
        if call.text != "sum" and index not in self.free(term):
            remedy = f"To compare with the index's value, write {call.text}({index} + 0, ...)."
            raise call.error(f"this {call.text} over {index} does not depend on {index}", remedy)
        along, *others = self.ranges([index, *held], call)

        def every(*parts: Condition) -> Condition:
            return join(parts, True, call.position)

        on_line = NEVER
        for where, values in _ends(others, {}):
            on_line |= every(where, *(Condition.equal(Affine.of(i), values[i]) for i in held))
        starts = (Condition.equal(Affine.of(index), bound) for bound in along.lower)
        inside = self.scope.indices.keys() - set(held)
        first = every(on_line, join(starts, False, call.position))
        self.add(Rule(name, first, term, statement, call), inside)
        for where, values in _ends(others, {index: Affine.of(index) - 1}):
            kind, text = ("binary", "+") if call.text == "sum" else ("call", call.text)
            step = Syntax(kind, text, (self.read(name, values, call), term), call.position)
            self.add(Rule(name, every(on_line, where), step, statement), inside)

    def read(self, name: str, values: Mapping[str, Affine], call: Syntax) -> Syntax:
        point = tuple(values.get(i, Affine.of(i)) for i in self.scope.indices)
        return Syntax("read", name, (), call.position, point)

    def swapped(self, syntax: Syntax, spelling: Hashable, read: Syntax) -> Syntax:
        """The value with `read` in place of each outermost reduction of this spelling."""
        if syntax.kind == "access" or self.scope.is_read(syntax):
            return syntax
        if self.index_of(syntax):
            return read if _spelling(syntax) == spelling else syntax
        children = tuple(self.swapped(child, spelling, read) for child in syntax.children)
        return replace(syntax, children=children)

    def fresh_name(self, stem: str) -> str:
        name, count = stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem}{count}"
        self.taken.add(name)
        return name

    def ranges(self, indices: list[str], call: Syntax) -> list[_Range]:
        """Each index's bounds in terms of the earlier ones, by Fourier-Motzkin elimination."""
        remedy = "Write the accumulation as equations, or bound the index as in k <= i."
        rows: list[Affine] = []
        if self.domain.symbols & set(indices):
            shared = [c for c in self.domain.clauses[0] if c.expression.symbols & set(indices)]
            for clause in self.domain.clauses:
                if {c for c in clause if c.expression.symbols & set(indices)} != set(shared):
                    cause = f"{call.text} needs one unbroken range, but the domain has alternatives"
                    raise call.error(cause, remedy)
            rows = [c.expression for c in shared] + [-c.expression for c in shared if c.equality]
        ranges = []
        for index in reversed(indices):
            lower, upper = [Affine.of(0)], [self.scope.last(self.scope.indices[index])]
            for row in (row for row in rows if index in row.symbols):
                if (solved := _solve(row, index)) is None:
                    cause = (
                        f"{call.text} needs one unbroken range, but the domain may skip a {index}"
                    )
                    raise call.error(cause, remedy)
                is_lower, bound = solved
                (lower if is_lower else upper).append(bound)
            if len(lower) * len(upper) > limits.CLAUSES:
                raise call.error(f"the domain puts too many bounds on {index}", remedy)
            rows = [row for row in rows if index not in row.symbols]
            rows += [high - low for high in upper for low in lower]
            ranges.append(_Range(index, self.tightest(lower, -1), self.tightest(upper, 1)))
        return ranges[::-1]

    def tightest(self, bounds: list[Affine], sign: int) -> list[Affine]:
        """Drops each bound that another implies. `sign` is 1 for upper bounds, -1 for lower."""
        kept = list(dict.fromkeys(bounds))
        for bound in list(kept):
            if any(self.never_negative((bound - b) * sign) for b in kept if b != bound):
                kept.remove(bound)
        return kept

    def never_negative(self, value: Affine) -> bool:
        """Whether that follows from the ranges of the indices, and from sizes being positive."""
        indices = self.scope.indices
        least = value.substitute(
            {
                atom: self.scope.last(indices[atom]) if coefficient < 0 else 0
                for atom, coefficient in value.terms
                if isinstance(atom, str) and atom in indices
            }
        )
        atoms = [atom for atom, _ in value.terms]
        if any(not isinstance(atom, str) or atom in self.scope.params for atom in atoms):
            return False
        coefficients = [coefficient for _, coefficient in least.terms]
        return all(c > 0 for c in coefficients) and least.constant + sum(coefficients) >= 0


def _solve(row: Affine, index: str) -> tuple[bool, Affine] | None:
    """`row >= 0` as a bound on an index that stands in it once, and whether it is a lower one."""
    own = [term for term in row.terms if index in Affine((term,)).symbols]
    if len(own) != 1:
        return None
    ((atom, factor),) = own
    limit = (row - Affine((own[0],))) // abs(factor)
    if not isinstance(atom, Floor):
        return factor > 0, -limit if factor > 0 else limit
    if factor > 0:
        return _solve(atom.numerator + limit * atom.divisor, index)
    return _solve((limit + 1) * atom.divisor - 1 - atom.numerator, index)


def _ends(ranges: list[_Range], known: Mapping[str, Affine]) -> Iterator[_Case]:
    """The last value of each index in turn, for each choice of the bounds that hold."""
    if not ranges:
        yield ALWAYS, known
        return
    bounds = [bound.substitute(known) for bound in ranges[0].upper]
    for chosen, bound in enumerate(bounds):
        least = ALWAYS
        for other, rival in enumerate(bounds):
            least &= Condition.at_least(rival, bound + int(other < chosen))
        if least != NEVER:
            for where, values in _ends(ranges[1:], {**known, ranges[0].index: bound}):
                yield least & where, values


def _spelling(syntax: Syntax) -> Hashable:
    """A key that is equal for expressions that differ only in brackets or in commuted operands."""
    children = tuple(map(_spelling, syntax.children))
    if syntax.kind == "binary" and syntax.text in ("+", "*"):
        return syntax.text, frozenset(children)
    return syntax.kind, float(syntax.text) if syntax.kind == "number" else syntax.text, children
