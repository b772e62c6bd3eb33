"""The commands. Each calls one function and prints what it returns."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from cosmotron import api, opening
from cosmotron.cli import (
    bitstream,
    chiplets,
    host_files,
    models,
    options,
    output,
    synthesis,
    tuning,
)
from cosmotron.cli.options import Json, with_spec_options
from cosmotron.errors import CosmotronError, Position
from cosmotron.results import VerifyResult

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
tools = typer.Typer(help="Manage the outside tools.", rich_markup_mode=None)
app.add_typer(tools, name="tools")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cosmotron {version('cosmotron')}")
        raise typer.Exit


@app.callback()
def cosmotron(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Compiles recurrences over tiles into systolic accelerators, as RTL and as HLS C++."""


@app.command()
@with_spec_options
def check(
    spec: options.Spec,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Validate a spec, and explain its mapping."""
    with output.progress():
        result = api.check(spec, **changes)
    lanes = "" if result.multipliers else f", {result.vector_lanes} vector lanes"
    settings = [(key, _yaml(s.value), s.origin) for key, s in result.mapping.items()]
    lines = [
        result.description.rstrip(),
        "\nMapping, and where each value came from:",
        *output.columns(settings, "  "),
        "\nSizes:",
        *_size_lines(result.sizes),
    ]
    if result.layers:
        cycles = sum(layer.cycles or 0 for layer in result.layers)
        lines += ["", *models.layer_lines(result.layers, result.host_nodes)]
        lines.append(models.estimate_line(result.macs or 0, cycles, result.multipliers))
    lines.append(
        f"\n{result.name} is valid: {result.pes} PEs, {result.multipliers} multipliers{lanes}."
    )
    output.result(as_json, asdict(result), lines)


@app.command()
@with_spec_options
def gen(
    specs: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC...",
            help="An ONNX model, or spec files and bundled designs. Several share an accelerator.",
        ),
    ],
    directory: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The folder. By default build/NAME-STYLE-FORMAT."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edited files.")] = False,
    name: Annotated[
        str | None, typer.Option(help="The top module's name, in place of the spec's.")
    ] = None,
    emit: Annotated[
        str, typer.Option(metavar="WHAT", help="hardware, or mpi for an mpi4py program.")
    ] = "hardware",
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Write the RTL, the HLS code, the benches, the files for FPGA tools and report.json."""
    renaming = [] if name is None else [f"name={json.dumps(name)}"]
    with output.progress():
        changes["overrides"] = [*changes["overrides"], *renaming]
        result = api.generate(
            specs if specs[1:] else specs[0], directory, force=force, emit=emit, **changes
        )
    report = result.report
    if emit == "mpi":
        lines = [f"Wrote {result.directory}. Start it there with: {report['command']}"]
    else:
        lines = [
            f"Wrote {result.directory}: top module {report['top']}, {report['pes']} PEs, "
            f"{report['multipliers']} multipliers, {report['storage_bytes']:,} bytes of storage.",
            *(_accelerator_lines(report) if "kernels" in report else _size_lines(report["sizes"])),
            *(models.report_lines(report) if "model" in report else ()),
        ]
    data = {"directory": result.directory, **report, "warnings": result.warnings}
    output.result(as_json, data, lines)


@app.command()
@with_spec_options
def run(
    spec: options.SpecOrDirectory,
    on: Annotated[
        str,
        typer.Option(
            "--on",
            metavar="TARGET",
            help="reference, model, rtl, hls, soc, board, chiplets or mpi.",
        ),
    ] = "model",
    archive: options.TensorArchive = None,
    named: options.TensorFiles = None,
    outputs: Annotated[
        Path | None, typer.Option(help="An .npz, .safetensors or .npy file to write.")
    ] = None,
    machine: options.MachineFile = None,
    board: Annotated[
        str | None, typer.Option(help="On soc and board: as for build. By default ulx3s-85f.")
    ] = None,
    port: Annotated[str | None, typer.Option(help="On board: its serial port.")] = None,
    timing_only: Annotated[
        bool, typer.Option("--timing-only", help="On chiplets: no tensors, and the spec's sizes.")
    ] = False,
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of an accelerator's kernels.")
    ] = None,
    trace: Annotated[Path | None, typer.Option(help="On chiplets: a file for Perfetto.")] = None,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Run on your own tensors, named as in the spec."""
    from cosmotron.inputs.output_files import check_ending, check_outputs
    from cosmotron.project.input_files import files_read
    from cosmotron.running import tensor_files
    from cosmotron.running.targets import require, target_named

    files = options.tensor_files(named)
    if trace:
        require(on, "times_alone", "writes no trace", "--trace")
    if timing_only and (archive or files or outputs):
        cause = "A run of timing only reads and writes no tensors."
        raise CosmotronError(cause, Position("--timing-only"), "Give sizes with --set sizes.N=66.")
    with output.progress():
        subject: opening.Spec = spec
        named_files = [changes["mapping"], machine, board, archive, *files.values()]
        if kernel is None and (model := opening.open_model(spec, changes, target_named(on))):
            if trace:
                raise CosmotronError(
                    "A trace is of one kernel.", Position("--trace"), "Add --kernel."
                )
            read, results, needed = model.files, model.output_names, {*model.input_names}
        else:
            system, design = opening.open_kernel(spec, changes, target_named(on), kernel)
            read, needed = files_read(spec, system), tensor_files.input_names(system)
            results = [tensor.name for tensor in system.memory_outputs]
            subject, changes = (spec, changes) if design else (system, {})
    check_outputs([outputs, trace], [*read, *named_files])
    check_ending(trace, ".json")
    if outputs:
        tensor_files.check_holds(outputs, results)
    tensors = None if timing_only else tensor_files.read_named(needed, archive, files)
    with output.progress():
        result = api.run(
            subject,
            tensors,
            on=on,
            machine=machine,
            board=board,
            port=port,
            kernel=kernel,
            **changes,
        )
    if outputs:
        tensor_files.write_tensors(outputs, result.outputs, result.quantized)
    shapes = {name: tensor.shape for name, tensor in result.outputs.items()}
    listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
    lines = [f"Wrote {listed} to {outputs}." if outputs else f"Got {listed}; --outputs saves them."]
    if result.layers:
        lines = [*models.layer_lines(result.layers, result.host_nodes), *lines[timing_only:]]
    if result.vector_utilization is not None:
        lines.append(
            f"{result.cycles:,} cycles, {result.vector_operations:,} vector operations, "
            f"{result.vector_lanes} lanes in {result.pes} PEs, "
            f"utilization {result.vector_utilization:.1%}."
        )
    elif result.cycles is not None:
        share = "" if result.utilization is None else f", utilization {result.utilization:.1%}"
        lines.append(
            f"{result.cycles:,} cycles, {result.macs:,} multiply-accumulates, "
            f"{result.multipliers} multipliers in {result.pes} PEs{share}."
        )
    if result.modelled and result.layers:
        lines.append("The cycles are the simulator's, for each command by itself.")
    elif result.modelled and not result.simulation:
        lines.append("The cycles are a model, in which every loop meets II = 1. Vitis was not run.")
    if result.bytes_sent is not None:
        lines.append(f"{result.pes} ranks sent {result.bytes_sent:,} bytes.")
    data = vars(result) | {"outputs": shapes, "utilization": result.utilization, "file": outputs}
    data["vector_utilization"] = result.vector_utilization
    data["layers"] = [asdict(layer) for layer in result.layers]
    del data["quantized"], data["simulation"]
    if result.simulation:
        lines = [*lines[timing_only:], *chiplets.lines(result.simulation)]
        data |= result.simulation.summary()
        if trace:
            chiplets.write_trace(result.simulation, trace)
    output.result(as_json, data, lines)


@app.command()
@with_spec_options
def verify(
    spec: options.SpecOrDirectory,
    seed: Annotated[int, typer.Option(min=0, help="Seeds sizes, values and stalls.")] = 0,
    runs: Annotated[int, typer.Option(min=0, help="Problems of random sizes.")] = api.DEFAULT_RUNS,
    sizes: Annotated[
        list[str] | None,
        typer.Option(metavar="M=5,N=9", help="Also run a problem of these sizes. Repeatable."),
    ] = None,
    archive: options.TensorArchive = None,
    named: options.TensorFiles = None,
    faults: Annotated[bool, typer.Option(help="Test bad sizes, bus errors and reset.")] = True,
    tolerance: Annotated[
        float | None, typer.Option(min=0, help="The largest relative error against float64.")
    ] = None,
    allow_nonfinite: Annotated[
        bool, typer.Option("--allow-nonfinite", help="Accept NaN and infinity in the reference.")
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(help="The JUnit XML file. By default in the design's folder.")
    ] = None,
    waves: Annotated[bool, typer.Option("--waves", help="Write a .vcd file beside it.")] = False,
    sim: Annotated[
        str,
        typer.Option(metavar="NAME", help="verilator or icarus. For a model: verilator or none."),
    ] = "verilator",
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Test the RTL against numpy under cocotb. Exits with 1 on a mismatch."""
    from cosmotron.inputs.output_files import check_outputs
    from cosmotron.ir.system import System
    from cosmotron.project.directory import default_directory
    from cosmotron.running.tensor_files import read_inputs, read_named

    files = options.tensor_files(named)
    with output.progress():
        if model := opening.open_model(spec, changes):
            folder = model.folder or model.default_directory
        else:
            system, design = opening.open_spec(spec, changes)
            folder = Path(spec) if design else default_directory(system)
    junit = junit or folder / "verify.xml"
    vcd = junit.parent / f"{junit.stem}.vcd" if waves else None
    check_outputs([junit, vcd], [changes["mapping"], archive, *files.values()])
    problems = [options.parse_sizes(text) for text in sizes or ()]
    subject: opening.Spec = spec
    inputs = []
    if model:
        inputs = [read_named(model.input_names, archive, files)] if archive or files else []
    elif isinstance(system, System):
        inputs = [read_inputs(system, archive, files)] if archive or files else []
        problems += opening.sizes_set(system, changes["overrides"])
        subject, changes = (spec, changes) if design else (system, {})
    elif archive or files:
        raise opening.several_kernels(system, spec)
    with output.progress():
        result = api.verify(
            subject,
            seed=seed,
            runs=runs,
            sizes=problems,
            inputs=inputs,
            faults=faults,
            tolerance=tolerance,
            allow_nonfinite=allow_nonfinite,
            junit=junit,
            waves=vcd,
            sim=sim,
            **changes,
        )
    output.result(as_json, {"passed": result.passed, **asdict(result)}, _verify_lines(result))
    raise typer.Exit(0 if result.passed else 1)


app.command()(host_files.pack)
app.command()(synthesis.synth)
app.command()(bitstream.build)
app.command()(tuning.tune)


@app.command()
@with_spec_options
def view(
    spec: options.SpecOrDirectory,
    page: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The page. By default build/NAME-STYLE-FORMAT.html."),
    ] = None,
    svg: Annotated[Path | None, typer.Option(help="Also write the array as SVG.")] = None,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Draw the array, its dataflow and its timeline as one HTML page."""
    from cosmotron.inputs.output_files import check_outputs
    from cosmotron.ir.system import System
    from cosmotron.project.directory import default_directory

    with output.progress():
        if model := opening.open_model(spec, changes):
            page = page or Path(f"{model.default_directory}.html")
            result = api.visualize(spec, page, svg=svg, **changes)
        else:
            system, design = opening.open_spec(spec, changes)
            page = page or Path(f"{default_directory(system)}.html")
            check_outputs([page, svg], [changes["mapping"]])
            subject = system if isinstance(system, System) and not design else spec
            result = api.visualize(subject, page, svg=svg)
    data = {"page": page, "svg": svg, "notes": result.notes, "warnings": result.warnings}
    output.result(as_json, data, [*result.notes, *(f"Wrote {p}." for p in (page, svg) if p)])


@app.command("list")
def list_designs(as_json: Json = False) -> None:
    """List the bundled designs."""
    from cosmotron.lang.bundled import summaries

    designs = summaries()
    output.result(as_json, {"designs": designs}, output.columns(list(designs.items())))


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="A bundled design, or with --from a new name.")],
    source: Annotated[str | None, typer.Option("--from", help="The design to copy.")] = None,
    target: Annotated[
        Path | None, typer.Option("-o", "--output", help="The file. By default NAME.yaml.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy a bundled design, to start from."""
    from cosmotron.lang.bundled import copy_design

    path = copy_design(name, source, target)
    output.result(as_json, {"file": path}, [f"Wrote {path}. Next: cosmotron check {path}"])


@tools.command()
def install(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TOOL]...", help="verilator, icarus, yosys, nextpnr; or else all."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Install even if a suitable copy is there.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Install the pinned simulators and synthesis tools for this user."""
    from cosmotron.tools.programs import TOOLS, install_tools

    with output.progress():
        found = install_tools(names or TOOLS, force)
    lines = [f"{name} {tool.version} is ready: {tool.path}" for name, tool in found.items()]
    output.result(as_json, {name: asdict(tool) for name, tool in found.items()}, lines)


def _yaml(value: object) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)


def _size_lines(sizes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    phrases = {
        "fixed": "fixed at {value}",
        "bounded": "bounded: {source}, up to {limit}",
        "free": "free: {source}",
    }

    def phrase(size: Mapping[str, Any]) -> str:
        source = "{each_round} in each round" if "each_round" in size else "set at run time"
        return phrases[size["kind"]].format(**size, source=source.format(**size))

    return output.columns([(name, phrase(size)) for name, size in sizes.items()], "  ")


def _accelerator_lines(report: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, kernel in report["kernels"].items():
        lines += [f"Kernel {name}:", *_size_lines(kernel["sizes"])]
    counts = Counter(unit["kind"] for unit in report["shared"])
    shared = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items())
    return [*lines, f"Shared: {shared or 'only the memory ports'}."]


def _verify_lines(result: VerifyResult) -> list[str]:
    rows = [
        (
            "FAIL" if case.failure else "ok",
            case.name,
            " ".join(f"{name}={value}" for name, value in case.sizes.items()),
            "" if case.cycles is None else f"{case.cycles:,} cycles",
            "" if case.error is None else f"error {case.error:.1e}",
        )
        for case in result.cases
    ]
    failed = [case for case in result.cases if case.failure]
    verdict = f"FAILED {len(failed)} of" if failed else "PASSED all"
    noun = "runs" if result.reference == "float64" else "checks"
    bits = "equal to the model bit for bit, and "
    if noun == "checks" and all(case.name != "rtl" for case in result.cases):
        bits = "the RTL was not run. The model's outputs must be "
    return [
        *output.columns(rows),
        *(f"\n{case.name}: {case.failure}" for case in failed),
        f"\nTolerance: {bits}within {result.tolerance:.1e} of "
        f"{result.reference} (relative Frobenius norm).",
        *(f"Wrote {path}." for path in (result.junit, result.waves) if path),
        f"{result.name}: {verdict} {len(result.cases)} {noun} with seed {result.seed}.",
    ]
