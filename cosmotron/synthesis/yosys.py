"""Maps Verilog to a family's primitives with Yosys."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cosmotron.errors import CosmotronError
from cosmotron.plan.devices import Device
from cosmotron.progress import announce
from cosmotron.project.design import write_files
from cosmotron.synthesis.area import Cells
from cosmotron.tools.cache import cached, digest
from cosmotron.tools.process import execute
from cosmotron.tools.programs import Tool

NETLIST = "netlist.json"
COUNT_CELLS = "tee -q -o cells.json stat -json"


def map_cells(
    yosys: Tool, files: Mapping[str, bytes], top: str, device: Device, flatten: bool
) -> Path:
    """The cached folder with Yosys's log, its counts and, for ECP5, the netlist."""
    return run_yosys(yosys, files, _commands(top, device, flatten), {})


def map_soc(yosys: Tool, files: Mapping[str, bytes], top: str, device: Device) -> Path:
    """The same for an ECP5's whole logic, which places primitives and reads `.init` files."""
    verilog = {name: text for name, text in files.items() if name.endswith((".v", ".sv"))}
    contents = {name: text for name, text in files.items() if name.endswith(".init")}
    read_primitives = f"synth_ecp5 -top {top} -run :coarse"
    return run_yosys(yosys, verilog, [read_primitives, *_commands(top, device, False)], contents)


def run_yosys(
    yosys: Tool, files: Mapping[str, bytes], commands: Sequence[str], others: Mapping[str, bytes]
) -> Path:
    """Reads the Verilog `files` and runs the commands, in a cached folder that has `others` too."""
    # Numbered, so that no file's name has to be quoted for Yosys.
    sources = {
        f"rtl/{number}_{re.sub(r'[^A-Za-z0-9_.]', '_', Path(name).name)}": files[name]
        for number, name in enumerate(sorted(files))
    }
    reads = [f"read_verilog {'-sv ' * name.endswith('.sv')}{name}" for name in sources]
    script = "\n".join([*reads, *commands])
    inputs = sources | dict(others)

    def fill(entry: Path) -> None:
        write_files(inputs | {"synth.ys": script.encode()}, entry)
        announce(f"Synthesizing {len(sources)} files with Yosys")
        command = [str(yosys.path), "-l", "yosys.log", "synth.ys"]
        finished = execute(command, entry, yosys.environment(), _show_pass)
        if finished.code:
            raise CosmotronError(
                f"Yosys failed:\n  {finished.tail(3)}",
                remedy="Mend any edits to the Verilog, and check the free memory.",
            )

    return cached("synthesis", digest(inputs, script, str(yosys)), fill)


def elaboration(top: str, flatten: bool) -> list[str]:
    # Unless flattened, each module is mapped once, however many copies it has. `-hier` first
    # takes constant inputs and unread outputs across the boundaries, as flattening would.
    across = "flatten" if flatten else "opt -hier -nodffe -nosdff"
    return [f"hierarchy -check -top {top}", "proc", across]


def _commands(top: str, device: Device, flatten: bool) -> list[str]:
    prepare = elaboration(top, flatten)
    if device.family == "ecp5":
        # The last step would name every cell and wire after a neighbour.
        mapping = f"synth_ecp5 -top {top} -noflatten -run :check"
        return [*prepare, mapping, "blackbox =A:whitebox", COUNT_CELLS, f"write_json {NETLIST}"]
    options = "-family xcup -noiopad -noclkbuf" + " -uram" * bool(device.ultra_rams)
    return [*prepare, f"synth_xilinx -top {top} {options}", COUNT_CELLS]


def _show_pass(line: str) -> None:
    if step := re.match(r"\d+\.(\d+)\. Executing (\S+)", line):
        announce(f"Yosys: step {step[1]}, {step[2].lower()}")


def read_cells(entry: Path, counts: str = "cells.json") -> Cells:
    modules = json.loads((entry / counts).read_text())["modules"]
    return {name.lstrip("\\"): module["num_cells_by_type"] for name, module in modules.items()}
