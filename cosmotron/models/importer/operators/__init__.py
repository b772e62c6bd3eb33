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
    by_element = elementwise.OPERATORS | quantizing.OPERATORS
    with_windows = convolutions.OPERATORS | pooling.OPERATORS
    for node in reversed(nodes):
        gives_an_image = node.operator in by_element and not images.isdisjoint(node.outputs)
        if node.operator in with_windows or gives_an_image:
            images.update(node.inputs[:1])
    return images
