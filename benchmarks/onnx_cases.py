"""ONNX's own tests of single operators, imported and run in FP32 on the bit-accurate model."""

import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from benchmarks import common
from benchmarks.common import Figure
from benchmarks.imported import executed
from cosmotron.errors import CosmotronError
from cosmotron.formats.format import FP32
from cosmotron.models.importer import OPERATORS, import_model

_DEFINED = ("Attention", "GroupNormalization", "RotaryEmbedding", "Swish")
_SHAPING = (
    "Dropout Expand Pad Reduce Reshape Resize ScatterND Slice Split Squeeze Tile Trilu Unsqueeze"
)
_DATA = ("constant_value", "updates")
"""Of the operators in `_SHAPING`, only these inputs and the first stay inputs."""


def _array(tensor: Any) -> np.ndarray:
    is_proto = isinstance(tensor, onnx.TensorProto)
    return onnx.numpy_helper.to_array(tensor) if is_proto else np.asarray(tensor)


def _outcome(case: Any, path: Path) -> str:
    graph, (given, wanted) = case.model.graph, case.data_sets[0]
    (node,) = graph.node
    try:
        inputs = {own.name: _array(x) for own, x in zip(graph.input, given, strict=True)}
    except ValueError:  # A sequence. The importer refuses it.
        inputs = {}
    if node.op_type.startswith(tuple(_SHAPING.split())):
        for name, formal in zip(
            node.input[1:], onnx.defs.get_schema(node.op_type).inputs[1:], strict=False
        ):
            if name and formal.name not in _DATA:
                graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(name), name))
    onnx.save(case.model, path)
    try:
        program = import_model(path, {name: x.shape for name, x in inputs.items()}, FP32)
    except CosmotronError:
        return "refused"
    outputs = executed(program, inputs)
    for own, expected in zip(graph.output, map(_array, wanted), strict=True):
        actual = outputs[own.name]
        if actual.shape != expected.shape or not np.allclose(
            actual, expected.astype(np.float64), case.rtol, case.atol, equal_nan=True
        ):
            return "differ"
    return "pass"


def figures() -> Iterator[Figure]:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    found: dict[str, list[Any]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            nodes = case.model.graph.node if case.model and "_expanded" not in case.name else []
            if len(nodes) == 1 and nodes[0].op_type in (*OPERATORS, *_DEFINED):
                found[_outcome(case, Path(folder, "case.onnx"))].append(case)
    passed, total = len(found["pass"]), sum(map(len, found.values()))
    yield Figure(f"Tests of onnx {onnx.__version__} that pass", f"{passed} of {total}")
    refused = Counter(case.model.graph.node[0].op_type for case in found["refused"])
    listed = ", ".join(f"{count} {operator}" for operator, count in refused.most_common())
    yield Figure("Refused", f"{refused.total()}: {listed}")
    names = ", ".join(case.name.removeprefix("test_") for case in found["differ"])
    yield Figure("Outside the test's tolerance", f"{len(found['differ'])}: {names}")


if __name__ == "__main__":
    common.report(figures())
