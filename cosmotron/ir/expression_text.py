"""A short spelling of a typed expression, by which a message can name it."""

from cosmotron.ir.system import Expression, Read
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Load,
    Matmul,
    Parameter,
    Reduce,
    Transpose,
)

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "shr": ">>"}


def text_of(expression: Expression, depth: int = 3) -> str:
    """Without subscripts and conversions, and with `...` below `depth` operators."""
    operation = expression.operation
    match operation:
        case Read(variable=name) | Load(tensor=name) | Parameter(name=name):
            return name
        case Constant(value=value):
            return f"{value:g}"
        case Count(start=start):
            return str(start)
        case Elementwise(name="convert") | Transpose():
            return text_of(expression.operands[0], depth)
    if not depth:
        return "..."
    texts = [text_of(operand, depth - 1) for operand in expression.operands]
    name, infix = type(operation).__name__.lower(), None
    match operation:
        case Matmul():
            infix = "@"
        case Reduce():
            name = f"row{operation.name}"
        case Elementwise(name=name, immediates=immediates):
            texts = [texts.pop(0) if value is None else f"{value:g}" for value in immediates]
            infix = _INFIX.get(name)
    if infix:
        return f" {infix} ".join(f"({text})" if " " in text else text for text in texts)
    return f"{name}({', '.join(texts)})"
