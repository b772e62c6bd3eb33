"""From an ONNX file to one accelerator that runs all of it."""

import importlib.util
import os
from pathlib import Path

from cosmotron.errors import CosmotronError, Position

FOLDER, DESCRIPTION = "model", "model.json"
"""Where a generated folder holds its model."""

_PACKAGES = ("onnx", "onnx_ir", "onnxruntime")


def is_model(spec: object) -> bool:
    """Whether this names an ONNX file, or a folder that was generated from one.

    It refuses one where the packages are missing that the other modules here import.
    """
    if not isinstance(spec, str | Path):
        return False
    # Unlike Path's method, this answers False for a name that the system refuses.
    is_generated = os.path.isfile(Path(spec, FOLDER, DESCRIPTION))  # noqa: PTH113
    if not is_generated and Path(spec).suffix.lower() != ".onnx":
        return False
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        cause = f"A model needs packages that are not installed: {', '.join(missing)}."
        remedy = "Run `pip install '.[onnx]'` in Cosmotron's checkout."
        raise CosmotronError(cause, Position(str(spec), 0), remedy)
    return True
