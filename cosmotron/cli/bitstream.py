"""The `build` command."""

import math
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cosmotron import api, opening
from cosmotron.cli import options, output
from cosmotron.cli.options import Json, with_spec_options
from cosmotron.results import BuildResult


@with_spec_options
def build(
    spec: options.SpecOrDirectory,
    board: Annotated[str, typer.Option(help="ulx3s-85f, icesugar-pro, or a file.")],
    directory: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The folder. By default one under build/, or SPEC."),
    ] = None,
    clock: Annotated[
        float | None, typer.Option(metavar="MHZ", help="By default the mapping's, or the board's.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the placer.")] = 1,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edited files.")] = False,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Build a bitstream of an SoC with the kernel. Exits with 1 if it misses its clock."""
    with output.progress():
        result = api.build(spec, board, directory, clock=clock, seed=seed, force=force, **changes)
    area = result.area
    tools = " and ".join(f"{name} {version}" for name, version in result.tools.items())
    lines = [
        f"The full output of {tools}:",
        *(f"  {log}" for log in result.logs),
        f"With {result.multipliers} multipliers, the SoC takes {area.luts:,} LUTs, "
        f"{area.dsps} DSPs and {area.block_rams} block RAMs of {result.part}.",
        *(_next_steps(result, board) if result.meets_clock else _missed_clock(result)),
    ]
    data = asdict(area) | asdict(result) | {"meets_clock": result.meets_clock}
    output.result(as_json, data, lines)
    raise typer.Exit(0 if result.meets_clock else 1)


def _next_steps(result: BuildResult, board: str) -> list[str]:
    run = ["cosmotron", "run", str(result.design), "--on", "board", "--board", board]
    return [
        f"It meets its clock of {result.clock_mhz:g} MHz, and reaches {result.fmax_mhz} MHz.",
        f"Wrote {result.bitstream}. Load it into the board, and then:",
        f"  {shlex.join(run)} --port PORT --inputs in.npz --outputs out.npz",
    ]


def _missed_clock(result: BuildResult) -> list[str]:
    steps = [(f"{step.ns:6.2f} ns", step.signal) for step in result.critical_path]
    return [
        "The critical path:",
        *output.columns(steps, "  "),
        f"It misses its clock of {result.clock_mhz:g} MHz, at {result.fmax_mhz} MHz, so nothing "
        f"was written. Try --clock {math.floor(0.9 * result.fmax_mhz)}, or another --seed.",
    ]
