"""What `check`, `gen`, `view` and `pack` make of a model."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.inputs.output_files import check_outputs, replacing
from cosmotron.models import folder, layers
from cosmotron.models.deployment import Deployment
from cosmotron.models.linking import LinkedModel
from cosmotron.models.page import model_page
from cosmotron.models.running import ModelMemory
from cosmotron.progress import announce
from cosmotron.project.accelerator import build_accelerator
from cosmotron.project.checking import check_system
from cosmotron.project.design import AcceleratorDesign, sealed
from cosmotron.project.directory import write_design
from cosmotron.results import CheckResult, GenerateResult, ViewResult
from cosmotron.running.hls_job import hls_job
from cosmotron.view.viewing import written_view


def check_model(deployment: Deployment) -> CheckResult:
    """The keys of `mapping` and of `sizes` start with their kernel's name."""
    linked = deployment.linked()
    kernel_set, manifest = deployment.kernel_set, linked.manifest
    kernels = {name: check_system(system) for name, system in kernel_set.kernels.items()}
    return CheckResult(
        name=deployment.name,
        description="\n".join(result.description for result in kernels.values()),
        mapping={f"{n}.{key}": v for n, each in kernels.items() for key, v in each.mapping.items()},
        sizes={f"{n}.{key}": v for n, each in kernels.items() for key, v in each.sizes.items()},
        pes=kernel_set.pes,
        multipliers=kernel_set.multipliers,
        macs=manifest.macs,
        warnings=manifest.warnings,
        layers=layers.timed_layers(linked, kernel_set, layers.by_estimate),
        host_nodes=manifest.host_nodes,
    )


def generate_model(
    deployment: Deployment, directory: Path, force: bool, read: Iterable[Path]
) -> GenerateResult:
    linked = deployment.linked()
    design = _model_design(deployment, linked)
    announce(f"Writing {directory}")
    write_design(design, directory, force, read)
    return GenerateResult(directory, design.report, linked.manifest.warnings)


def view_model(deployment: Deployment, page: Path | None, svg: Path | None) -> ViewResult:
    linked, kernel_set = deployment.linked(), deployment.kernel_set
    each = layers.timed_layers(linked, kernel_set, layers.by_estimate)
    return written_view(model_page(kernel_set, linked.manifest, each), page, svg)


def _model_design(deployment: Deployment, linked: LinkedModel) -> AcceleratorDesign:
    """The accelerator with the model's files, and its layers in the report."""
    kernel_set, manifest = deployment.kernel_set, linked.manifest
    each = layers.timed_layers(linked, kernel_set, layers.by_estimate)
    model = {
        "format": deployment.format.name,
        "inputs": {name: list(tensor.shape) for name, tensor in manifest.inputs.items()},
        "outputs": {name: list(tensor.shape) for name, tensor in manifest.outputs.items()},
        "macs": manifest.macs,
        "commands": len(linked.commands),
        "weight_bytes": linked.resident.weights.size,
        "memory_bytes": manifest.list_address,
        "host_nodes": list(manifest.host_nodes),
        "estimate": {"source": "model", **layers.totals(each)},
        "layers": [asdict(layer) for layer in each],
    }
    design = build_accelerator(kernel_set, hls_job=hls_job, model=model)
    files = {**design.files, **folder.model_files(deployment, linked, design)}
    return AcceleratorDesign(*sealed(design.report, files), kernel_set)


def write_list(
    deployment: Deployment,
    given: Mapping[str, Any] | None,
    directory: Path,
    read: Iterable[str | Path | None],
) -> tuple[list[Path], tuple[str, ...]]:
    """Writes a list for a generated accelerator. Gives the files, and the warnings.

    With inputs, it also writes all that a host must put in memory for them, for a host in C.
    """
    assert deployment.design
    memory, brings_weights = ModelMemory(deployment), not deployment.lists
    linked = deployment.linked() if given is None else memory.load(given)
    files = folder.list_files(deployment, linked, deployment.design)
    if brings_weights:
        files[folder.WEIGHTS] = linked.resident.weights.tobytes()
    if given is not None:
        for number, tensor in enumerate(folder.written_by_host(linked.manifest).values()):
            assert tensor.place
            files[f"input{number}.bin"] = np.asarray(tensor.place.view(memory.bytes)).tobytes()
    paths = [directory / name for name in files]
    check_outputs(paths, read)
    with ExitStack() as together:
        for path, content in zip(paths, files.values(), strict=True):
            together.enter_context(replacing(path)).write_bytes(content)
    return paths, linked.manifest.warnings
