"""Writes a job as the files that a design's XRT and PYNQ examples read."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from cosmotron.evaluate.random_tables import random_problem
from cosmotron.inputs.output_files import check_outputs, replacing
from cosmotron.lang.load import resized
from cosmotron.plan.registers import arrays_of
from cosmotron.project.design import Design
from cosmotron.project.host import host_registers
from cosmotron.running import binding
from cosmotron.running.dispatch import run_system
from cosmotron.running.image import dense_image


def random_tensors(design: Design, sizes: Mapping[str, int], seed: int) -> dict[str, Any]:
    """Inputs as a user would give them, of the spec's sizes but for those in `sizes`."""
    binding.check_free_sizes(design.system, sizes)
    system = resized(design.system, sizes)
    binding.check_fits(design, system)
    drawn = random_problem(system, np.random.default_rng(seed), design.limits)
    return binding.as_in_memory(system, drawn)


def write_host_files(
    design: Design, tensors: Mapping[str, Any], folder: Path, read: Iterable[Path | None] = ()
) -> tuple[list[Path], tuple[str, ...]]:
    """Writes each input array, the model's outputs, and the sizes and parameters.

    Gives the files, and the warnings of the model's run. None of `read` is replaced.
    """
    run = run_system(design.system, design, tensors, "model", None, {})
    inputs = binding.input_arrays(design.system, tensors)
    system = binding.sized_for(design.system, inputs)
    image = dense_image(system, inputs)
    for name, values in binding.as_in_memory(system, {**run.outputs, **run.quantized}).items():
        image.store(system.memory[name], values)

    fields = host_registers(design.registers, system)
    lines = [f"{field.identifier} {field.value}\n" for field in fields if field.value is not None]
    contents = {folder / "arguments.txt": "".join(lines).encode()}
    for tensor in system.memory.values():
        ending = "expected.bin" if tensor.is_output else "bin"
        for array in arrays_of(tensor):
            stored = image.placements[array].view(image.memory)
            contents[folder / f"{array}.{ending}"] = stored.tobytes()

    check_outputs(contents, read)
    with ExitStack() as together:
        for path, content in contents.items():
            together.enter_context(replacing(path)).write_bytes(content)
    return list(contents), run.warnings
