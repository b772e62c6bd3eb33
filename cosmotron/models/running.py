"""Runs a model as a host does: it fills the accelerator's memory, and starts one list."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from cosmotron.errors import CosmotronError
from cosmotron.evaluate.rounds import OutOfRange
from cosmotron.models import layers
from cosmotron.models.deployment import Deployment
from cosmotron.models.inputs import Arrays, host_values, named_arrays, typed_arrays
from cosmotron.models.linking import Checkpoint, LinkedModel
from cosmotron.models.stored_tensor import StoredTensor
from cosmotron.plan.machine import REFERENCE
from cosmotron.results import LayerResult, RunResult
from cosmotron.running.lists import ListRun, run_commands
from cosmotron.running.targets import Bench, require

Watcher = Callable[[Checkpoint, np.ndarray], None]

_USUAL_BENCH = Bench(REFERENCE)


class ModelMemory:
    """The accelerator's memory over many runs. The weights and the state stay in it."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.bytes = np.zeros(0, np.uint8)
        self.kept: dict[str, StoredTensor] = {}
        """Where the last run left each input that it continues."""

    def load(self, given: Mapping[str, Any]) -> LinkedModel:
        """Puts in place all that a run on these inputs reads. Gives the list for their shapes."""
        source = self.deployment.source
        arrays = named_arrays(self.deployment, given, self.kept)
        kept = {name: tensor for name, tensor in self.kept.items() if name not in arrays}
        shapes = {n: t.shape for n, t in kept.items()} | {n: a.shape for n, a in arrays.items()}
        linked = self.deployment.linked(shapes)
        manifest, arrays = linked.manifest, typed_arrays(linked, arrays, source.position)
        arrays |= {n: t.read(self.bytes) for n, t in kept.items() if t != manifest.inputs[n]}
        computed = host_values(linked, arrays, source.position)

        if self.bytes.size < manifest.list_address:
            earlier, self.bytes = self.bytes, linked.fresh_memory()
            self.bytes[: earlier.size] = earlier
        self.bytes[manifest.constants_address :][: linked.constants.size] = linked.constants
        for name, array in arrays.items():
            manifest.inputs[name].write(self.bytes, array)
        for name, tensor in manifest.host_values.items():
            tensor.write(self.bytes, computed[name])
        return linked

    def launch(
        self,
        linked: LinkedModel,
        on: str,
        bench: Bench = _USUAL_BENCH,
        watcher: Watcher | None = None,
    ) -> ListRun:
        """On `model`, a `watcher` is shown each checkpoint's values."""
        after: dict[int, list[Checkpoint]] = defaultdict(list)
        for checkpoint in linked.manifest.checkpoints:
            after[checkpoint.command].append(checkpoint)

        finished = 0

        def show(command: int) -> None:
            nonlocal finished
            finished = command + 1
            if watcher:
                for checkpoint in after[command]:
                    watcher(checkpoint, checkpoint.tensor.read(self.bytes))

        hardware = self.deployment.kernel_set, self.deployment.design
        machine, board, port = bench
        try:
            return run_commands(
                *hardware, self.bytes, linked.commands, on, machine, show, board, port
            )
        except OutOfRange as error:
            layer = next(each for each, span in linked.manifest.spans() if finished < span.stop)
            cause = f"The layer '{layer.name}' looks up a row that its table lacks: {error.cause}."
            remedy = "Check the inputs. Are they from this model's tokenizer?"
            raise CosmotronError(cause, self.deployment.source.position, remedy) from None

    def outputs(self, linked: LinkedModel) -> Arrays:
        return {name: tensor.read(self.bytes) for name, tensor in linked.manifest.outputs.items()}


class ModelRunner:
    def __init__(self, deployment: Deployment, on: str, bench: Bench) -> None:
        require(on, "runs_lists", "runs no model")
        self._deployment, self._on, self._bench = deployment, on, bench
        self._memory = ModelMemory(deployment)

    def run(self, given: Mapping[str, Any]) -> RunResult:
        memory = self._memory
        linked = memory.load(given)
        ran = memory.launch(linked, self._on, self._bench)
        outputs, manifest = memory.outputs(linked), linked.manifest
        warnings = tuple(self._nonfinite_warnings(linked, given, outputs))
        memory.kept = {past: manifest.outputs[present] for past, present in manifest.state.items()}
        multipliers = self._deployment.kernel_set.multipliers if ran.cycles else 0
        each = layers.layer_results(linked, ran.commands, multipliers)
        figures = {name: value for name, value in vars(ran).items() if name != "commands"}
        return self._result(linked, outputs, each, warnings, figures)

    def time(self) -> RunResult:
        """A run of timing only."""
        require(self._on, "times_alone", "needs inputs")
        linked, kernel_set = self._deployment.linked(), self._deployment.kernel_set
        each = layers.timed_layers(linked, kernel_set, layers.by_simulation, self._bench.machine)
        return self._result(linked, {}, each, (), layers.totals(each))

    def _result(
        self,
        linked: LinkedModel,
        outputs: Arrays,
        each: tuple[LayerResult, ...],
        warnings: tuple[str, ...],
        figures: Mapping[str, Any],
    ) -> RunResult:
        manifest, kernel_set = linked.manifest, self._deployment.kernel_set
        is_timed = figures["cycles"] is not None
        return RunResult(
            outputs=outputs,
            target=self._on,
            sizes={},
            macs=manifest.macs,
            warnings=(*manifest.warnings, *warnings),
            multipliers=kernel_set.multipliers if is_timed else None,
            pes=kernel_set.pes if is_timed else None,
            modelled=self._on == "chiplets",
            layers=each,
            host_nodes=manifest.host_nodes,
            **figures,
        )

    def _nonfinite_warnings(
        self, linked: LinkedModel, given: Mapping[str, Any], outputs: Arrays
    ) -> Iterator[str]:
        """Repeats the run on the model, to find where NaN or infinity began."""
        spoilt = [name for name, values in outputs.items() if not np.isfinite(values).all()]
        if not spoilt:
            return
        found: list[str] = []

        def note(checkpoint: Checkpoint, values: np.ndarray) -> None:
            if not np.isfinite(values).all():
                found.append(
                    f" It begins in '{checkpoint.name}', of the layer '{checkpoint.layer}'."
                )

        again = ModelMemory(self._deployment)
        again.bytes, again.kept = self._memory.bytes.copy(), self._memory.kept
        again.launch(again.load(given), "model", watcher=note)
        format = self._deployment.format
        remedy = "Check the inputs"
        if format.largest < np.finfo(np.float32).max / 2:
            remedy += f", and if a value passes {format.largest:g}, use --format bf16 or fp32"
        yield f"'{spoilt[0]}' holds NaN or infinity.{''.join(found[:1])} {remedy}."
