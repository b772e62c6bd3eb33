"""The public functions. Each imports what it needs when called, so importing them is quick."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from cosmotron.commands import CommandList
from cosmotron.errors import CosmotronError, Position, suggest
from cosmotron.models import is_model
from cosmotron.opening import (
    Spec,
    SpecChanges,
    SpecOptions,
    Specs,
    as_written,
    mapped,
    open_kernel,
    open_model,
    open_spec,
    several_kernels,
    sizes_set,
    subject_of,
)
from cosmotron.results import (
    BuildResult,
    CheckResult,
    GenerateResult,
    RunResult,
    SynthesisResult,
    VerifyResult,
    ViewResult,
)
from cosmotron.session import Session

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component
    from numpy.typing import ArrayLike, NDArray

    from cosmotron.ir.system import System
    from cosmotron.tuning.tuner import TuneResult

DEFAULT_RUNS = 4
EMITTED = ("hardware", "mpi")


def load(spec: Spec, **options: Unpack[SpecOptions]) -> System:
    """Reads a spec file, a bundled design or a `Kernel`. Every function here takes the result."""
    return mapped(as_written(spec, options), options)


def check(spec: Spec, **options: Unpack[SpecOptions]) -> CheckResult:
    """Validates a spec and explains its mapping. A model also gets an estimate for each layer."""
    from cosmotron.plan.devices import device_of
    from cosmotron.project.checking import check_system

    if model := open_model(spec, options):
        from cosmotron.models.artifacts import check_model

        return check_model(model)
    system = load(spec, **options)
    device_of(system)
    return check_system(system)


def generate(
    spec: Specs,
    directory: str | Path | None = None,
    *,
    force: bool = False,
    emit: str = "hardware",
    **options: Unpack[SpecOptions],
) -> GenerateResult:
    """Writes the RTL, the HLS code, the benches, the files for FPGA tools and report.json.

    A list of specs, or an ONNX model, gives one accelerator. With `emit="mpi"` it writes an mpi4py
    program in their place.
    """
    from cosmotron.evaluate.demand import check_demand
    from cosmotron.evaluate.warnings import spec_warnings, with_spec_warnings
    from cosmotron.plan.kernel_set import KernelSet, systems_of
    from cosmotron.project.accelerator import build_any
    from cosmotron.project.directory import default_directory, write_design
    from cosmotron.project.input_files import files_read
    from cosmotron.running.hls_job import NO_JOB, hls_job

    if emit not in EMITTED:
        raise CosmotronError(f"Cannot emit '{emit}'.", Position("--emit"), suggest(emit, EMITTED))
    if emit == "mpi" and (isinstance(spec, list | tuple) or is_model(spec)):
        raise CosmotronError("An MPI program has one spec.", Position("--emit"), "Give only one.")
    if model := open_model(spec, options):
        from cosmotron.models.artifacts import generate_model

        return generate_model(model, Path(directory or model.default_directory), force, model.files)
    system = subject_of(spec, options, in_software=emit == "mpi")
    inputs = files_read(system, system, options.get("mapping"))
    if emit == "mpi" and not isinstance(system, KernelSet):
        from cosmotron.running.mpi import generate_mpi

        chosen = None if directory is None else Path(directory)
        return with_spec_warnings(generate_mpi(system, chosen, force, inputs), system)
    for each in systems_of(system):
        check_demand(each)
    design = build_any(system, hls_job=hls_job)
    folder = default_directory(system) if directory is None else Path(directory)
    write_design(design, folder, force, inputs)
    jobs = sum(name.endswith("/job.txt") for name in design.under("hls/"))
    no_job = () if jobs == len(systems_of(system)) else (NO_JOB,)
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
    spec: Specs,
    inputs: Mapping[str, ArrayLike] | CommandList | None,
    *,
    on: str = "model",
    out: Mapping[str, NDArray[Any]] | None = None,
    machine: str | Path | None = None,
    board: str | Path | None = None,
    port: str | None = None,
    kernel: str | None = None,
    **options: Unpack[SpecOptions],
) -> RunResult:
    """Runs a spec or a generated folder on one target.

    `on` is `reference`, `model`, `rtl`, `hls`, `soc`, `board`, `chiplets` or `mpi`.
    The sizes come from the tensors. `out` has arrays, or views into larger ones, to write outputs
    into. `rtl`, `hls` and `chiplets` take a `machine`: `reference`, `ddr4`, `far` or a file.
    With None for `inputs`, `chiplets` times the spec's own sizes. `soc` and `board` take the
    `board` of `build`, and `board` needs the serial `port` that leads to it.

    An accelerator of several kernels takes a `CommandList` for `inputs`, or runs one `kernel`.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.ir.system import System
    from cosmotron.project.design import Design
    from cosmotron.running.dispatch import run_system, timing_of
    from cosmotron.running.list_arrays import run_list
    from cosmotron.running.targets import target_named

    if isinstance(inputs, CommandList):
        kernels, built = open_spec(spec, options, target_named(on), kernel)
        if isinstance(kernels, System) or isinstance(built, Design) or out:
            remedy = (
                "Give a list of specs, or the folder that `generate` made of one, and no `out`."
            )
            raise CosmotronError("A command list needs a whole accelerator.", remedy=remedy)
        timing = timing_of(on, machine, board, port)
        return with_spec_warnings(
            run_list(kernels, built, inputs, on, timing, board, port), kernels
        )
    if is_model(spec) and kernel is None:
        if out:
            raise CosmotronError("A model takes no `out`.", remedy="Use the result's `outputs`.")
        session = Session(str(spec), on=on, machine=machine, board=board, port=port, **options)
        return session.run(inputs)
    system, design = open_kernel(spec, options, target_named(on), kernel)
    result = run_system(system, design, inputs, on, machine, out or {}, board, port)
    return with_spec_warnings(result, system)


def verify(
    spec: Specs,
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
    shows in the result. `sim` is `verilator` or `icarus`. An accelerator of several kernels runs
    `runs` random command lists. A model is compared with ONNX Runtime, layer by layer, on each of
    `inputs` or else on random ones. For it, `sim` is `verilator`, or `none` to leave the RTL out.
    """
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.inputs.output_files import check_ending, check_outputs
    from cosmotron.ir.system import System
    from cosmotron.project.accelerator import build_accelerator
    from cosmotron.project.design import AcceleratorDesign, Design
    from cosmotron.project.input_files import files_read
    from cosmotron.verification.cases import VerifyOptions
    from cosmotron.verification.list_regression import verify_accelerator
    from cosmotron.verification.regression import find_simulator, verify_system

    def check_reports(read: Sequence[str | Path | None]) -> None:
        check_outputs([junit, waves], read)
        check_ending(junit, ".xml")
        check_ending(waves, ".vcd")

    xml, vcd = (None if path is None else Path(path) for path in (junit, waves))
    if model := open_model(spec, options):
        from cosmotron.models.verifying import verify_model

        if sizes or waves:
            place, remedy = Position("--sizes" if sizes else "--waves"), "Leave it out."
            raise CosmotronError("A model does not take this.", place, remedy)
        check_reports([*model.files, options.get("mapping")])
        return verify_model(model, inputs, seed, tolerance, xml, sim)
    system, design = open_spec(spec, options)
    check_reports(files_read(spec, system, options.get("mapping")))
    find_simulator(sim)
    wanted = VerifyOptions(seed, runs, sizes, inputs, faults)
    judging = tolerance, allow_nonfinite, xml, vcd, sim
    if isinstance(system, System):
        wanted = replace(wanted, sizes=[*sizes, *sizes_set(system, options.get("overrides", ()))])
        result = verify_system(
            system, design if isinstance(design, Design) else None, wanted, *judging
        )
    elif sizes or inputs:
        raise several_kernels(system, spec)
    else:
        built = (
            design if isinstance(design, AcceleratorDesign) else build_accelerator(system, ["rtl"])
        )
        result = verify_accelerator(built, wanted, *judging)
    return with_spec_warnings(result, system)


def synthesize(
    spec: Specs,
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
    from cosmotron.plan.kernel_set import for_any_family, systems_of
    from cosmotron.project.accelerator import build_any
    from cosmotron.synthesis import check_target, synthesize_design
    from cosmotron.tools.programs import YOSYS, find

    system, design = open_spec(spec, options)
    cells = None if liberty is None else Path(liberty)
    check_target(target, cells)
    find(YOSYS)
    built = design or build_any(for_any_family(system, target), ["rtl"])
    clock = systems_of(system)[0].mapping.clock
    result = synthesize_design(
        built, target, route=route, seed=seed, flatten=flatten, liberty=cells, clock=clock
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
    from cosmotron.plan.kernel_set import KernelSet, systems_of
    from cosmotron.project.input_files import files_read
    from cosmotron.synthesis.bitstream import BuildRequest, build_bitstream

    system, design = open_spec(spec, options)
    if design is None and isinstance(system, KernelSet):
        raise CosmotronError(
            "`build` takes one spec.", remedy="Give it the folder from `generate`."
        )
    request = BuildRequest(
        systems_of(system)[0],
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
    spec: Specs,
    page: str | Path | None = None,
    *,
    svg: str | Path | None = None,
    **options: Unpack[SpecOptions],
) -> ViewResult:
    """Draws a design as one HTML page and its array as SVG, and writes the files that are named."""
    from cosmotron.evaluate.warnings import with_spec_warnings
    from cosmotron.inputs.output_files import check_ending, check_outputs
    from cosmotron.ir.system import System
    from cosmotron.project.accelerator import accelerator_report
    from cosmotron.project.input_files import files_read
    from cosmotron.view.viewing import view_accelerator, view_system

    files = [None if path is None else Path(path) for path in (page, svg)]

    def check_files(read: Sequence[str | Path | None]) -> None:
        check_outputs(files, read)
        check_ending(page, ".html", ".htm")
        check_ending(svg, ".svg")

    if model := open_model(spec, options):
        from cosmotron.models.artifacts import view_model

        check_files([*model.files, options.get("mapping")])
        return view_model(model, *files)
    system, design = open_spec(spec, options)
    check_files(files_read(spec, system, options.get("mapping")))
    if isinstance(system, System):
        return with_spec_warnings(view_system(system, *files), system)
    report = design.report if design else accelerator_report(system)
    return with_spec_warnings(view_accelerator(system, report, *files), system)
