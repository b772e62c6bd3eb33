"""ONNX's operators as terms. Each module has a table from their names to functions."""

from cosmotron.models.importer.operators import (
    elementwise,
    movement,
    products,
    quantizing,
    reductions,
    windows,
)
from cosmotron.models.importer.operators.call import Lowering

OPERATORS: dict[str, Lowering] = {
    name: lowering
    for module in (elementwise, movement, products, quantizing, reductions, windows)
    for name, lowering in module.OPERATORS.items()
}
