"""Finds the products that take turns on one pool of multipliers, and those that meet at a point."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from cosmotron.formats.factors import Factors
from cosmotron.ops.operation import Matmul
from cosmotron.schedule.graph import Operator, equalities


def pools(nodes: Iterable[Operator]) -> list[list[Operator]]:
    """The products on each set of multipliers."""
    found: dict[object, list[Operator]] = defaultdict(list)
    for node in nodes:
        if isinstance(product := node.operation, Matmul):
            factors = Factors(*(port[0].node.type.format for port in node.ports))
            found[(factors, product.pool) if product.pool else node].append(node)
    return list(found.values())


def multipliers_of_a_pe(nodes: Iterable[Operator]) -> int:
    units = (first.operation for first, *_ in pools(nodes) if isinstance(first.operation, Matmul))
    return sum(math.prod(unit.pool or (unit.group, unit.lanes)) for unit in units)


def without_lone_pools(nodes: list[Operator]) -> list[Operator]:
    """A product that finds no other in its pool keeps its multipliers in its own unit."""
    for first, *others in pools(nodes):
        if not others and isinstance(first.operation, Matmul):
            first.operation = replace(first.operation, pool=None)
    return nodes


def usual_loads(cycles: Mapping[Operator, int]) -> Iterator[int]:
    """For each product of a pool, its cycles and those of the others that run wherever it does.

    Products on a mere face or diagonal of the others' points are left out.
    """
    flatness = {product: equalities(product.points) for product in cycles}
    for product in (p for p in cycles if flatness[p] == min(flatness.values())):
        beside = (p for p in cycles if p.phase == product.phase and product.points <= p.points)
        yield sum(cycles[other] for other in beside)


def heaviest_load(cycles: Mapping[Operator, int]) -> int:
    """An upper bound on the cycles of a pool's products at any one point."""

    def meet(one: Operator, other: Operator) -> bool:
        return one.phase == other.phase and not one.points.is_disjoint(other.points)

    return max(sum(cycles[other] for other in cycles if meet(one, other)) for one in cycles)
