"""The `synth` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cosmotron import api, opening
from cosmotron.cli import options, output
from cosmotron.cli.options import Json, with_spec_options
from cosmotron.results import SynthesisResult

_HEADINGS = {
    "luts": "LUTs",
    "shift_register_luts": "as shifters",
    "ram_luts": "as RAM",
    "flip_flops": "flip-flops",
    "dsps": "DSPs",
    "block_rams": "block RAMs",
    "ultra_rams": "UltraRAMs",
}
_ASIC_HEADINGS = {"cell_area": "cell area", "flip_flops": "flip-flops", "ram_bits": "bits of RAM"}


@with_spec_options
def synth(
    spec: options.SpecOrDirectory,
    target: Annotated[
        str | None,
        typer.Option(metavar="FAMILY", help="xilinx, ecp5 or asic. By default the device's."),
    ] = None,
    liberty: Annotated[
        Path | None, typer.Option(metavar="FILE", help="On asic, the library of standard cells.")
    ] = None,
    route: Annotated[
        bool, typer.Option(help="On ecp5, also place and route. On asic, also time the paths.")
    ] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the placer.")] = 1,
    flatten: Annotated[
        bool, typer.Option("--flatten", help="Optimize across modules: slower, and no parts.")
    ] = False,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Measure area with Yosys, and timing with nextpnr or OpenSTA. Exits with 1 if too large."""
    with output.progress():
        result = api.synthesize(
            spec, target=target, route=route, seed=seed, flatten=flatten, liberty=liberty, **changes
        )
    data = asdict(result.area) | asdict(result)
    data |= {"fits": result.fits, "excess": result.excess, "gflops": result.gflops}
    data["longest_path_ns"] = result.longest_path_ns
    if result.target == "asic":
        lines = [*output.columns(_part_rows(result, _ASIC_HEADINGS)), "", *_asic_lines(result)]
    else:
        lines = [*_area_lines(result), "", *_verdict_lines(result)]
    tools = " and ".join(f"{name} {version}" for name, version in result.tools.items())
    lines += [f"The full output of {tools}:", *(f"  {log}" for log in result.logs)]
    output.result(as_json, data, lines)
    raise typer.Exit(0 if result.fits else 1)


def _part_rows(result: SynthesisResult, shown: dict[str, str]) -> list[list[str]]:
    rows = [["part", "copies", *shown.values()]]
    for part in result.parts:
        *outer, name = part.path.split("/")
        counts = (part.copies, *(getattr(part.area, key) for key in shown))
        rows.append(["  " * len(outer) + name, *(f"{count:,.0f}" for count in counts)])
    return rows


def _area_lines(result: SynthesisResult) -> list[str]:
    shown = {k: h for k, h in _HEADINGS.items() if k != "ultra_rams" or result.area.ultra_rams}
    rows, has = _part_rows(result, shown), result.capacity
    rows.append([result.part, "", *(f"{has[key]:,}" if key in has else "" for key in shown)])
    return output.columns(rows)


def _verdict_lines(result: SynthesisResult) -> list[str]:
    lines = []
    if count := result.multipliers:
        each = f"{result.luts / count:,.0f} LUTs and {result.area.dsps / count:.2f} DSPs"
        lines.append(f"{count:,} multipliers, with {each} for each.")
    for key, over in result.excess.items():
        most = result.capacity[key]
        share = f" ({(most + over) / most:.0%} of them)" if most else ""
        lines.append(
            f"It does not fit {result.part}: {over:,} {_HEADINGS[key]} too many. "
            f"It needs {most + over:,}, and there are {most:,}{share}."
        )
    if not result.fits:
        lines.append("Choose a smaller array, smaller tiles or a narrower bus.")
    if result.fmax_mhz is not None:
        peak = f", a peak of {result.gflops:.2f} GFLOP/s" if result.gflops else ""
        routed = f"Placed and routed for {result.clock_mhz:g} MHz: {result.fmax_mhz} MHz{peak}."
        steps = [(f"{step.ns:6.2f} ns", step.signal) for step in result.critical_path]
        lines += [routed, "The critical path:", *output.columns(steps, "  ")]
    elif result.fits:
        lines.append(
            f"It fits {result.part}. It was not placed and routed, so it has no clock rate."
        )
    return lines


def _asic_lines(result: SynthesisResult) -> list[str]:
    lines = [
        f"{sum(result.primitives.values()):,} cells of {result.part}, with an area of "
        f"{result.area.cell_area:,.1f} in its unit. RAM macros come on top.",
        f"ABC's script: {result.abc_script}",
    ]
    if result.critical_path:
        start, end = result.critical_path
        lines.append(
            f"The longest path, without wires, takes {end.ns:.2f} ns ({result.fmax_mhz} MHz), "
            f"from {start.signal} to {end.signal}."
        )
    return lines
