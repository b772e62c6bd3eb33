"""From an ONNX file to a `Program`. docs/onnx.md describes the steps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cosmotron.errors import CosmotronError, Position
from cosmotron.formats.format import BF16, FP16, FP32, Format
from cosmotron.models.importer.folding import fold
from cosmotron.models.importer.graph import Unsupported
from cosmotron.models.importer.host import split
from cosmotron.models.importer.lowering import Lowering
from cosmotron.models.importer.operators import OPERATORS
from cosmotron.models.importer.reading import read_graph
from cosmotron.models.importer.refusals import check_supported
from cosmotron.models.program import Program
from cosmotron.progress import announce

CONTEXT = 2048


def import_model(
    path: str | Path,
    shapes: Mapping[str, Sequence[int]],
    format: Format = FP16,
    context: int = CONTEXT,
) -> Program:
    """`shapes` settles the inputs' open axes, and `format` is that of the graph's floats.

    A cache of keys or values gets room for `context` positions, or for as many as it has now.
    """
    path, place = Path(path), Position(str(path), 0)
    if format not in (FP16, BF16, FP32):
        remedy = "Choose fp16, bf16 or fp32. A quantized model runs as it was quantized."
        raise CosmotronError(
            f"a model's floats cannot be {format}", Position("--format", 0), remedy
        )
    announce(f"Reading {path.name}")
    graph, nodes = read_graph(path, shapes)
    fold(graph, nodes, OPERATORS, place)
    announce("Fitting the layers to kernels")
    lowering = Lowering(graph, split(graph), format, context)
    lowering.lower_nodes()
    check_supported(graph, lowering.refused, place)
    try:
        return lowering.program(path.stem)
    except Unsupported as reason:
        raise CosmotronError(f"an output cannot be computed: {reason}", place) from None
