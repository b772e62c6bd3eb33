"""Chooses the accelerator for a model's file, under a user's options."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.formats.format import FORMATS, FP16, Format
from cosmotron.inputs import limits
from cosmotron.ir.reserved import design_name
from cosmotron.ir.system import System
from cosmotron.lang.load import load_system
from cosmotron.models.deployment import Deployment
from cosmotron.models.importer import CONTEXT
from cosmotron.models.program import Program
from cosmotron.models.source import SourceModel
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.tuning.choosing import with_software_mapping
from cosmotron.tuning.joint import map_together
from cosmotron.tuning.workload import Layer

_ROWS, _TOKENS_AFTER_A_PROMPT = "M", 16
"""A decoder goes on token by token, and its kernels then take one row at a time."""


def deployment_of(path: Path, options: Mapping[str, Any], in_software: bool) -> Deployment:
    """Nothing is read or chosen until the shapes are known."""
    if options.get("style"):
        raise CosmotronError("A model has no styles.", Position("--style", 0), "Leave it out.")
    name, overrides = re.sub(r"[^A-Za-z0-9]", "_", path.stem)[: limits.NAME_LENGTH], []
    for override in options.get("overrides", ()):
        key, _, value = (part.strip() for part in override.partition("="))
        if key == "name":
            name = _checked_name(value.strip("\"'"))
        elif key.partition(".")[0] == "mapping":
            overrides.append(override)
        else:
            remedy = "Only `name` and keys of `mapping` can be set. --shape gives the sizes."
            raise CosmotronError(f"A model has no key '{key}'.", Position("--set", 0), remedy)
    name, context = design_name(name), options.get("context") or CONTEXT
    choose = partial(_kernel_set, name, {**options, "overrides": overrides}, in_software)
    return Deployment(name, SourceModel(path), _format(options.get("format")), context, choose)


def _checked_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and len(name) <= limits.NAME_LENGTH):
        remedy = f"Use up to {limits.NAME_LENGTH} letters, digits and underscores."
        raise CosmotronError(f"'{name}' cannot name a design.", Position("--name", 0), remedy)
    return name


def _format(name: str | None) -> Format:
    known = {alias: f for f in FORMATS.values() for alias in (f.name, *f.aliases)}
    if name and name.lower() not in known:
        remedy = suggest(name, ("fp16", "bf16", "fp32"))
        raise CosmotronError(f"Unknown format '{name}'.", Position("--format", 0), remedy)
    return known[name.lower()] if name else FP16


def _kernel_set(
    name: str, options: Mapping[str, Any], in_software: bool, program: Program
) -> KernelSet:
    changes: Any = {key: options.get(key) for key in ("mapping", "overrides", "device")}
    systems = [load_system(kernel, **changes) for kernel in program.kernels.values()]
    if in_software:
        mapped = (with_software_mapping(s) if s.mapping.is_open else s for s in systems)
        return KernelSet(name, {system.name: system for system in mapped})
    multipliers, on_chip_bytes = options.get("multipliers"), options.get("on_chip_bytes")
    work = {
        name: sum(s.macs for s in program.steps if s.kernel == name) for name in program.kernels
    }
    workloads = {s.name: _workload(program, s) for s in systems if not s.rounds}
    return map_together(
        systems, multipliers, on_chip_bytes, changes["device"], name, work, workloads
    )


def _workload(program: Program, system: System) -> list[Layer]:
    """Each set of sizes at which the program runs a kernel, and how often."""
    free = [name for name, size in system.sizes.items() if not (size.fixed or size.expression)]
    steps = (step for step in program.steps if step.kernel == system.name)
    counts = Counter(tuple(int(step.values[name]) for name in free) for step in steps)
    if program.state and _ROWS in free:
        for sizes, repeats in list(counts.items()):
            one_row = (1 if name == _ROWS else n for name, n in zip(free, sizes, strict=True))
            counts[tuple(one_row)] += repeats * _TOKENS_AFTER_A_PROMPT
    return [
        Layer(f"layer {number}", dict(zip(free, sizes, strict=True)), repeats)
        for number, (sizes, repeats) in enumerate(counts.items())
    ]
