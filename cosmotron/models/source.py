"""The ONNX file itself: its inputs, its files, and what ONNX Runtime makes of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

from cosmotron.errors import CosmotronError, Position
from cosmotron.models.importer.reading import (
    external_tensors,
    first_line,
    opened_model,
    refusing_damage,
)

_ONLY_FATAL = 4
_KEEPS_VALUES = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_INTEGER_PRODUCTS = ("MatMulInteger", "QLinearConv", "QLinearMatMul")


@dataclass(frozen=True)
class SourceModel:
    path: Path

    @property
    def position(self) -> Position:
        return Position(str(self.path), 0)

    @cached_property
    def _model(self) -> ir.Model:
        with refusing_damage(self.position):
            return opened_model(self.path, self.position)

    @property
    def input_names(self) -> list[str]:
        return [str(v.name) for v in self._model.graph.inputs if v.const_value is None]

    @property
    def output_names(self) -> list[str]:
        return [str(value.name) for value in self._model.graph.outputs]

    @property
    def external_files(self) -> list[Path]:
        """Those that hold its weights, relative to its folder."""
        return sorted({Path(tensor.location) for tensor in external_tensors(self._model)})

    def rows_indexed_by(self, name: str) -> int | None:
        """The length of the shortest table in which an input looks rows up."""
        values, lengths = [v for v in self._model.graph.inputs if v.name == name], []
        for value in values:
            for node, place in value.uses():
                if node.op_type in _KEEPS_VALUES and place == 0:
                    values += node.outputs
                elif node.op_type == "Gather" and place == 1:
                    table, axis = node.inputs[0], node.attributes.get_int("axis", 0)
                    lengths += [table.shape[axis]] if table and table.shape else []
        return min((length for length in lengths if isinstance(length, int)), default=None)

    def reference(
        self, inputs: Mapping[str, np.ndarray], wanted: Collection[str]
    ) -> dict[str, np.ndarray]:
        """ONNX Runtime's outputs, and those of the `wanted` tensors that the file has."""
        proto = onnx.load(self.path, "protobuf", load_external_data=False)
        inner = {name for node in proto.graph.node for name in node.output} - {*self.output_names}
        proto.graph.output.extend(onnx.ValueInfoProto(name=n) for n in wanted if n in inner)
        return run_onnx(proto.SerializeToString(), inputs, self.position, self.path.parent)


def _exact_options(graph: onnx.GraphProto) -> onnxruntime.SessionOptions:
    """For ONNX Runtime to compute what the nodes say."""
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.log_severity_level = _ONLY_FATAL
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if any(node.op_type in _INTEGER_PRODUCTS for node in graph.node):
        # On x86 without VNNI, sums of uint8 x int8 saturate. The cure is one of the optimizers.
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def run_onnx(
    model: bytes, inputs: Mapping[str, np.ndarray], position: Position, folder: Path | None = None
) -> dict[str, np.ndarray]:
    """`folder` holds any external data."""
    options = _exact_options(onnx.load_from_string(model).graph)
    if folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(folder.absolute()))
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        results = session.run(None, {arg.name: inputs[arg.name] for arg in session.get_inputs()})
    except Exception as error:  # Its errors have no common type.
        raise CosmotronError(f"ONNX Runtime stopped: {first_line(error)}", position) from None
    return {arg.name: result for arg, result in zip(session.get_outputs(), results, strict=True)}
