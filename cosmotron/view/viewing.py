"""From a system to the page and the picture, and to their files."""

from pathlib import Path

from cosmotron.evaluate.demand import check_demand
from cosmotron.inputs.output_files import replacing
from cosmotron.ir.system import System
from cosmotron.results import ViewResult
from cosmotron.schedule import build_network
from cosmotron.view.drawing import draw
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
    for path, text in ((page_file, page.html), (svg_file, svg)):
        if path:
            with replacing(path) as scratch:
                scratch.write_bytes(text.encode())
    return ViewResult(page.html, svg, page.notes, system.warnings)
