"""Sizes the hardware unit of each operator, once the equations have their types.

A matrix product gets its multipliers, and every operator the extra pipeline stages that the
mapping asks for.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import MX_BLOCK
from cosmotron.ir.system import Equation, Expression
from cosmotron.lang.equations.scope import Scope, require_known
from cosmotron.lang.equations.syntax import Statement
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import Elementwise, Matmul, Potrf, Reduce, Trsm
from cosmotron.ops.pairing import splits_to_pair
from cosmotron.ops.stream import power_of_two

STAGED_OPERATORS = (*ELEMENTWISE, "convert", "matmul", "rowmax", "rowsum", "trsm", "potrf")
"""The keys of `mapping.stages`."""

_LONGEST_DOT = MX_BLOCK
"""The most terms in one fused dot product. With more, they would not share one MX scale."""


def with_sized_units(
    equations: Iterable[Equation], statements: Iterable[Statement], scope: Scope
) -> tuple[Equation, ...]:
    stages, multipliers = scope.spec.mapping.stages, scope.spec.mapping.multipliers
    require_known(stages, STAGED_OPERATORS, "operator", scope.root.at("mapping", "stages"))
    # The equations that a reduction expands to count as the one that the user wrote.
    targets = {statement.text: statement.target.text for statement in statements}

    def sized(equation: Equation) -> Equation:
        by_target = isinstance(multipliers, dict)
        count = multipliers.get(targets[equation.text]) if by_target else multipliers
        return replace(equation, value=_sized(equation.value, count, stages))

    return tuple(map(sized, equations))


def _sized(part: Expression, multipliers: int | None, stages: Mapping[str, int]) -> Expression:
    operation = part.operation
    match operation:
        case Elementwise(name=name):
            operation = replace(operation, stages=stages.get(name, 0))
        case Reduce(name=name):
            operation = replace(operation, stages=stages.get(f"row{name}", 0))
        case Matmul():
            operation = replace(
                _with_multipliers(operation, part, multipliers),
                stages=stages.get("matmul", 0),
                adder_stages=stages.get("add", 0),
            )
        case Trsm():
            operation = Trsm(stages.get("trsm", 0))
        case Potrf():
            operation = Potrf(stages.get("potrf", 0))
    operands = tuple(_sized(operand, multipliers, stages) for operand in part.operands)
    return replace(part, operation=operation, operands=operands)


def _with_multipliers(matmul: Matmul, product: Expression, multipliers: int | None) -> Matmul:
    """Spends the multipliers on the length of a dot product first, and then on several of them.

    By default there are 16, or 32 if a tile still takes 32 cycles then, but no more than the terms.
    """
    left, result = product.operands[0].type, product.type
    contracted = left.rows if matmul.transpose_a else left.cols
    terms = power_of_two(contracted)
    formats = [operand.type.format for operand in product.operands]
    if multipliers is None:
        macs = result.rows * contracted * result.cols
        multipliers = min(terms, 32 if macs >= 32 * 32 else 16)
        if all(format.is_integer or format.stored_bits <= 8 for format in formats):
            multipliers *= 2  # the same bus feeds twice as many
    group = min(terms, multipliers, _LONGEST_DOT)
    if splits_to_pair(Factors(*formats), group, multipliers, result.cols):
        group //= 2
    return replace(matmul, group=group, lanes=min(multipliers // group, power_of_two(result.cols)))
