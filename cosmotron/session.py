"""`Session`, which runs a model many times on one accelerator's memory."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cosmotron.errors import CosmotronError, Position
from cosmotron.opening import SpecOptions, open_model
from cosmotron.results import RunResult

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Session:
    """Takes an ONNX file, or the folder that `generate` made of one, and the options of `run`.

    The weights stay in memory between runs, and so does a decoder's cache of keys and values.
    """

    def __init__(
        self,
        spec: str | Path,
        *,
        on: str = "model",
        machine: str | Path | None = None,
        board: str | Path | None = None,
        port: str | None = None,
        **options: Unpack[SpecOptions],
    ) -> None:
        from cosmotron.running.dispatch import timing_of
        from cosmotron.running.targets import Bench, target_named

        if not (deployment := open_model(spec, options, target_named(on))):
            remedy = "Name an .onnx file, or a folder that was generated from one."
            raise CosmotronError("This is no model.", Position(str(spec), 0), remedy)
        from cosmotron.models.running import ModelRunner

        bench = Bench(timing_of(on, machine, board, port), board, port)
        self._runner = ModelRunner(deployment, on, bench)

    def run(self, inputs: Mapping[str, ArrayLike] | None) -> RunResult:
        """Leave the past keys and values out to go on from those that the last run left."""
        return self._runner.time() if inputs is None else self._runner.run(inputs)
