"""The public functions. Each imports what it needs when called, so importing them is quick."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.results import (
    BuildResult,
    CheckResult,
    GenerateResult,
    RunResult,
    SynthesisResult,
    VerifyResult,
    ViewResult,
)

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component
    from numpy.typing import ArrayLike, NDArray

    from cosmotron.ir.system import System
    from cosmotron.lang.python.spec import PythonSpec
    from cosmotron.project.design import Design
    from cosmotron.running.targets import Target
    from cosmotron.tuning.tuner import TuneResult

Spec: TypeAlias = "str | Path | PythonSpec | System"
"""A file, a bundled design's name, a `Kernel`, or what `load` made of one."""
DEFAULT_RUNS = 4
EMITTED = ("hardware", "mpi")
_BUDGET = ("device", "multipliers", "on_chip_bytes")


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


def load(spec: Spec, **options: Unpack[SpecOptions]) -> System:
    """Reads a spec file, a bundled design or a `Kernel`. Every function here takes the result."""
    return mapped(as_written(spec, options), options)


def check(spec: Spec, **options: Unpack[SpecOptions]) -> CheckResult:
    """Validates a spec and explains its mapping."""
    from cosmotron.plan.devices import device_of
    from cosmotron.project.checking import check_system

    system = load(spec, **options)
    device_of(system)
    return check_system(system)


def generate(
    spec: Spec,
    directory: str | Path | None = None,
    *,
    force: bool = False,
    emit: str = "hardware",
    **options: Unpack[SpecOptions],
) -> GenerateResult:
    """Writes the RTL, the HLS code, the benches, the files for FPGA tools and report.json.

    With `emit="mpi"` it writes an mpi4py program in their place.
    """
    from cosmotron.evaluate.demand import check_demand
    from cosmotron.evaluate.warnings import spec_warnings, with_spec_warnings
    from cosmotron.project.design import build_design
    from cosmotron.project.directory import default_directory, write_design
    from cosmotron.project.input_files import files_read
    from cosmotron.running.hls_job import NO_JOB, hls_job

    if emit not in EMITTED:
        raise CosmotronError(f"Cannot emit '{emit}'.", Position("--emit"), suggest(emit, EMITTED))
    system = mapped(as_written(spec, options), options, in_software=emit == "mpi")
    inputs = files_read(system, system, options.get("mapping"))
    if emit == "mpi":
        from cosmotron.running.mpi import generate_mpi

        chosen = None if directory is None else Path(directory)
        return with_spec_warnings(generate_mpi(system, chosen, force, inputs), system)
    check_demand(system)
    design = build_design(system, hls_job=hls_job)
    folder = default_directory(system) if directory is None else Path(directory)
    write_design(design, folder, force, inputs)
    no_job = () if "hls/job.txt" in design.files else (NO_JOB,)
    return GenerateResult(folder, design.report, (*spec_warnings(system), *no_job))


def component(spec: Spec, **options: Unpack[SpecOptions]) -> Component:
    """The accelerator as an Amaranth component in the `sync` domain, to use as a submodule.

    Its members are `s_axi_control`, `m_axi_gmem` and `interrupt`, and `registers` is its map.
    Further `mapping.ports` are `m_axi_gmem1` and so on.
    The spec's warnings are issued as Python warnings.
    """
    from cosmotron.evaluate.demand import check_demand
    from cosmotron.evaluate.warnings import spec_warnings
    from cosmotron.rtl.shell.top import Accelerator
    from cosmotron.schedule import build_network

    system = load(spec, **options)
    check_demand(system)
    for warning in spec_warnings(system):
        warnings.warn(warning, stacklevel=2)
    return Accelerator(build_network(system))


def run(
    spec: Spec,
    inputs: Mapping[str, ArrayLike] | None,
    *,
    on: str = "model",
    out: Mapping[str, NDArray[Any]] | None = None,
    machine: str | Path | None = None,
    board: str | Path | None = None,
    port: str | None = None,
    **options: Unpack[SpecOptions],
) -> RunResult:
    """Runs a spec or a generated folder on one target.

    `on` is `reference`, `model`, `rtl`, `hls`, `soc`, `board`, `chiplets` or `mpi`.
    The sizes come from the tensors. `out` has arrays, or views into larger ones, to write outputs
    into. `rtl`, `hls` and `chiplets` take a `machine`: `reference`, `ddr4`, `far` or a file.
    With None for `inputs`, `chiplets` times the spec's own sizes. `soc` and `board` take the
    `board` of `build`, and `board` needs the serial `port` that leads to it.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.running.dispatch import run_system
    from cosmotron.running.targets import target_named

    system, design = open_spec(spec, options, target_named(on))
    result = run_system(system, design, inputs, on, machine, out or {}, board, port)
    return with_spec_warnings(result, system)


def verify(
    spec: Spec,
    *,
    seed: int = 0,
    runs: int = DEFAULT_RUNS,
    sizes: Sequence[Mapping[str, int]] = (),
    inputs: Sequence[Mapping[str, ArrayLike]] = (),
    faults: bool = True,
    tolerance: float | None = None,
    allow_nonfinite: bool = False,
    junit: str | Path | None = None,
    waves: str | Path | None = None,
    sim: str = "verilator",
    **options: Unpack[SpecOptions],
) -> VerifyResult:
    """Tests the RTL of a spec, or of a folder from `generate`, against numpy under cocotb.

    One simulation runs `runs` problems of random sizes, one problem for each entry of `sizes`
    and of `inputs`, and with `faults` the error and reset cases. A mismatch raises nothing: it
    shows in the result. `sim` is `verilator` or `icarus`.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.inputs.output_files import check_ending, check_outputs
    from cosmotron.project.input_files import files_read
    from cosmotron.verification.cases import VerifyOptions
    from cosmotron.verification.regression import verify_system

    system, design = open_spec(spec, options)
    check_outputs([junit, waves], files_read(spec, system, options.get("mapping")))
    check_ending(junit, ".xml")
    check_ending(waves, ".vcd")
    chosen = sizes_set(system, options.get("overrides", ()))
    wanted = VerifyOptions(seed, runs, [*sizes, *chosen], inputs, faults)
    xml, vcd = (None if path is None else Path(path) for path in (junit, waves))
    result = verify_system(system, design, wanted, tolerance, allow_nonfinite, xml, vcd, sim)
    return with_spec_warnings(result, system)


def synthesize(
    spec: Spec,
    *,
    target: str | None = None,
    route: bool = True,
    seed: int = 1,
    flatten: bool = False,
    liberty: str | Path | None = None,
    **options: Unpack[SpecOptions],
) -> SynthesisResult:
    """Measures the area of a spec, or of a folder from `generate`, on `xilinx`, `ecp5` or `asic`.

    On `ecp5`, with `route`, a design that fits is also placed and routed, for its clock rate. One
    that does not fit raises nothing: it shows in the result. `asic` takes the cells of a `liberty`
    file, and with `route` times the longest path.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.plan.devices import for_family
    from cosmotron.project.design import build_design
    from cosmotron.synthesis import check_target, synthesize_design
    from cosmotron.tools.programs import YOSYS, find

    system, design = open_spec(spec, options)
    cells = None if liberty is None else Path(liberty)
    check_target(target, cells)
    find(YOSYS)
    design = design or build_design(for_family(system, target), ["rtl"])
    result = synthesize_design(
        design, target, route=route, seed=seed, flatten=flatten, liberty=cells
    )
    return with_spec_warnings(result, system)


def build(
    spec: Spec,
    board: str | Path,
    directory: str | Path | None = None,
    *,
    clock: float | None = None,
    seed: int = 1,
    force: bool = False,
    **options: Unpack[SpecOptions],
) -> BuildResult:
    """Builds the SoC around a spec, or a folder from `generate`, into a bitstream for a board.

    `board` is a bundled name or a file, and `clock` is in MHz. A missed clock raises nothing: it
    shows in the result.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.project.input_files import files_read
    from cosmotron.synthesis.bitstream import BuildRequest, build_bitstream

    system, design = open_spec(spec, options)
    request = BuildRequest(
        system,
        generated=(design, Path(str(spec))) if design else None,
        board=board,
        directory=None if directory is None else Path(directory),
        clock=clock,
        seed=seed,
        force=force,
        inputs=files_read(spec, system, options.get("mapping"), board),
    )
    return with_spec_warnings(build_bitstream(request), system)


def tune(
    spec: Spec,
    *,
    device: str | Path | None = None,
    multipliers: int | None = None,
    on_chip_bytes: int | None = None,
    workload: str | Path | None = None,
    machine: str | Path | None = None,
    confirm: bool = False,
    **options: Unpack[SpecChanges],
) -> TuneResult:
    """Searches mappings within a budget, for the spec's sizes or for a workload's layers.

    With `confirm`, it runs the winner on every layer in RTL, with the memory of `machine`. That is
    by default the device's, which also gives `bus` and `ports` where the mapping does not.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.plan.machine import read_machine
    from cosmotron.running.cycles import rtl_cycles
    from cosmotron.tuning.budget import budget_of
    from cosmotron.tuning.tuner import own_machine, tune_system
    from cosmotron.tuning.workload import read_workload

    system = as_written(spec, {**options}).one_round
    budget = budget_of(device, multipliers, on_chip_bytes)
    layers = [] if workload is None else read_workload(workload, system)
    timing = read_machine(machine, in_rtl=confirm) if machine else own_machine(system, budget)
    result, tuned = tune_system(system, layers, budget, timing)
    if confirm:
        once = rtl_cycles(tuned, [layer.sizes for layer in result.layers], timing)
        repeated = (n * layer.repeats for n, layer in zip(once, result.layers, strict=True))
        result = replace(result, rtl_cycles=tuple(repeated))
    return with_spec_warnings(result, system)


def visualize(
    spec: Spec,
    page: str | Path | None = None,
    *,
    svg: str | Path | None = None,
    **options: Unpack[SpecOptions],
) -> ViewResult:
    """Draws a design as one HTML page and its array as SVG, and writes the files that are named."""
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.inputs.output_files import check_ending, check_outputs
    from cosmotron.project.input_files import files_read
    from cosmotron.view.viewing import view_system

    system = load(spec, **options)
    check_outputs([page, svg], files_read(system, system, options.get("mapping")))
    check_ending(page, ".html", ".htm")
    check_ending(svg, ".svg")
    files = [None if path is None else Path(path) for path in (page, svg)]
    return with_spec_warnings(view_system(system, *files), system)


def sizes_set(system: System, overrides: Sequence[str]) -> list[dict[str, int]]:
    """The run-time sizes that `--set` names, as one more run for `verify`, or as none."""
    keys = [override.partition("=")[0].strip() for override in overrides]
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

    changes: Any = {key: value for key, value in options.items() if key not in _BUDGET}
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


def open_spec(
    spec: Spec, options: SpecOptions, target: Target | None = None
) -> tuple[System, Design | None]:
    """Loads a spec, or a folder from `generate` with its design, for a target or for hardware."""
    from cosmotron.project.directory import is_design_directory, read_design
    from cosmotron.project.parameters import with_parameters

    if not (isinstance(spec, str | Path) and is_design_directory(Path(spec))):
        return mapped(as_written(spec, options), options, bool(target and target.exact)), None
    for option in ("style", "format", "mapping", *_BUDGET):
        if options.get(option):
            raise CosmotronError(
                f"{spec} is already generated, so its {option} cannot change.",
                Position(_flag(option)),
                "Leave the option out, or name the spec in place of the folder.",
            )
    design = read_design(Path(spec))
    if design.report.get("emit") == "mpi" and not (target and target.runs_programs):
        raise CosmotronError(
            "This folder holds an MPI program, and no hardware.",
            Position(str(spec)),
            "Run it with --on mpi, or name the spec in place of the folder.",
        )
    return with_parameters(design.system, options.get("overrides", ())), design
