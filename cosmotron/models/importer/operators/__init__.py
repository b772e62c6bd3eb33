"""ONNX's operators as terms. Each module has a table from their names to functions."""

from cosmotron.models.importer.operators import (
    convolutions,
    elementwise,
    indexing,
    movement,
    pooling,
    products,
    quantizing,
    reductions,
    resizing,
)
from cosmotron.models.importer.operators.call import Lowering

OPERATORS: dict[str, Lowering] = {
    name: lowering
    for module in (
        convolutions,
        elementwise,
        indexing,
        movement,
        pooling,
        products,
        quantizing,
        reductions,
        resizing,
    )
    for name, lowering in module.OPERATORS.items()
}
