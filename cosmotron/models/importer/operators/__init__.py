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
    **(products.OPERATORS | convolutions.OPERATORS | pooling.OPERATORS | quantizing.OPERATORS),
    **(elementwise.OPERATORS | reductions.OPERATORS),
    **(movement.OPERATORS | indexing.OPERATORS | resizing.OPERATORS),
}
