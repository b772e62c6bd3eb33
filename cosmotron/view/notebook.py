"""A kernel as the output of a notebook's cell."""

from base64 import b64encode

from markupsafe import Markup

from cosmotron.ir.system import System
from cosmotron.schedule import build_network
from cosmotron.view.drawing import draw
from cosmotron.view.sample import drawable
from cosmotron.view.schematic import Schematic


def array_picture(system: System) -> str:
    """The SVG of `view`, without the simulation that its page needs."""
    network = build_network(system.one_round)
    return str(draw(Schematic(drawable(network)), network, captions=True))


def notebook_cell(spec: str, *, svg: str = "", error: str = "") -> str:
    html = Markup("<pre>{}</pre>").format(spec)
    if svg:
        # As an image, its styles and ids stay apart from the notebook's and from other pictures'.
        image = Markup('<img alt="The array" src="data:image/svg+xml;base64,{}">')
        html += image.format(b64encode(svg.encode()).decode())
    if error:
        html += Markup("<p>No array yet:</p><pre>{}</pre>").format(error)
    return str(html)
