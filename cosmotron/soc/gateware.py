"""Has LiteX write the SoC around a design, once for each set of ports."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from cosmotron.errors import CosmotronError
from cosmotron.progress import announce
from cosmotron.project.design import Generated
from cosmotron.soc.description import (
    DESCRIPTION_FILE,
    LAYOUT_FILE,
    Board,
    KernelPorts,
    Layout,
    SocDescription,
)
from cosmotron.soc.requirements import find_soc_tools
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import execute

_LAYER = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Gateware:
    description: SocDescription
    layout: Layout
    verilog: dict[str, bytes]
    """With the files that initialize its memories and place its pins, and without the kernel."""
    headers: dict[str, bytes]


def generate_gateware(design: Generated, board: Board, platform: str) -> Gateware:
    """`platform` names the module of this layer that puts the SoC on its pins."""
    ports = design.report.get("memory_ports", [{"name": "m_axi_gmem"}])  # Older folders have one.
    kernel = KernelPorts(
        module=design.report["top"],
        control_address_bits=design.registers.address_bits,
        bus_bits=design.report["bus_bits"],
        masters=tuple(port["name"] for port in ports),
    )
    description = SocDescription(board=board, kernel=kernel)

    def fill(entry: Path) -> None:
        announce("Generating the SoC with LiteX")
        (entry / DESCRIPTION_FILE).write_text(description.model_dump_json())
        # In a process of its own, since LiteX takes over logging and, on an error, stderr.
        command = [sys.executable, "-m", f"{__package__}.{platform}"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(_absolute, sys.path))}
        finished = execute(command, entry, environment)
        if finished.code:
            raise CosmotronError(
                f"LiteX could not generate the SoC:\n  {finished.tail(3)}",
                remedy="Check the board's description and the clock. "
                "`pip install '.[soc]'` in Cosmotron's checkout gives the tested versions.",
            )

    code = {path.name: path.read_bytes() for path in _LAYER.glob("*.py")}
    versions = find_soc_tools(for_board=platform != "simulated").package_versions
    key = digest(description.model_dump_json(), platform, code, versions)
    entry = cached("gateware", key, fill)
    layout = Layout.model_validate_json((entry / LAYOUT_FILE).read_bytes())
    return Gateware(description, layout, _files(entry / "verilog"), _files(entry / "include"))


def _absolute(folder: str) -> str:
    return str(Path(folder).absolute())


def _files(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
