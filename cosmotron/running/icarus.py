"""Compiles a design's Verilog for Icarus, which simulates unknown values too."""

from pathlib import Path

import cocotb_tools.config

from cosmotron.progress import announce
from cosmotron.project.design import Generated, write_files
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import build_step
from cosmotron.tools.programs import ICARUS, find


def icarus_command(design: Generated, waves: bool) -> list[str]:
    """The command that runs the cocotb bench, and with `waves` writes dump.vcd."""
    icarus = find(ICARUS)
    files = design.under("rtl/", "sim/monitor.v")
    sources = {name: text for name, text in files.items() if name.endswith((".v", ".sv"))}
    roots = ["-s", design.report["top"], "-s", f"{design.report['module_prefix']}_monitor"]
    command = [str(icarus.path), "-g2012", "-f", "options", "-o", "bench.vvp", *roots]
    command += sorted(sources)
    sources["options"] = b"+timescale+1ns/1ns\n"

    def fill(entry: Path) -> None:
        announce("Compiling the Verilog with Icarus")
        write_files(sources, entry)
        build_step("Icarus", command, entry, icarus.environment())

    program = cached("icarus", digest(sources, icarus.version, *command), fill) / "bench.vvp"
    cocotb = cocotb_tools.config.lib_name_path("vpi", "icarus")
    vvp = icarus.path.with_name("vvp")
    return [str(vvp), "-n", "-m", str(cocotb), str(program), *(["+waves"] if waves else [])]
