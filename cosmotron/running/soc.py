"""Runs one job in the simulated SoC."""

import tempfile
from pathlib import Path

import numpy as np

from cosmotron import resources
from cosmotron.progress import announce
from cosmotron.project.design import Generated, write_files
from cosmotron.running.board import placed_in
from cosmotron.running.hardware import checked_figures, patience
from cosmotron.running.image import Job
from cosmotron.running.verilator import build_programs
from cosmotron.soc import protocol
from cosmotron.soc.boards import read_board
from cosmotron.soc.description import CYCLES_A_BYTE
from cosmotron.soc.firmware import build_firmware
from cosmotron.soc.gateware import Gateware, generate_gateware
from cosmotron.soc.requirements import find_soc_tools
from cosmotron.soc.templates import soc_files
from cosmotron.tools.process import execute
from cosmotron.tools.programs import find_verilator


def find_simulation_tools() -> None:
    find_soc_tools()
    find_verilator()


def run_soc(
    design: Generated, job: Job, board: str | Path | None
) -> tuple[np.ndarray, dict[str, int]]:
    """The memory as the DRAM holds it, and the `cycles` that the driver read from the kernel.

    Only the request to run crosses the UART. The tensors would take hundreds of cycles a byte.
    """
    gateware = generate_gateware(design, read_board(board).with_known_dram(), "simulated")
    memory, arguments = placed_in(gateware.layout.regions["main_ram"], design, job)
    request = protocol.request(1, protocol.Command.RUN, protocol.UNTIL_THE_END, data=arguments)
    simulator, files = build_simulator(design, gateware)

    def on_line(line: str) -> None:
        if line.startswith("reached "):
            announce(f"Simulating the SoC: cycle {int(line.split()[1]):,}")

    announce("Simulating the SoC")
    with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
        folder = Path(scratch)
        write_files(files | {"to_soc.bin": request, "memory.bin": memory.tobytes()}, folder)
        finished = execute([simulator, f"+patience={patience(design)}"], folder, on_line=on_line)
        if answer := protocol.answer((folder / "from_soc.bin").read_bytes()):
            status, cycles = protocol.ENDING.unpack(answer.data)
            finished.lines.extend([f"status {status}", f"cycles {cycles}"])
        figures = checked_figures("SoC", design, finished)
        return np.fromfile(folder / "memory.bin", np.uint8), figures


def build_simulator(design: Generated, gateware: Gateware) -> tuple[Path, dict[str, bytes]]:
    """The program, and the contents of the SoC's memories, which it reads from its folder."""
    contents = {name: text for name, text in gateware.verilog.items() if name.endswith(".init")}
    contents[gateware.layout.rom_file] = build_firmware(design, gateware).encode()
    kernel = gateware.description.kernel
    top = f"bench_of_{kernel.module}"
    bench = soc_files(
        "bench",
        top=top,
        kernel=kernel.module,
        masters=kernel.masters,
        layout=gateware.layout,
        protocol=protocol,
        cycles_a_byte=CYCLES_A_BYTE,
    )
    sources = design.under("rtl/")
    sources |= {f"soc/{name}": text for name, text in gateware.verilog.items()}
    sources |= {f"sim/{name}": text for name, text in bench.items()}
    sources["sim/simulators.mk"] = (resources.SIM / "simulators.mk").read_bytes()
    around = [name for name in sources if name.startswith("soc/") and name.endswith(".v")]
    programs = build_programs(sources, kernel.module, ["harness"], top, [*around, "sim/bench.sv"])
    return programs / "harness", contents
