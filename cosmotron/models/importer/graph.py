"""An ONNX graph at one shape of its inputs: every tensor has a shape, and constants are folded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

MAX_ELEMENTS = 1 << 30


class TensorType(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def declared(self, name: str) -> onnx.ValueInfoProto:
        element = onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        return onnx.helper.make_tensor_value_info(name, element, self.shape)


class Unsupported(Exception):
    """Why a node cannot run on the accelerator."""


@dataclass(eq=False)
class Node:
    name: str
    """The nodes that stand for one function of the standard all have its name."""
    proto: onnx.NodeProto

    @cached_property
    def operator(self) -> str:
        domain = self.proto.domain
        return f"{domain}.{self.proto.op_type}" if domain else self.proto.op_type

    @cached_property
    def inputs(self) -> list[str]:
        """Without the optional ones that are left out."""
        return [name for name in self.proto.input if name]

    @cached_property
    def outputs(self) -> list[str]:
        return [name for name in self.proto.output if name]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        values = {a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute}
        return {k: v.decode(errors="replace") if type(v) is bytes else v for k, v in values.items()}


@dataclass(frozen=True)
class Quantized:
    """The integers behind a constant, which is `(values - zero) * scale`."""

    values: Array
    scale: Array
    zero: Array
    """It and the scale have the values' rank. Along an axis, an entry serves a block of values."""
    block: int = 0
    """The length of those blocks, where an entry does not serve the whole axis or one value."""

    def transposed(self, order: Sequence[int] | None) -> "Quantized":
        values, scale, zero = (x.transpose(order) for x in (self.values, self.scale, self.zero))
        return Quantized(values, scale, zero, self.block)


@dataclass
class Graph:
    opsets: Mapping[str, int]
    inputs: list[str]
    outputs: list[str]
    nodes: list[Node] = field(default_factory=list)
    """Those that depend on the inputs' values, in an order in which they can run."""
    types: dict[str, TensorType] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    from_shapes: set[str] = field(default_factory=set)
    """The constants that may be different at other shapes."""
    quantized: dict[str, Quantized] = field(default_factory=dict)

    def needed_for(self, names: list[str], given: frozenset[str] = frozenset()) -> list[Node]:
        """The nodes that compute these tensors from the inputs and the given ones."""
        wanted, nodes = set(names), []
        for node in reversed(self.nodes):
            if any(name in wanted and name not in given for name in node.outputs):
                nodes.append(node)
                wanted.update(node.inputs)
        return nodes[::-1]

    def model_of(self, nodes: list[Node], outputs: Mapping[str, TensorType]) -> onnx.ModelProto:
        """Some nodes as a model of their own."""
        made = {name for node in nodes for name in node.outputs}
        read = dict.fromkeys(name for node in nodes for name in node.inputs if name not in made)
        graph = onnx.helper.make_graph(
            [node.proto for node in nodes],
            "part",
            [self.types[name].declared(name) for name in read if name not in self.constants],
            [type.declared(name) for name, type in outputs.items()],
            [
                onnx.numpy_helper.from_array(self.constants[name], name)
                for name in read
                if name in self.constants
            ],
        )
        return onnx.helper.make_model_gen_version(graph, opset_imports=self.opset_imports[:1])

    @property
    def opset_imports(self) -> list[onnx.OperatorSetIdProto]:
        """The standard's comes first."""
        return [onnx.helper.make_opsetid(*entry) for entry in sorted(self.opsets.items())]


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name
