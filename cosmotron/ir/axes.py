"""Follows the rows and columns of an operator's result back to its operands."""

from cosmotron.ir.system import Expression
from cosmotron.ops.operation import Matmul, Potrf, Transpose, Trsm

ROWS, COLS = -2, -1


def axis_length(part: Expression, axis: int) -> int:
    return (part.type.rows, part.type.cols)[axis]


def source_axes(part: Expression, axis: int) -> list[tuple[Expression, int]]:
    """The operands' axes that this axis of the result runs along, so that they can cut it short."""
    if axis_length(part, axis) == 1:
        return []
    other, operands = ROWS + COLS - axis, part.operands
    match part.operation:
        case Transpose():
            found = [(operands[0], other)]
        case Matmul(transpose_a=transpose_a, transpose_b=transpose_b):
            found = [(operands[axis], other if (transpose_a, transpose_b)[axis] else axis)]
        case Trsm() if axis == COLS:
            found = [(operands[1], COLS)]
        case Trsm() | Potrf():
            square, *sides = operands
            found = [*((side, ROWS) for side in sides), (square, ROWS), (square, COLS)]
        case _:
            found = [(operand, axis) for operand in operands]
    return [(operand, along) for operand, along in found if axis_length(operand, along) > 1]
