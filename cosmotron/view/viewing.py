"""From a system to the page and the picture, and to their files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cosmotron.evaluate.demand import check_demand
from cosmotron.inputs.output_files import replacing
from cosmotron.ir.system import System
from cosmotron.plan.kernel_set import KernelSet
from cosmotron.project.accelerator import describe_unit
from cosmotron.results import ViewResult
from cosmotron.schedule import build_network
from cosmotron.view.drawing import draw
from cosmotron.view.markup import render
from cosmotron.view.page import build_page
from cosmotron.view.sample import drawable
from cosmotron.view.schematic import Schematic


def view_system(system: System, page_file: Path | None, svg_file: Path | None) -> ViewResult:
    one_round, system = system.rounds is not None, system.one_round
    check_demand(system)
    network = build_network(system)
    schematic = Schematic(drawable(network))
    page = build_page(network, schematic, one_round=one_round)
    svg = str(draw(schematic, network, captions=True))
    return written_view(
        ViewResult(page.html, svg, page.notes, system.warnings), page_file, svg_file
    )


def view_accelerator(
    kernel_set: KernelSet, report: Mapping[str, Any], page_file: Path | None, svg_file: Path | None
) -> ViewResult:
    """What the kernels share, and each one's own page. The picture is of the first one's array."""
    views = {name: view_system(system, None, None) for name, system in kernel_set.kernels.items()}
    html = render(
        "accelerator.html.j2",
        report=report,
        units=[(describe_unit(unit), unit["users"]) for unit in report["shared"]],
        pages={name: view.html for name, view in views.items()},
    )
    notes = tuple(f"{name}: {note}" for name, view in views.items() for note in view.notes)
    result = ViewResult(str(html), views[kernel_set.first.name].svg, notes, ())
    return written_view(result, page_file, svg_file)


def written_view(result: ViewResult, page_file: Path | None, svg_file: Path | None) -> ViewResult:
    for path, text in ((page_file, result.html), (svg_file, result.svg)):
        if path:
            with replacing(path) as scratch:
                scratch.write_bytes(text.encode())
    return result
