"""Builds the SoC around a design into a bitstream for a board."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cosmotron.errors import CosmotronError, Position, SimulationError
from cosmotron.evaluate.demand import check_demand
from cosmotron.inputs.output_files import check_outputs, replacing
from cosmotron.ir.system import System
from cosmotron.plan.devices import Device, device_of, for_family
from cosmotron.progress import announce
from cosmotron.project.design import Generated, build_design
from cosmotron.project.directory import REPORT, check_directory, default_directory, write_design
from cosmotron.results import BuildResult
from cosmotron.soc.boards import BoardFile, device_on, read_board
from cosmotron.soc.description import PINS_FILE, Board
from cosmotron.soc.firmware import build_firmware
from cosmotron.soc.gateware import generate_gateware
from cosmotron.soc.requirements import find_soc_tools
from cosmotron.synthesis.area import census
from cosmotron.synthesis.fitting import check_room
from cosmotron.synthesis.nextpnr import CONFIGURATION, LOG, TIMING, place_and_route, read_timing
from cosmotron.synthesis.yosys import map_soc, read_cells
from cosmotron.tools.process import execute
from cosmotron.tools.programs import YOSYS, Tool, find, find_nextpnr


@dataclass(frozen=True)
class BuildRequest:
    system: System
    generated: tuple[Generated, Path] | None
    """The design and its folder, if the user named one."""
    board: str | Path
    directory: Path | None
    clock: float | None
    seed: int
    force: bool
    inputs: Sequence[Path]
    """The files that no output may replace."""


def build_bitstream(request: BuildRequest) -> BuildResult:
    """Makes every check before the long steps, and writes nothing unless the clock is met."""
    system, described = request.system, _clocked_board(request)
    find_soc_tools(for_board=True)
    device = device_on(described)
    yosys, nextpnr = find(YOSYS), find_nextpnr()
    ecppack = _find_ecppack(nextpnr)
    if request.generated:
        design, folder = request.generated
        bitstream = (request.directory or folder) / f"{design.report['top']}.bit"
        check_outputs([bitstream], request.inputs)
        warnings = check_room(system, device)
    else:
        directory = request.directory or Path(f"{default_directory(system)}-{described.path.stem}")
        bitstream, folder = (directory / f"{system.name}.{end}" for end in ("bit", "design"))
        check_outputs([bitstream, folder / REPORT], request.inputs)
        check_demand(system)
        warnings = check_room(system, device)
        design = build_design(for_family(system, "ecp5"))
        check_directory(design, folder, request.force, request.inputs)
    for warning in warnings:
        announce(warning)

    result, routed = _route(design, described.board, device, yosys, nextpnr, request.seed)
    result = replace(result, warnings=warnings)
    if not result.meets_clock:
        return result
    with replacing(bitstream) as scratch:
        _pack(ecppack, routed / CONFIGURATION, scratch)
        if not request.generated:
            write_design(design, folder, request.force, request.inputs)
    return replace(result, bitstream=bitstream, design=folder)


def _clocked_board(request: BuildRequest) -> BoardFile:
    """The clock is --clock, or the mapping's unless that is for a Xilinx device, or the board's."""
    described, mapping = read_board(request.board), request.system.mapping
    if request.clock is not None:
        return described.clocked(request.clock, Position("--clock"))
    for_another = mapping.device and device_of(request.system).family != "ecp5"
    return described.clocked(None if for_another else mapping.clock, mapping.origins.get("clock"))


def _route(
    design: Generated, board: Board, device: Device, yosys: Tool, nextpnr: Tool, seed: int
) -> tuple[BuildResult, Path]:
    """The figures of the whole SoC, and nextpnr's folder."""
    gateware = generate_gateware(design, board, "ecp5")
    layout = gateware.layout
    device = device.model_copy(update={"clock": layout.clock_hz / 1e6})
    files = gateware.verilog | design.under("rtl/")
    files[layout.rom_file] = build_firmware(design, gateware).encode()
    mapped = map_soc(yosys, files, layout.module, device)
    _, (whole, *_) = census(read_cells(mapped), layout.module, {})
    routed = place_and_route(nextpnr, mapped, layout.module, device, seed, files[PINS_FILE])
    rate, path = read_timing(routed, mapped, layout.module)
    assert rate is not None
    result = BuildResult(
        bitstream=None,
        design=None,
        part=device.part,
        clock_mhz=round(device.clock, 2),
        fmax_mhz=rate,
        critical_path=tuple(path),
        area=whole.area,
        multipliers=design.report["multipliers"],
        tools={"yosys": yosys.version, "nextpnr": nextpnr.version},
        logs=(mapped / "yosys.log", routed / LOG, routed / TIMING),
    )
    return result, routed


def _find_ecppack(nextpnr: Tool) -> Tool:
    """The one that came with nextpnr, since both must have the same database of the chip."""
    path = nextpnr.path.with_name(nextpnr.path.name.replace("nextpnr-ecp5", "ecppack"))
    if not (found := shutil.which(path) or shutil.which(path.name)):
        raise CosmotronError(
            f"{path.name} is not installed.",
            remedy=f"Run `sudo apt-get install fpga-trellis`, or take {nextpnr.path} off the PATH.",
        )
    return Tool(Path(found), nextpnr.version)


def _pack(ecppack: Tool, configuration: Path, bitstream: Path) -> None:
    announce("Packing the bitstream")
    # In a folder of its own, since the WebAssembly build does not see every path.
    with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
        folder = Path(scratch)
        shutil.copyfile(configuration, folder / CONFIGURATION)
        command = [str(ecppack.path), "--compress", CONFIGURATION, "--bit", "packed.bit"]
        finished = execute(command, folder, ecppack.environment())
        if finished.code:
            raise SimulationError(f"ecppack failed:\n  {finished.tail(5)}")
        shutil.copyfile(folder / "packed.bit", bitstream)
