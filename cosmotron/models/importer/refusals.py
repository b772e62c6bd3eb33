"""Names all the nodes that the accelerator cannot run, in one message."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cosmotron.errors import CosmotronError, Position
from cosmotron.models.importer.folding import has_definition
from cosmotron.models.importer.graph import Graph, Node
from cosmotron.models.importer.operators import OPERATORS

_NAMES_SHOWN = 100


def check_supported(graph: Graph, refused: Mapping[Node, str], place: Position) -> None:
    """`refused` has those whose lowering failed, with the reason if there is more to say."""
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for node, reason in (*refused.items(), *_without_shapes(graph)):
        groups[f"{node.operator} ({reason})" if reason else node.operator][node.name] = None
    if not groups:
        return
    lines = []
    for what, names in groups.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"\n    {what}: {', '.join(list(names)[:_NAMES_SHOWN])}{more}")
    count = sum(map(len, groups.values()))
    cause = f"{count} {'node' if count == 1 else 'nodes'} cannot run on the accelerator:"
    remedy = "Export the model without them, or cut it there with onnx.utils.extract_model."
    raise CosmotronError(cause + "".join(lines), place, remedy)


def _without_shapes(graph: Graph) -> Iterator[tuple[Node, str]]:
    """The nodes at which shapes get lost, and the unknown operators behind them."""
    foldable = set(graph.constants)
    for node in graph.nodes:
        is_known = node.operator in OPERATORS or has_definition(graph, node)
        if all(name in graph.types for name in node.inputs):
            if any(name not in graph.types for name in node.outputs):
                yield node, "the shape of its result depends on data" * is_known
        elif node.operator in ("Shape", "Size") or foldable.issuperset(node.inputs):
            foldable.update(node.outputs)
        elif not is_known:
            yield node, ""
