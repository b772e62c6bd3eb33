"""ONNX's operators as terms. Each module has a table from their names to functions."""

from collections.abc import Sequence

from cosmotron.models.importer.graph import Node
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


def images_among(nodes: Sequence[Node]) -> set[str]:
    """The tensors that a window moves over, at once or after operators by element."""
    images: set[str] = set()
    for node in reversed(nodes):
        is_by_element = node.operator in elementwise.OPERATORS | quantizing.OPERATORS
        has_window = node.operator in convolutions.OPERATORS | pooling.OPERATORS
        if has_window or (is_by_element and not images.isdisjoint(node.outputs)):
            images.update(node.inputs[:1])
    return images
