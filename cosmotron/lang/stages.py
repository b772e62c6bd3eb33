"""Gives operators the extra pipeline stages that the mapping asks for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from cosmotron.ir.system import Equation, Expression
from cosmotron.lang.equations.scope import Scope, require_known
from cosmotron.ops.latency import ELEMENTWISE_OPERATORS
from cosmotron.ops.operation import Elementwise, Matmul, Potrf, Reduce, Trsm

OPERATORS = (*ELEMENTWISE_OPERATORS, "matmul", "rowmax", "rowsum", "trsm", "potrf")


def staged(equations: Iterable[Equation], scope: Scope) -> tuple[Equation, ...]:
    stages = scope.spec.mapping.stages
    if not stages:
        return tuple(equations)
    require_known(stages, OPERATORS, "operator", scope.root.at("mapping", "stages"))
    return tuple(replace(each, value=_staged(each.value, stages)) for each in equations)


def _staged(expression: Expression, stages: Mapping[str, int]) -> Expression:
    operation = expression.operation
    match operation:
        case Elementwise(name=name):
            operation = replace(operation, stages=stages.get(name, 0))
        case Reduce(name=name):
            operation = replace(operation, stages=stages.get(f"row{name}", 0))
        case Matmul():
            own, adder = stages.get("matmul", 0), stages.get("add", 0)
            operation = replace(operation, stages=own, adder_stages=adder)
        case Trsm():
            operation = Trsm(stages.get("trsm", 0))
        case Potrf():
            operation = Potrf(stages.get("potrf", 0))
    operands = tuple(_staged(operand, stages) for operand in expression.operands)
    return replace(expression, operation=operation, operands=operands)
