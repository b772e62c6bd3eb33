"""From what a user names, and the options, to mapped systems and generated designs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from cosmotron.errors import CosmotronError, Position
from cosmotron.models import is_model

if TYPE_CHECKING:
    from cosmotron.ir.system import System
    from cosmotron.lang.python.spec import PythonSpec
    from cosmotron.models.deployment import Deployment
    from cosmotron.plan.kernel_set import KernelSet
    from cosmotron.project.design import AcceleratorDesign, Design
    from cosmotron.running.targets import Target

Spec: TypeAlias = "str | Path | PythonSpec | System"
"""A file, a bundled design's name, a `Kernel`, or what `load` made of one."""
Specs: TypeAlias = "Spec | Sequence[Spec]"
"""Several are the kernels of one accelerator."""
Opened: TypeAlias = "tuple[System, Design | None] | tuple[KernelSet, AcceleratorDesign | None]"
"""What is to run, and its design if a folder holds that."""
_BUDGET = ("device", "multipliers", "on_chip_bytes")
_OF_MODELS = {"shapes": "--shape", "context": "--context", "model": "--model"}


class SpecChanges(TypedDict, total=False):
    """--style, --format, --mapping and --set on the command line."""

    style: str | None
    format: str | None
    mapping: str | Path | None
    overrides: Sequence[str]


class SpecOptions(SpecChanges, total=False):
    """Changes to a spec, and the budget within which a mapping is chosen if it has no `space`."""

    multipliers: int | None
    on_chip_bytes: int | None
    device: str | Path | None
    shapes: Mapping[str, Sequence[int]] | None
    """Of an ONNX model's inputs. This and the next two are for models only."""
    context: int | None
    """The positions that a decoder's cache has room for."""
    model: str | Path | None
    """With a generated folder: another ONNX file, to run on that hardware."""


def sizes_set(system: System, overrides: Sequence[str]) -> list[dict[str, int]]:
    """The run-time sizes that `--set` names, as one more run for `verify`, or as none."""
    keys = list(map(_key, overrides))
    chosen = {
        name: size.value
        for name, size in system.sizes.items()
        if f"sizes.{name}" in keys and not size.fixed and not size.expression
    }
    return [chosen] if chosen else []


def as_written(spec: Spec, options: SpecOptions) -> System:
    """The spec with the options' changes. Its mapping may still be open."""
    from cosmotron.lang.load import load_system
    from cosmotron.lang.python.spec import PythonSpec

    if is_model(spec):
        remedy = "A model goes alone to check, gen, run, verify, synth or view."
        raise CosmotronError("This is a model, and no spec.", Position(str(spec), 0), remedy)
    _refuse_options_of_models(options)
    changes: Any = {k: value for k, value in options.items() if k not in (*_BUDGET, *_OF_MODELS)}
    if isinstance(spec, str | Path | PythonSpec):
        return load_system(spec, **changes, device=options.get("device"))
    if any(changes.values()):
        raise CosmotronError("A loaded spec takes no options.", remedy="Give them to `load`.")
    return spec


def mapped(system: System, options: SpecOptions, in_software: bool = False) -> System:
    """The system with a whole mapping: its own, or else one that is chosen for it."""
    unused = [_flag(key) for key in _BUDGET[1:] if options.get(key) is not None]
    if not (system.mapping.is_open or unused):
        return system
    from cosmotron.tuning import choosing

    if not system.mapping.is_open:
        return choosing.without_effect(system, unused)
    if in_software:
        return choosing.with_software_mapping(system)
    device, multipliers = options.get("device"), options.get("multipliers")
    return choosing.with_chosen_mapping(system, device, multipliers, options.get("on_chip_bytes"))


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _refuse_options_of_models(options: SpecOptions) -> None:
    for option, flag in _OF_MODELS.items():
        if options.get(option):
            remedy = "Leave it out. A spec's sizes are set with --set sizes.N=66."
            raise CosmotronError("Only an ONNX model takes this.", Position(flag, 0), remedy)


def open_model(
    spec: Specs, options: SpecOptions, target: Target | None = None
) -> Deployment | None:
    """The model in an ONNX file or in a folder from `generate`. None for any other spec."""
    if not is_model(spec):
        return None
    from dataclasses import replace

    from cosmotron.models.choosing import deployment_of
    from cosmotron.models.folder import read_deployment
    from cosmotron.models.source import SourceModel
    from cosmotron.project.design import AcceleratorDesign
    from cosmotron.project.directory import is_design_directory

    path, other = Path(str(spec)), options.get("model")
    if is_design_directory(path):
        design = _open_folder(path, options, target)
        if options.get("overrides") or not isinstance(design, AcceleratorDesign):
            cause = f"{path} is already generated, so it cannot change."
            raise CosmotronError(cause, Position("--set"), "Leave the option out.")
        found = read_deployment(path, design)
        if other:
            found = replace(found, source=SourceModel(Path(other)), lists=[])
    elif other:
        remedy = "Name a folder from gen as SPEC, or leave the option out."
        raise CosmotronError("This runs on hardware that exists.", Position("--model", 0), remedy)
    else:
        found = deployment_of(path, options, in_software=bool(target and target.exact))
    return found.at_shapes(options.get("shapes") or {})


def open_spec(
    spec: Specs, options: SpecOptions, target: Target | None = None, kernel: str | None = None
) -> Opened:
    """Loads specs, or a folder from `generate` with its design, for a target or for hardware.

    `kernel` picks one of an accelerator's.
    """
    from cosmotron.plan.kernel_set import KernelSet
    from cosmotron.project.accelerator import build_accelerator
    from cosmotron.project.design import AcceleratorDesign
    from cosmotron.project.directory import is_design_directory
    from cosmotron.project.parameters import with_parameters

    design: Design | AcceleratorDesign
    overrides = options.get("overrides", ())
    if isinstance(spec, str | Path) and is_design_directory(Path(spec)):
        if not is_model(spec):
            _refuse_options_of_models(options)
        design = _open_folder(Path(spec), options, target)
    elif isinstance(subject := subject_of(spec, options, bool(target and target.exact)), KernelSet):
        if kernel is None:
            return subject, None
        design, overrides = build_accelerator(subject), ()
    else:
        _check_kernel(kernel, subject)
        return subject, None
    if isinstance(design, AcceleratorDesign) and kernel is None:
        if overrides:
            cause = "An accelerator's parameters belong to its commands."
            raise CosmotronError(cause, Position("--set"), "Name a kernel with --kernel.")
        return design.kernel_set, design
    if isinstance(design, AcceleratorDesign):
        design = design.kernel(str(kernel))
    _check_kernel(kernel, design.system)
    return with_parameters(design.system, overrides), design


def open_kernel(
    spec: Specs, options: SpecOptions, target: Target | None = None, kernel: str | None = None
) -> tuple[System, Design | None]:
    """Likewise, where one kernel is needed."""
    from cosmotron.ir.system import System
    from cosmotron.project.design import AcceleratorDesign

    subject, design = open_spec(spec, options, target, kernel)
    if not isinstance(subject, System) or isinstance(design, AcceleratorDesign):
        raise several_kernels(subject, spec)
    return subject, design


def several_kernels(subject: System | KernelSet, spec: Specs) -> CosmotronError:
    from cosmotron.plan.kernel_set import systems_of

    names = ", ".join(system.name for system in systems_of(subject))
    place = Position(str(spec)) if isinstance(spec, str | Path) else None
    remedy = "`run --kernel NAME` runs one, and a `cosmotron.CommandList` several."
    return CosmotronError(f"This is an accelerator of several kernels: {names}.", place, remedy)


def subject_of(spec: Specs, options: SpecOptions, in_software: bool = False) -> System | KernelSet:
    """One mapped system or, for a list of specs, the kernels of an accelerator."""
    if model := open_model(spec, options):
        model.linked()
        return model.kernel_set
    if isinstance(spec, str) or not isinstance(spec, Sequence):
        return mapped(as_written(spec, options), options, in_software)
    from cosmotron.tuning.joint import DEFAULT_NAME, map_together

    if not spec:
        raise CosmotronError("The list of specs is empty.", remedy="Give at least one.")
    overrides = options.get("overrides", ())
    naming = [each for each in overrides if _key(each) == "name"]
    name = as_written(spec[0], {"overrides": naming}).name if naming else DEFAULT_NAME
    systems = [
        as_written(each, {**options, "overrides": own})
        for each, own in zip(
            spec, _dealt(spec, [o for o in overrides if o not in naming]), strict=True
        )
    ]
    budget = options.get("multipliers"), options.get("on_chip_bytes"), options.get("device")
    return map_together(systems, *budget, name=name)


def _key(override: str) -> str:
    return override.partition("=")[0].strip()


def _dealt(specs: Sequence[Spec], overrides: Sequence[str]) -> list[list[str]]:
    """Each spec's overrides. One for a size or a parameter goes to those that have it, if any."""
    documents = [as_written(spec, {}).document for spec in specs] if overrides else []

    def takers(override: str) -> Collection[int]:
        section, _, name = _key(override).partition(".")
        if section not in ("sizes", "params"):
            return range(len(specs))
        having = [n for n, each in enumerate(documents) if name in each.get(section, ())]
        return having or range(len(specs))

    return [[each for each in overrides if n in takers(each)] for n in range(len(specs))]


def _check_kernel(kernel: str | None, system: System) -> None:
    if kernel not in (None, system.name):
        remedy = f"This design has only {system.name}."
        raise CosmotronError(f"Unknown kernel '{kernel}'.", Position("--kernel"), remedy)


def _open_folder(
    folder: Path, options: SpecOptions, target: Target | None
) -> Design | AcceleratorDesign:
    from cosmotron.project.directory import read_design

    for option in ("style", "format", "mapping", "context", *_BUDGET):
        if options.get(option):
            raise CosmotronError(
                f"{folder} is already generated, so its {option} cannot change.",
                Position(_flag(option)),
                "Leave the option out, or name the spec in place of the folder.",
            )
    design = read_design(folder)
    if design.report.get("emit") == "mpi" and not (target and target.runs_programs):
        raise CosmotronError(
            "This folder holds an MPI program, and no hardware.",
            Position(str(folder)),
            "Run it with --on mpi, or name the spec in place of the folder.",
        )
    return design
