"""Replaces nodes with simpler ones, while a graph is folded."""

from collections.abc import Mapping

import onnx

from cosmotron.models.importer.graph import Graph, Node


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    for own in (node.proto.input, node.proto.output):
        own[:] = [names.get(name, name) for name in own]
    return Node(node.name, node.proto)


def copied(graph: Graph, node: Node) -> str | None:
    """The input that a node passes on unchanged, at any shape."""
    weights = (
        name for name in node.inputs if name in graph.constants and name not in graph.from_shapes
    )
    empty = {name for name in weights if not graph.types[name].size}
    inputs = [name for name in node.inputs if name not in empty]
    return inputs[0] if node.operator in ("Identity", "Concat") and len(inputs) == 1 else None


def drop_copies_to_outputs(graph: Graph) -> None:
    """The node before such a copy then gives the output itself, as a cache of keys needs."""
    made = {name for node in graph.nodes for name in node.outputs} - {*graph.outputs}
    copies = {source: node for node in graph.nodes if (source := copied(graph, node)) in made}
    names = {str(source): node.outputs[0] for source, node in copies.items()}
    graph.nodes = [renamed(node, names) for node in graph.nodes if node not in copies.values()]


def simpler(graph: Graph, node: Node) -> list[onnx.NodeProto]:
    """The nodes that should take this one's place, if there are any."""
    if node.operator == "ScatterND":
        return _masked_fill(graph, node)
    if node.operator == "CastLike" and node.inputs[1] in graph.types:
        to = onnx.helper.np_dtype_to_tensor_dtype(graph.types[node.inputs[1]].dtype)
        return [onnx.helper.make_node("Cast", node.inputs[:1], node.outputs, to=to)]
    if node.operator == "If" and node.inputs[0] in graph.constants:
        branch = node.attributes[
            "then_branch" if graph.constants[node.inputs[0]] else "else_branch"
        ]
        results = zip(branch.output, node.proto.output, strict=True)
        copies = [onnx.helper.make_node("Identity", [own.name], [name]) for own, name in results]
        return [*branch.node, *copies]
    return []


def _masked_fill(graph: Graph, node: Node) -> list[onnx.NodeProto]:
    """`x[mask] = value` is exported with a list of indices, whose length depends on the mask."""
    makers = {name: maker for maker in graph.nodes for name in maker.outputs}

    def behind(name: str, *operators: str) -> str:
        for operator in operators:
            is_next = name in makers and makers[name].operator == operator
            name = makers[name].inputs[0] if is_next else ""
        return name

    x, places, updates = node.inputs
    mask, value = behind(places, "Transpose", "NonZero"), behind(updates, "Reshape", "Expand")
    if (
        not {x, mask, value} <= graph.types.keys()
        or node.attributes.get("reduction", "none") != "none"
    ):
        return []
    is_fill = graph.types[value].size == 1 and graph.types[mask] == (graph.types[x].shape, bool)
    return [onnx.helper.make_node("Where", [mask, value, x], node.outputs)] * is_fill
