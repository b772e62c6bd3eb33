"""Whole ONNX models, each on one accelerator whose mappings the compiler chose.

`benchmarks/onnx_files.py` writes the models into the folder that COSMOTRON_MODELS names.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import multimode

import numpy as np

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from cosmotron.models.layers import by_kernel
from cosmotron.models.source import SourceModel
from cosmotron.opening import open_model
from cosmotron.plan.devices import read_device
from cosmotron.plan.machine import REFERENCE
from cosmotron.project.directory import read_design
from cosmotron.running.lists import run_commands
from cosmotron.synthesis.area import capacity

MODELS = Path(os.environ.get("COSMOTRON_MODELS", common.DATA / "models"))
DESIGNS = common.CHECKOUT / "build" / "models"
PROMPT_TOKENS, GREEDY_TOKENS = 7, 8

Arrays = dict[str, np.ndarray]


def figures(*names: str) -> Iterator[Figure]:
    for name in names or ROWS:
        if (MODELS / f"{name}.onnx").exists():
            yield from ROWS[name](name)
        else:
            print(f"Skipping {name}: set COSMOTRON_MODELS to its folder.", file=sys.stderr)


def inputs_of(name: str, tokens: int | None = None) -> Arrays:
    stored = np.load(MODELS / f"{name}.npz").items()
    return {key: array[:, :tokens] if array.ndim == 2 else array for key, array in stored}


def runtime(name: str) -> Callable[[Arrays], Arrays]:
    return partial(SourceModel(MODELS / f"{name}.onnx").reference, wanted=())


def built(name: str, multipliers: int) -> Path:
    shapes = {key: array.shape for key, array in inputs_of(name).items()}
    folder, model = DESIGNS / f"{name}-{multipliers}", MODELS / f"{name}.onnx"
    cosmotron.generate(model, folder, force=True, shapes=shapes, multipliers=multipliers)
    return folder


def storage(work: str, folder: Path) -> Figure:
    return common.storage(work, read_design(folder).report)


def utilization(work: str, run: cosmotron.RunResult, budget: int, target: float) -> Figure:
    """Of the budget's multipliers, built or not."""
    assert run.cycles and run.multipliers
    shares = (
        f"{row.name.rpartition('_')[0]} {(row.cycles or 0) / run.cycles:.1%}"
        for row in by_kernel(run.layers, budget)
    )
    detail = f" ({run.cycles:,} cycles, {run.multipliers} multipliers; {', '.join(shares)})"
    work += ", simulated" * run.modelled
    return common.at_least(work, run.macs / run.cycles / budget, target, detail)


def error(result: Arrays, expected: Arrays) -> float:
    return max(common.error(result[name], values) for name, values in expected.items())


def minilm(name: str) -> Iterator[Figure]:
    folder = DESIGNS / name
    yield from timed_generation(name, folder)
    yield storage("MiniLM", folder)
    yield from minilm_runs(name, folder)
    luts = cosmotron.synthesize(folder, target="xilinx").luts
    yield common.at_most("MiniLM: LUTs", luts, 150_000, ",d")


def timed_generation(name: str, folder: Path) -> Iterator[Figure]:
    """With an empty cache, in processor time."""
    command = [sys.executable, "-m", "cosmotron", "gen", str(MODELS / f"{name}.onnx"), "--force"]
    command += ["--shape", "input_ids=1x128", "--multipliers", "256", "-o", str(folder)]
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"COSMOTRON_CACHE": cache}
        child = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
    assert not status
    yield common.at_most("`gen` of MiniLM", used.ru_utime + used.ru_stime, 180, ".0f", " s")
    yield common.at_most("`gen` of MiniLM: memory", used.ru_maxrss / 2**20, 4, ".2f", " GiB")


def minilm_runs(name: str, folder: Path) -> Iterator[Figure]:
    for tokens, target in ((32, 0.85), (128, 0.95)):
        inputs, work = inputs_of(name, tokens), f"MiniLM, {tokens} tokens"
        run = cosmotron.run(folder, inputs, on="rtl")
        yield utilization(work, run, 256, target)
        yield common.at_most(f"{work}: error", error({**run.outputs}, runtime(name)(inputs)), 3e-3)


def quantized_minilm(name: str) -> Iterator[Figure]:
    inputs = inputs_of(name)
    exact, run = runtime("minilm")(inputs), cosmotron.run(MODELS / f"{name}.onnx", inputs)
    ours, theirs = error({**run.outputs}, exact), error(runtime(name)(inputs), exact)
    work = (
        f"Quantized MiniLM on `model`: distance from the float model, ONNX Runtime's {theirs:.3f}"
    )
    yield common.at_most(work, ours, 1.2 * theirs, ".3f")


def in_rtl(name: str, folder: Path, multipliers: int, target: float) -> Iterator[Figure]:
    inputs = inputs_of(name)
    run = cosmotron.run(folder, inputs, on="rtl")
    yield utilization(f"{name} on {multipliers} multipliers", run, multipliers, target)
    yield storage(name, folder)
    yield Figure(f"{name}: error", f"{error({**run.outputs}, runtime(name)(inputs)):.1e}")


def mobilenet(name: str) -> Iterator[Figure]:
    yield from in_rtl(name, built(name, 256), 256, 0.62)


def resnet18(name: str) -> Iterator[Figure]:
    yield from in_rtl(name, folder := built(name, 1024), 1024, 0.88)
    area, room = cosmotron.synthesize(folder).area, capacity(read_device("kv260"))
    used = (f"{getattr(area, key):,} of {most:,} {key}" for key, most in room.items())
    fits = all(getattr(area, key) <= most for key, most in room.items())
    yield Figure("ResNet-18, INT8: on a KV260", ", ".join(used), "fits", fits)


def simulated(targets: dict[int, float], name: str) -> Iterator[Figure]:
    for multipliers, target in targets.items():
        folder, work = built(name, multipliers), f"{name} on {multipliers} multipliers"
        run = cosmotron.run(folder, None, on="chiplets")
        yield utilization(work, run, multipliers, target)
        yield storage(work, folder)
        yield from confirmed(work, folder, run)


def confirmed(work: str, folder: Path, run: cosmotron.RunResult) -> Iterator[Figure]:
    """Each kernel's most frequent layer, alone in RTL. Its time does not depend on the values."""
    deployment = open_model(folder, {})
    assert deployment
    linked = deployment.linked()
    spans = [span for _, span in linked.manifest.spans()]
    for kernel in dict.fromkeys(layer.kernel for layer in run.layers):
        times = [layer.cycles if layer.kernel == kernel else None for layer in run.layers]
        cycles = min(multimode(filter(None, times)))
        hardware, span = (deployment.kernel_set, deployment.design), spans[times.index(cycles)]
        real = run_commands(*hardware, linked.fresh_memory(), linked.commands[span], "rtl").cycles
        assert real
        measured = f"{real:,} in RTL, {cycles:,} simulated ({cycles / real - 1:+.1%})"
        yield Figure(f"{work}: a layer of {kernel}", measured)


def smollm2(name: str) -> Iterator[Figure]:
    folder, work = built(name, 256), "SmolLM2, prefill"
    run = cosmotron.run(folder, None, on="chiplets")
    yield utilization(work, run, 256, 0.92)
    yield storage("SmolLM2", folder)
    yield decoded_token(name, folder)
    yield from confirmed(work, folder, run)
    yield greedy_tokens(name, folder)


def _next_inputs(logits: np.ndarray, past: int) -> Arrays:
    return {
        "input_ids": logits[:, -1:].argmax(axis=-1),
        "attention_mask": np.ones((1, past + 1), np.int64),
        "position_ids": np.array([[past]]),
    }


def _cache_of(outputs: Arrays) -> Arrays:
    presents = (name for name in outputs if name.startswith("present"))
    return {name.replace("present", "past_key_values"): outputs[name] for name in presents}


def greedy_tokens(name: str, folder: Path) -> Figure:
    """ONNX Runtime is handed its cache each time. The accelerator keeps its own."""
    session, reference = cosmotron.Session(folder, on="model"), runtime(name)
    ours = theirs = inputs_of(name, PROMPT_TOKENS)
    pairs = []
    for past in range(PROMPT_TOKENS, PROMPT_TOKENS + GREEDY_TOKENS):
        ours, expected = _next_inputs(session.run(ours).outputs["logits"], past), reference(theirs)
        theirs = _next_inputs(expected["logits"], past) | _cache_of(expected)
        pairs.append((ours["input_ids"].item(), theirs["input_ids"].item()))
    equal = sum(one == other for one, other in pairs)
    work = "SmolLM2 on `model`: greedy tokens that equal ONNX Runtime's"
    return Figure(work, f"{equal} of {GREEDY_TOKENS}", "all", equal == GREEDY_TOKENS)


def decoded_token(name: str, folder: Path) -> Figure:
    """The token after the prompt. Each FP16 weight and each entry of the cache counts once."""
    prompt = inputs_of(name)
    expected = runtime(name)(prompt)
    inputs = _next_inputs(expected["logits"], prompt["input_ids"].size) | _cache_of(expected)
    run = cosmotron.run(folder, inputs, on="rtl")
    weights = sum(layer.macs for layer in run.layers if not layer.kernel.startswith("attention"))
    needed = 2 * (weights + sum(array.size for array in _cache_of(expected).values()))
    assert run.cycles
    share = needed / run.cycles / REFERENCE.memory_bandwidth
    work = "SmolLM2, one decoded token: of the memory's bandwidth"
    return common.at_least(work, share, 0.93, f" ({run.cycles:,} cycles for {needed:,} bytes)")


ROWS: dict[str, Callable[[str], Iterator[Figure]]] = {
    "minilm": minilm,
    "minilm-quantized": quantized_minilm,
    "bert-base": partial(simulated, {256: 0.96, 1024: 0.92}),
    "resnet18-int8": resnet18,
    "resnet50": partial(simulated, {256: 0.95}),
    "vit-base": partial(simulated, {256: 0.92}),
    "mobilenetv2": mobilenet,
    "smollm2": smollm2,
}

if __name__ == "__main__":
    common.report(figures(*sys.argv[1:]))
