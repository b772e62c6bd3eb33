"""Sizes the hardware unit of each operator, once the equations have their types.

A matrix product gets its multipliers, alone or in a pool with others, and every operator the extra
pipeline stages that the mapping asks for.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import FP32, INT32, MX_BLOCK
from cosmotron.ir.system import Equation, Expression
from cosmotron.lang.equations.scope import Scope, require_known
from cosmotron.lang.equations.syntax import Statement
from cosmotron.ops.cost import MatmulPlan
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.operation import Elementwise, Matmul, Potrf, Reduce, TileType, Trsm
from cosmotron.ops.pairing import splits_to_pair
from cosmotron.ops.stream import Stream, power_of_two

STAGED_OPERATORS = (*ELEMENTWISE, "convert", "matmul", "rowmax", "rowsum", "trsm", "potrf")
"""The keys of `mapping.stages`."""

_LONGEST_DOT = MX_BLOCK
"""The most terms in one fused dot product. With more, they would not share one MX scale."""

GROUPS = (_LONGEST_DOT, 16, 8, 4)
"""The lengths that are worth choosing among. Shorter dot products are mostly adders."""


class _Product(NamedTuple):
    """The shape of a tile product, and the multipliers that the mapping gives it."""

    rows: int
    terms: int
    cols: int
    factors: Factors
    multipliers: int | None

    def cycles(self, group: int, lanes: int) -> int:
        operands = [
            (self.rows, self.terms, self.factors.a),
            (self.terms, self.cols, self.factors.b),
        ]
        inputs = tuple(Stream(TileType(*tile), 1) for tile in operands)
        result = TileType(self.rows, self.cols, INT32 if self.factors.is_integer else FP32)
        return MatmulPlan(Matmul(group, lanes), inputs, Stream(result, lanes)).cycles


def with_sized_units(
    equations: Iterable[Equation], statements: Iterable[Statement], scope: Scope
) -> tuple[Equation, ...]:
    keys = scope.spec.mapping
    require_known(keys.stages, STAGED_OPERATORS, "operator", scope.root.at("mapping", "stages"))
    # The equations that a reduction expands to count as the one that the user wrote.
    targets = {statement.text: statement.target.text for statement in statements}
    by_target = isinstance(keys.multipliers, dict)
    counts = [
        (equation, keys.multipliers.get(targets[equation.text]) if by_target else keys.multipliers)
        for equation in equations
    ]
    pools: dict[tuple[Factors, int | None], set[_Product]] = defaultdict(set)
    pooled = keys.share in (True, "kernels")
    for equation, count in counts if pooled else ():
        for part in equation.value.walk():
            if isinstance(part.operation, Matmul):
                product = _product(part, count)
                pools[product.factors, count].add(product)

    def with_multipliers(count: int | None, matmul: Matmul, part: Expression) -> Matmul:
        product = _product(part, count)
        if not pooled:
            group, lanes = _dots([product], keys.group or _LONGEST_DOT)
            return replace(matmul, group=group, lanes=lanes)
        pool = _pool_dots(pools[product.factors, count], keys.group)
        if keys.share == "kernels" and count:
            longest = min(keys.group or _LONGEST_DOT, count)
            pool = longest, count // longest
        group, lanes = map(min, pool, map(power_of_two, (product.terms, product.cols)))
        return replace(matmul, group=group, lanes=lanes, pool=pool)

    return tuple(
        replace(equation, value=_sized(equation.value, partial(with_multipliers, n), keys.stages))
        for equation, n in counts
    )


def _sized(
    part: Expression,
    with_multipliers: Callable[[Matmul, Expression], Matmul],
    stages: Mapping[str, int],
) -> Expression:
    operation = part.operation
    match operation:
        case Elementwise(name=name):
            operation = replace(operation, stages=stages.get(name, 0))
        case Reduce(name=name):
            operation = replace(operation, stages=stages.get(f"row{name}", 0))
        case Matmul():
            operation = replace(
                with_multipliers(operation, part),
                stages=stages.get("matmul", 0),
                adder_stages=stages.get("add", 0),
            )
        case Trsm():
            operation = Trsm(stages.get("trsm", 0))
        case Potrf():
            operation = Potrf(stages.get("potrf", 0))
    operands = tuple(_sized(operand, with_multipliers, stages) for operand in part.operands)
    return replace(part, operation=operation, operands=operands)


def _product(part: Expression, multipliers: int | None) -> _Product:
    assert isinstance(part.operation, Matmul)
    left, result = part.operands[0].type, part.type
    terms = left.rows if part.operation.transpose_a else left.cols
    factors = Factors(*(operand.type.format for operand in part.operands))
    return _Product(result.rows, terms, result.cols, factors, multipliers)


def _default_multipliers(product: _Product) -> int:
    """16, or 32 if a tile still takes 32 cycles then, but no more than the terms."""
    macs = product.rows * product.terms * product.cols
    count = min(power_of_two(product.terms), 32 if macs >= 32 * 32 else 16)
    formats = product.factors.a, product.factors.b
    # The same bus feeds twice as many narrow elements.
    return count * 2 if all(f.is_integer or f.stored_bits <= 8 for f in formats) else count


def _dots(products: Collection[_Product], longest: int) -> tuple[int, int]:
    """A group and lanes: the multipliers go to the length of a dot product first."""
    multipliers = max(p.multipliers or _default_multipliers(p) for p in products)
    group = min(max(power_of_two(p.terms) for p in products), multipliers, longest)
    if all(splits_to_pair(p.factors, group, multipliers, p.cols) for p in products):
        group //= 2
    return group, min(multipliers // group, max(power_of_two(p.cols) for p in products))


def _pool_dots(products: Collection[_Product], group: int | None) -> tuple[int, int]:
    """Without a given group, the longest of those that need the fewest cycles for all products."""
    shapes = (_dots(products, longest) for longest in ([group] if group else GROUPS))
    return min(shapes, key=lambda shape: sum(product.cycles(*shape) for product in products))
