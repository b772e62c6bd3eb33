"""Finds the nodes that depend on positions and masks alone, which the host evaluates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from cosmotron.models.importer.graph import Graph, Node, TensorType, is_float
from cosmotron.models.importer.ranges import LARGEST
from cosmotron.models.program import HostPart, Value

_INDEX_TYPES = ("bool", "int32", "int64")
_VIEWS = ("Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(frozen=True)
class Split:
    accelerator: list[Node]
    host: list[Node]
    handed_over: list[str]
    """The host's results that the accelerator reads."""


def split(graph: Graph) -> Split:
    """Integer and Boolean inputs count as positions or masks, unless they alone give an output."""
    indices = {name for name in graph.inputs if graph.types[name].dtype.name in _INDEX_TYPES}
    while outputs := [name for name in _host_values(graph, indices) if name in graph.outputs]:
        indices -= {name for node in graph.needed_for(outputs) for name in node.inputs}
    on_host = _host_values(graph, indices)
    # A change of shape is free on the accelerator, and leaves less to hand over.
    free = {node.outputs[0] for node in graph.nodes if _only_rearranges(graph, node)}
    accelerator = graph.needed_for(graph.outputs, frozenset(on_host - free))
    read = dict.fromkeys(name for node in accelerator for name in node.inputs)
    handed_over = [name for name in read if name in on_host - free]
    return Split(accelerator, graph.needed_for(handed_over), handed_over)


def _host_values(graph: Graph, indices: set[str]) -> set[str]:
    found: set[str] = set()
    for node in graph.nodes:
        known = all(n in found or n in indices or n in graph.constants for n in node.inputs)
        if known and all(name in graph.types for name in node.outputs) and _is_light(graph, node):
            found.update(node.outputs)
    return found


def _is_light(graph: Graph, node: Node) -> bool:
    """Embeddings and products are the accelerator's, whatever they read."""
    if node.proto.domain or not node.inputs or node.operator.startswith(("Conv", "Gemm", "Random")):
        return False
    table, (shape, dtype) = node.inputs[0], graph.types[node.inputs[0]]
    if node.operator == "Gather":
        is_weight = table in graph.constants and table not in graph.from_shapes
        return not is_weight or dtype.name in _INDEX_TYPES
    return "MatMul" not in node.operator or shape[-1] == 1


def _only_rearranges(graph: Graph, node: Node) -> bool:
    if node.operator == "Cast":
        types = (graph.types.get(name) for name in (*node.inputs, *node.outputs))
        return all(type and type.dtype.name in ("int32", "int64") for type in types)
    return node.operator in _VIEWS


def largest_constant(graph: Graph, name: str) -> float:
    """The largest float from which a host value is made, such as a mask's stand-in for infinity."""
    read = {operand for node in graph.needed_for([name]) for operand in node.inputs}
    constants = (graph.constants[operand] for operand in read & graph.constants.keys())
    return max((float(abs(c).max(initial=0)) for c in constants if is_float(c.dtype)), default=0)


def host_part(graph: Graph, parts: Split, values: Mapping[str, Value]) -> HostPart:
    """`values` has the place of each tensor that is handed over."""
    nodes, results = list(parts.host), {}
    for name, value in values.items():
        if is_float(value.dtype):
            result = f"{name}/held"
            nodes += (Node(name, proto) for proto in _within_fp32(name, result))
            results[result] = replace(value, dtype=np.dtype(np.float32))
        else:
            results[name] = value
    model = graph.model_of(nodes, {n: TensorType(v.shape, v.dtype) for n, v in results.items()})
    names = tuple(dict.fromkeys(node.name for node in parts.host))
    return HostPart(names, results, model.SerializeToString())


def _within_fp32(name: str, result: str) -> list[onnx.NodeProto]:
    """What `ranges.within_fp32` does to a constant, as nodes."""
    wide, low, high, cut, infinite = (
        f"{result}/{n}" for n in ("wide", "low", "high", "cut", "inf")
    )
    make, bound = onnx.helper.make_node, onnx.numpy_helper.from_array
    return [
        make("Cast", [name], [wide], to=onnx.TensorProto.FLOAT),
        make("Constant", [], [low], value=bound(np.array(-LARGEST, np.float32))),
        make("Constant", [], [high], value=bound(np.array(LARGEST, np.float32))),
        make("Clip", [wide, low, high], [cut]),
        make("IsInf", [wide], [infinite]),
        make("Where", [infinite, wide, cut], [result]),
    ]
