"""Opens an ONNX file, and settles the shapes of its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
import onnx_ir as ir
from onnx_ir.passes import common as passes

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.ir.system import MAX_SIZE
from cosmotron.models.importer.graph import Graph, Node, Shape, TensorType

OLDEST_OPSET = 11
_NO_NUMBERS = (ir.DataType.STRING, ir.DataType.UNDEFINED)
_SHAPE = Position("--shape", 0)


def read_graph(path: Path, shapes: Mapping[str, Sequence[int]]) -> tuple[Graph, list[Node]]:
    """The graph with its inputs and initializers, and its nodes as the file has them."""
    place = Position(str(path), 0)
    with refusing_damage(place):
        model = _in_known_opset(opened_model(path, place), place)
        opsets = dict(model.opset_imports)
        ir.passes.Sequential(
            passes.InlinePass(),
            passes.TopologicalSortPass(),
            passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
            passes.LiftSubgraphInitializersToMainGraphPass(),
            passes.RemoveUnusedNodesPass(),
            passes.NameFixPass(),
        )(model)
        inputs = [value for value in model.graph.inputs if value.const_value is None]
        outputs = [str(value.name) for value in model.graph.outputs]
        graph = Graph(opsets, [str(value.name) for value in inputs], outputs)
        for name, value in model.graph.initializers.items():
            assert value.const_value is not None
            array = graph.constants[name] = value.const_value.numpy()
            graph.types[name] = TensorType(array.shape, array.dtype)
        nodes = [Node(str(node.name), ir.serde.serialize_node(node)) for node in model.graph]
        for value in inputs:
            if not isinstance(value.type, ir.TensorType) or value.dtype in _NO_NUMBERS:
                cause = f"the input '{value.name}' is not a tensor of numbers"
                raise CosmotronError(cause, place, "Export the part of the model that takes those.")
        dtypes = {str(v.name): np.dtype(v.dtype.numpy()) for v in inputs if v.dtype}
    for name, shape in _input_shapes(inputs, shapes).items():
        graph.types[name] = TensorType(shape, dtypes[name])
    return graph, nodes


@contextmanager
def refusing_damage(place: Position) -> Iterator[None]:
    try:
        yield
    except CosmotronError:
        raise
    except OSError as error:
        raise CosmotronError(f"cannot read the model: {error.strerror}", place) from None
    except Exception as error:  # The libraries have no one type for what a file can get wrong.
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = f"this is no ONNX model, or a damaged one: {first_line(error)}"
        raise CosmotronError(cause, place, "Export or download it again.") from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def opened_model(path: Path, place: Position) -> ir.Model:
    model = ir.load(path.absolute(), format="protobuf")
    if not model.graph.outputs:
        raise ValueError("it has no outputs")
    for tensor in external_tensors(model):
        _check_external(tensor, place)
    return model


def external_tensors(model: ir.Model) -> list[ir.ExternalTensor]:
    values = (value for graph in model.graphs() for value in graph.initializers.values())
    tensors = [value.const_value for value in values]
    tensors += (a.value for node in model.graph.all_nodes() for a in node.attributes.values())
    return [tensor for tensor in tensors if isinstance(tensor, ir.ExternalTensor)]


def _in_known_opset(model: ir.Model, place: Position) -> ir.Model:
    if "ai.onnx" in model.opset_imports:
        model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
    if "" not in model.opset_imports:
        raise ValueError("it names no operator set")
    opset, newest = model.opset_imports[""], onnx.defs.onnx_opset_version()
    if opset > newest:
        cause = f"the model has opset {opset}, but the installed onnx package ends at {newest}"
        raise CosmotronError(cause, place, "Upgrade that, or export the model for an older opset.")
    if opset >= OLDEST_OPSET:
        return model
    proto = ir.to_proto(ir.external_data.load_to_model(model))
    try:
        return ir.from_proto(onnx.version_converter.convert_version(proto, OLDEST_OPSET))
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        cause = f"the model's opset {opset} cannot be converted: {first_line(error)}"
        raise CosmotronError(
            cause, place, f"Export it for opset {OLDEST_OPSET} or later."
        ) from None


def _check_external(tensor: ir.ExternalTensor, place: Position) -> None:
    data, folder = Path(tensor.path), Path(tensor.base_dir)
    where = f"the values of '{tensor.name}' are in '{tensor.location}'"
    remedy = "Put a whole copy of that file beside the model. A link does not do."
    leaves = Path(tensor.location).is_absolute() or ".." in Path(tensor.location).parts
    if leaves or not data.resolve().is_relative_to(folder.resolve()):
        raise CosmotronError(f"{where}, which is outside the model's folder", place, remedy)
    if not data.is_file():
        raise CosmotronError(f"{where}, which is missing", place, remedy)
    if data.stat().st_size < (tensor.offset or 0) + tensor.nbytes:
        raise CosmotronError(f"{where}, which ends too early", place, remedy)


def _input_shapes(inputs: list[ir.Value], given: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    """A named axis takes its length from any input that gives it. A free batch is 1."""
    declared = {str(value.name): value.shape for value in inputs}
    lengths: dict[str, int] = {}
    for name, shape in given.items():
        if name not in declared:
            raise CosmotronError(
                f"the model has no input '{name}'", _SHAPE, suggest(name, declared)
            )
        axes = list(known) if (known := declared[name]) is not None else list(shape)
        if len(axes) != len(shape) or any(
            _is_fixed(axis) and axis != length for axis, length in zip(axes, shape, strict=True)
        ):
            cause = f"the input '{name}' is {_spelt(axes)}, so it cannot be {_spelt(shape)}"
            raise CosmotronError(cause, _SHAPE, "Only a named axis may change.")
        if not all(0 <= length <= MAX_SIZE for length in shape):
            cause = f"the input '{name}' cannot be {_spelt(shape)}"
            raise CosmotronError(cause, _SHAPE, f"A length is from 0 to {MAX_SIZE:,}.")
        for axis, length in zip(axes, shape, strict=True):
            if isinstance(axis, ir.SymbolicDim) and axis.value:
                lengths.setdefault(axis.value, int(length))

    def length_of(axis: int | ir.SymbolicDim, is_batch: bool) -> int | None:
        if isinstance(axis, int) and axis >= 0:
            return axis
        return lengths.get(str(axis), 1 if is_batch else None)

    shapes, unsettled = {}, []
    for name, known in declared.items():
        own = [length_of(a, n == 0 and len(known or ()) > 1) for n, a in enumerate(known or ())]
        if name not in given and (known is None or None in own):
            unsettled.append(name)
        shapes[name] = tuple(map(int, given[name] if name in given else [n or 0 for n in own]))
    if unsettled:
        listed = ", ".join(f"'{name}' ({_spelt(declared[name] or '?')})" for name in unsettled[:4])
        more = f" and {len(unsettled) - 4} more" if len(unsettled) > 4 else ""
        example = _spelt([length_of(axis, False) or 1 for axis in declared[unsettled[0]] or [1]])
        remedy = f"Give each named axis once, as in --shape {unsettled[0]}={example}."
        raise CosmotronError(f"the model leaves open the shape of {listed}{more}", _SHAPE, remedy)
    return shapes


def _is_fixed(axis: object) -> bool:
    return isinstance(axis, int) and axis >= 0


def _spelt(axes: Sequence[object] | ir.Shape) -> str:
    words = [str(axis) for axis in axes]
    return ("x" if all(map(str.isdigit, words)) else " x ").join(words) or "a scalar"
