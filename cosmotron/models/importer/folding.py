"""Gives every tensor its shape, and evaluates what follows from weights and shapes alone.

ONNX's own shape inference and reference evaluator do the work, one node at a time, since each
needs the other's results.
"""

from collections import deque
from collections.abc import Container
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx.reference import ReferenceEvaluator

from cosmotron.errors import CosmotronError, Position
from cosmotron.models.importer.graph import MAX_ELEMENTS, Array, Graph, Node, Quantized, TensorType
from cosmotron.models.importer.reading import first_line
from cosmotron.models.importer.rewriting import copied, drop_copies_to_outputs, renamed, simpler

_SHAPE_DATA = 1024
"""Shape inference is shown the constants of up to this many elements."""
_READ_AS = {"QuantizeLinear": 19, "DequantizeLinear": 19, "MaxPool": 22, "AveragePool": 22}
"""The evaluator has no older quantizers. Older pools count a window that runtimes leave out."""
_NEVER_CONSTANT = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "If", "Sequence")


def fold(graph: Graph, nodes: list[Node], lowered: Container[str], place: Position) -> None:
    """Adds the nodes that are left to the graph. Where a shape cannot be known, there is no type.

    An operator that is not among the `lowered` gives way to its definition in the standard.
    """
    for name in graph.inputs:
        if not (type := graph.types[name]).size:
            _define(graph, name, np.empty(*type), from_shapes=True)
    defined, waiting = set(graph.types), deque(nodes)
    same: dict[str, str] = {}
    while waiting:
        node = renamed(waiting.popleft(), same)
        if missing := [name for name in node.inputs if name not in defined]:
            cause = f"the node '{node.name}' reads '{missing[0]}', which nothing defines"
            raise CosmotronError(cause, place, "The file is damaged. Export it again.")
        if (source := copied(graph, node)) and node.outputs[0] not in graph.outputs:
            same[node.outputs[0]] = source
            continue
        try:
            replacement = _visit(graph, node, lowered)
        except Exception as error:  # The evaluator raises whatever numpy does.
            shapes = ", ".join(str(list(graph.types[name].shape)) for name in node.inputs)
            cause = f"the node '{node.name}' ({node.operator}) is not valid for {shapes}"
            remedy = "Check the shapes of the model's inputs."
            raise CosmotronError(f"{cause}: {first_line(error)}", place, remedy) from None
        waiting.extendleft(Node(node.name, proto) for proto in reversed(replacement))
        defined.update(() if replacement else node.outputs)
    if missing := [name for name in graph.outputs if name not in defined]:
        cause = f"nothing defines the output '{missing[0]}'"
        raise CosmotronError(cause, place, "The file is damaged. Export it again.")
    drop_copies_to_outputs(graph)
    graph.nodes = graph.needed_for(graph.outputs)


def _visit(graph: Graph, node: Node, lowered: Container[str]) -> list[onnx.NodeProto]:
    """Folds a node or keeps it, or else gives those that take its place."""
    if replacement := simpler(graph, node):
        return replacement
    if any(name not in graph.types for name in node.inputs):
        graph.nodes.append(node)
        return []
    types = _output_types(graph, node)
    if any(type.size > MAX_ELEMENTS for type in types.values()):
        raise ValueError(f"its result has more than {MAX_ELEMENTS:,} elements")
    graph.types |= types
    reads_shape = node.operator in ("Shape", "Size")
    is_standard = not node.proto.domain and not node.operator.startswith(_NEVER_CONSTANT)
    if is_standard and (reads_shape or all(name in graph.constants for name in node.inputs)):
        _evaluate(graph, node, reads_shape)
        return []
    for name, type in types.items():
        if not type.size:
            _define(graph, name, np.empty(*type), from_shapes=True)
    if all(name in graph.constants for name in node.outputs):
        return []
    if node.operator not in lowered and (definition := _definition(graph, node)):
        return definition
    graph.nodes.append(node)
    return []


def _define(graph: Graph, name: str, values: Array, from_shapes: bool) -> None:
    graph.constants[name] = values
    graph.types[name] = TensorType(values.shape, values.dtype)
    if from_shapes:
        graph.from_shapes.add(name)


def _opset(graph: Graph, node: Node) -> int:
    return max(graph.opsets[""], _READ_AS.get(node.operator, 0))


def _schema(graph: Graph, node: Node) -> onnx.defs.OpSchema | None:
    if node.proto.domain or not onnx.defs.has(node.operator, graph.opsets[""]):
        return None
    return onnx.defs.get_schema(node.operator, _opset(graph, node))


def _output_types(graph: Graph, node: Node) -> dict[str, TensorType]:
    if node.operator == "com.microsoft.MatMulNBits":
        shape, dtype = graph.types[node.inputs[0]]
        return {node.outputs[0]: TensorType((*shape[:-1], node.attributes["N"]), dtype)}
    if (schema := _schema(graph, node)) is None or node.operator in ("If", "Loop", "Scan"):
        return {}
    inferred = onnx.shape_inference.infer_node_outputs(
        schema,
        node.proto,
        {name: graph.types[name].declared(name).type for name in node.inputs},
        {
            name: onnx.numpy_helper.from_array(graph.constants[name], name)
            for name in node.inputs
            if name in graph.constants and graph.types[name].size <= _SHAPE_DATA
        },
        opset_imports=graph.opset_imports,
    )
    types = {}
    for name, proto in inferred.items():
        tensor = proto.tensor_type
        if tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim):
            shape = tuple(dim.dim_value for dim in tensor.shape.dim)
            if min(shape, default=0) < 0:
                raise ValueError(f"its result would have the shape {list(shape)}")
            types[name] = TensorType(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return types


def _evaluate(graph: Graph, node: Node, reads_shape: bool) -> None:
    given: dict[str, Any] = {
        name: np.broadcast_to(0, graph.types[name].shape) if reads_shape else graph.constants[name]
        for name in node.inputs
    }
    declare = onnx.helper.make_empty_tensor_value_info
    alone = onnx.helper.make_graph(
        [node.proto], "node", [*map(declare, given)], [*map(declare, node.outputs)]
    )
    with np.errstate(all="ignore"):
        results = ReferenceEvaluator(alone, opsets={"": _opset(graph, node)}).run(None, given)
    from_shapes = reads_shape or not graph.from_shapes.isdisjoint(node.inputs)
    for name, result in zip(node.outputs, results, strict=True):
        dtype = graph.types[name].dtype if name in graph.types else None
        _define(graph, name, np.asarray(result, dtype), from_shapes)
    if node.operator == "DequantizeLinear":
        graph.quantized[node.outputs[0]] = _quantized(node, [given[name] for name in node.inputs])
    elif node.operator == "Transpose" and (before := graph.quantized.get(node.inputs[0])):
        graph.quantized[node.outputs[0]] = before.transposed(node.attributes.get("perm"))


def _quantized(node: Node, inputs: list[Array]) -> Quantized:
    values, scale = inputs[:2]
    zero = inputs[2] if len(inputs) > 2 else np.zeros(scale.shape, values.dtype)
    block, shape = node.attributes.get("block_size", 0), [1] * values.ndim
    if block:
        return Quantized(values, scale, zero, block)
    if scale.size > 1:
        shape[node.attributes.get("axis", 1)] = scale.size
    return Quantized(values, scale.reshape(shape), zero.reshape(shape))


def has_definition(graph: Graph, node: Node) -> bool:
    schema: Any = _schema(graph, node)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def _definition(graph: Graph, node: Node) -> list[onnx.NodeProto]:
    if not has_definition(graph, node):
        return []
    inputs = [graph.types[name].declared(name) for name in dict.fromkeys(node.inputs)]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.outputs]
    alone = onnx.helper.make_graph([node.proto], "node", inputs, outputs)
    model = onnx.helper.make_model(alone, opset_imports=graph.opset_imports[:1])
    try:
        model = onnx.inliner.inline_selected_functions(
            model, [("", node.operator)], inline_schema_functions=True
        )
    except RuntimeError:  # It has no definition in this opset.
        return []
    protos, outer = list(model.graph.node), {"", *node.inputs, *node.outputs}
    if any(proto.op_type == node.operator for proto in protos):
        return []
    for names in (names for proto in protos for names in (proto.input, proto.output)):
        names[:] = [name if name in outer else f"{node.outputs[0]}/{name}" for name in names]
    return protos
