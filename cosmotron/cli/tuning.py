"""The `tune` command."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cosmotron import api, opening
from cosmotron.cli import options, output
from cosmotron.cli.options import Json, with_spec_options

if TYPE_CHECKING:
    from cosmotron.tuning.tuner import Choice, TuneResult


@with_spec_options
def tune(
    spec: options.Spec,
    workload: Annotated[Path | None, typer.Option(help="A CSV file of layers.")] = None,
    machine: options.MachineFile = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Run the winner in RTL.")] = False,
    target: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The mapping file. By default build/NAME-tuned.yaml."),
    ] = None,
    *,
    changes: opening.SpecOptions,
    as_json: Json = False,
) -> None:
    """Search for the best mapping under a budget, and write it as a mapping file."""
    from cosmotron.inputs.output_files import check_ending, check_outputs, replacing
    from cosmotron.project.input_files import files_read

    system = opening.as_written(spec, changes)
    target = target or Path("build", f"{system.name}-tuned.yaml")
    read = files_read(system, system, changes["mapping"], changes["device"], workload, machine)
    check_outputs([target], read)
    check_ending(target, ".yaml", ".yml")
    with output.progress():
        given: Any = changes
        result = api.tune(spec, workload=workload, machine=machine, confirm=confirm, **given)
    with replacing(target) as scratch:
        scratch.write_text(result.winner.mapping_text(), encoding="utf-8")
    data = asdict(result) | {
        "winner": _plain(result.winner),
        "front": [_plain(choice) for choice in result.front],
        "rtl_utilization": result.rtl_utilization,
        "file": target,
    }
    output.result(as_json, data, [*_lines(result), f"Wrote {target}; --mapping reads it."])


def _plain(choice: Choice) -> dict[str, Any]:
    return {"cycles": choice.cycles, "source": choice.source, **asdict(choice)}


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _keys(choice: Choice) -> str:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ",".join(f"{name}:{count}" for name, count in value.items())
        return "x".join(map(str, value)) if isinstance(value, list) else str(value)

    return " ".join(f"{key}={text(value)}" for key, value in choice.mapping.items() if value)


def _lines(result: TuneResult) -> list[str]:
    areas = ["multipliers", "LUTs", "DSPs", "block RAMs", "bytes"]
    front = [["", "cycles", "", "use", *areas, "bottleneck", "mapping"]]
    for choice in result.front:
        used = choice.resources
        counts = used.multipliers, used.luts, used.dsps, used.block_rams, used.storage_bytes
        mark = "*" if choice == result.winner else ""
        time = f"{choice.cycles:,}", choice.source, _share(choice.utilization)
        front.append([mark, *time, *(f"{n:,}" for n in counts), choice.bottleneck, _keys(choice)])
    winner = result.winner
    layers = [["layer", "cycles", "", "cycles in RTL" if result.rtl_cycles else ""]]
    for number, layer in enumerate(result.layers):
        measured = f"{result.rtl_cycles[number]:,}" if result.rtl_cycles else ""
        cycles = f"{winner.layer_cycles[number]:,}"
        layers.append([layer.name, cycles, winner.layer_sources[number], measured])
    lines = [
        f"Pareto front of {result.scheduled} scheduled mappings within {result.budget}.",
        "Areas and bottlenecks are a model's.",
        *output.columns(front, "  "),
        "\nThe winner (*):",
        *output.columns(layers, "  "),
    ]
    if result.rtl_cycles:
        cycles = f"{sum(result.rtl_cycles):,}"
        lines.append(f"In RTL: {cycles} cycles, utilization {_share(result.rtl_utilization)}.")
    return lines
