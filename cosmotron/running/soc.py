"""Runs one job in the simulated SoC."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmotron import resources
from cosmotron.errors import CosmotronError, Position
from cosmotron.plan.machine import Machine
from cosmotron.progress import announce
from cosmotron.project.design import Design, write_files
from cosmotron.running.hardware import checked_figures, patience
from cosmotron.running.image import Image
from cosmotron.running.verilator import build_programs
from cosmotron.soc.description import ULX3S, Region
from cosmotron.soc.firmware import build_firmware, job_message
from cosmotron.soc.gateware import Gateware, generate_gateware
from cosmotron.soc.requirements import find_soc_tools
from cosmotron.soc.templates import soc_files
from cosmotron.tools.process import execute
from cosmotron.tools.programs import find_verilator


def find_simulation_tools() -> None:
    find_soc_tools()
    find_verilator()


def run_soc(
    design: Design, image: Image, machine: Machine
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The outputs as the DRAM holds them, and the `cycles` that the driver read from the kernel.

    The SoC has its own memory, so `machine` has no effect.
    """
    gateware = generate_gateware(design, ULX3S, "simulated")
    in_dram = _placed_in(gateware.layout.regions["main_ram"], image)
    files = {name: text for name, text in gateware.verilog.items() if name.endswith(".init")}
    files[gateware.layout.rom_file] = build_firmware(design, gateware).encode()
    files["job.bin"] = job_message(in_dram.register_writes(design.registers))
    files["memory.bin"] = image.memory.tobytes()
    simulator = _build_simulator(design, gateware)

    def on_line(line: str) -> None:
        if line.startswith("reached "):
            announce(f"Simulating the SoC: cycle {int(line.split()[1]):,}")

    announce("Simulating the SoC")
    with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
        folder = Path(scratch)
        write_files(files, folder)
        finished = execute([simulator, f"+patience={patience(design)}"], folder, on_line=on_line)
        figures = checked_figures("SoC", design, finished)
        return image.outputs(np.fromfile(folder / "memory.bin", np.uint8)), figures


def _placed_in(dram: Region, image: Image) -> Image:
    """The image with its addresses as the core and the kernel see them."""
    if image.memory.size > dram.size:
        raise CosmotronError(
            f"The tensors take {image.memory.size:,} bytes, and the SoC's DRAM has {dram.size:,}.",
            Position("--on"),
            "Run on rtl, or use smaller tensors. The gaps between the rows of a view count too.",
        )
    placements = image.placements.items()
    moved = {
        name: replace(place, address=dram.origin + place.address) for name, place in placements
    }
    return replace(image, placements=moved)


def _build_simulator(design: Design, gateware: Gateware) -> Path:
    kernel = gateware.description.kernel
    top = f"bench_of_{kernel.module}"
    bench = soc_files(
        "bench", top=top, kernel=kernel.module, masters=kernel.masters, layout=gateware.layout
    )
    sources = design.under("rtl/")
    sources |= {f"soc/{name}": text for name, text in gateware.verilog.items()}
    sources |= {f"sim/{name}": text for name, text in bench.items()}
    sources["sim/simulators.mk"] = (resources.SIM / "simulators.mk").read_bytes()
    around = [name for name in sources if name.startswith("soc/") and name.endswith(".v")]
    return (
        build_programs(sources, kernel.module, ["harness"], top, [*around, "sim/bench.sv"])
        / "harness"
    )
