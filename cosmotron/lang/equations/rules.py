"""Equations with their guards worked out, before their values have types."""

from dataclasses import dataclass

from cosmotron.errors import Position
from cosmotron.lang.equations import index_arithmetic
from cosmotron.lang.equations.scope import Scope
from cosmotron.lang.equations.syntax import Statement, Syntax
from cosmotron.poly.affine import Affine, Condition


@dataclass(frozen=True)
class Rule:
    target: str | Syntax
    """A variable's name, or the access to an output."""
    guard: Condition
    value: Syntax
    statement: Statement
    """The equation that the user wrote, from which this rule comes."""
    reduction: Syntax | None = None
    """The short form, such as `sum(k, e)`, whose accumulator this rule starts."""

    @property
    def position(self) -> Position:
        return self.statement.target.position


def rule_of(statement: Statement, scope: Scope) -> Rule:
    target = statement.target
    parts = [index_arithmetic.condition(statement.condition, scope)] if statement.condition else []
    if target.kind == "call":
        guard = index_arithmetic.join(
            [*_fixed_indices(target, scope), *parts], True, target.position
        )
        return Rule(target.text, guard, statement.value, statement)
    if not scope.tensors[target.text].is_output:
        raise target.error(f"{target.text} is an input", "Only a tensor in `outputs` is written.")
    return Rule(
        target, index_arithmetic.join(parts, True, target.position), statement.value, statement
    )


def _fixed_indices(target: Syntax, scope: Scope) -> list[Condition]:
    arguments = dict(zip(scope.indices, index_arithmetic.point(target, scope), strict=True))
    fixed = {index: value for index, value in arguments.items() if value != Affine.of(index)}
    for (index, value), syntax in zip(arguments.items(), target.children, strict=True):
        if index in fixed and value.symbols & fixed.keys():
            remedy = (
                f"On the left write {target.text}({','.join(scope.indices)}), or a constant in "
                "place of an index. Offsets go on the right."
            )
            raise syntax.error(f"'{value}' stands in the place of index {index}", remedy)
    return [Condition.equal(Affine.of(index), value) for index, value in fixed.items()]
