"""Expressions that are a tile from memory, as it lies there or transposed."""

from dataclasses import replace

from cosmotron.ir.system import Expression
from cosmotron.ops.operation import Elementwise, Load, Matmul, Transpose


def load_of(value: Expression) -> Load | None:
    """The `Load` that an expression is, or of which it is the transpose; otherwise None."""
    *above, bottom = _chain(value)
    is_turned = any(isinstance(part.operation, Transpose) for part in above)
    load = bottom.operation
    return load if isinstance(load, Load) and (is_turned or not above) else None


def with_load(value: Expression, load: Load) -> Expression:
    """An expression for which `load_of` finds a `Load`, with another in its place."""
    if not value.operands:
        return replace(value, operation=load)
    return replace(value, operands=(with_load(value.operands[0], load),))


def absorb_transposes(value: Expression) -> Expression:
    """Turns the transposes of a product's operands from memory into flags of the `Matmul`.

    The matrix unit then takes the tiles as they lie in memory. Other expressions are unchanged.
    """
    if not isinstance(product := value.operation, Matmul):
        return value
    (a, turn_a), (b, turn_b) = map(_unturned, value.operands)
    turned = replace(
        product,
        transpose_a=product.transpose_a != turn_a,
        transpose_b=product.transpose_b != turn_b,
    )
    return replace(value, operation=turned, operands=(a, b))


def _unturned(value: Expression) -> tuple[Expression, bool]:
    """A transposed tile from memory without its transposes, and whether their number is odd."""
    if load_of(value) is None:
        return value, False
    *above, result = _chain(value)
    turned = False
    for part in reversed(above):
        if isinstance(part.operation, Transpose):
            turned = not turned
        elif _undoes_widening(part, result):
            result = result.operands[0]
        else:
            converted = replace(result.type, format=part.type.format)
            result = replace(part, operands=(result,), type=converted)
    return result, turned


def _undoes_widening(conversion: Expression, value: Expression) -> bool:
    if not value.operands or value.type.format != value.type.format.wide:
        return False
    narrow = value.operands[0].type.format
    return narrow == conversion.type.format and narrow.bits < value.type.format.bits


def _chain(value: Expression) -> list[Expression]:
    """The value and what lies under it, as long as each only turns or converts the next."""
    match value.operation:
        case Transpose():
            return [value, *_chain(value.operands[0])]
        case Elementwise(name="convert") if not value.type.format.is_scaled:
            (operand,) = value.operands
            if replace(operand.type, format=value.type.format) == value.type:
                return [value, *_chain(operand)]
    return [value]
