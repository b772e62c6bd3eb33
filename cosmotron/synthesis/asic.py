"""Maps Verilog to the standard cells of a Liberty file, for their area and the longest path."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cosmotron.errors import CosmotronError, Position
from cosmotron.results import Area, SynthesisResult
from cosmotron.rtl.verilog.rams import FEWEST_MACRO_WORDS
from cosmotron.synthesis import opensta
from cosmotron.synthesis.area import census, kinds_in
from cosmotron.synthesis.yosys import COUNT_CELLS, elaboration, read_cells, run_yosys
from cosmotron.tools.programs import YOSYS, find

ABC_SCRIPT = "strash; dch; map -G 250; topo; buffer -p -N 10; upsize; dnsize"
"""It maps for speed, and buffers. Another script can change the delay severalfold."""

_MACROS = f"t:$mem_v2 r:RD_CLK_ENABLE=1'1 %i r:WR_PORTS>0 %i r:SIZE>={FEWEST_MACRO_WORDS} %i"
"""Selects the RAMs that are left to macros: those with one clocked read port, unless shallow."""

_RAM_BIT, _FLIP_FLOP = "a bit of RAM", "a flip-flop"
"""These are added up through the hierarchy along with the cells."""


def read_liberty(path: Path) -> bytes:
    if not path.is_file():
        raise CosmotronError("There is no such file.", Position(str(path)), "Check the path.")
    return path.read_bytes()


def synthesize_cells(
    files: Mapping[str, bytes],
    top: str,
    liberty: Path,
    clock_mhz: float,
    *,
    timed: bool = True,
    flatten: bool = False,
) -> SynthesisResult:
    """The area of any Verilog and, if it is `timed` and OpenSTA is installed, its longest path."""
    yosys, inputs = find(YOSYS), {opensta.LIBERTY: read_liberty(liberty)}
    areas, driver = _describe_library(inputs, liberty)
    # ABC buffers the outputs of registers and of other modules only if it is told what drives them.
    inputs |= {"map.abc": ABC_SCRIPT.encode(), "drive.abc": f"set_driving_cell {driver}\n".encode()}
    mapped = run_yosys(yosys, files, _commands(top, flatten), inputs)

    def area_of(cells: Mapping[str, int]) -> Area:
        return Area(
            cell_area=round(sum(areas.get(cell, 0) * count for cell, count in cells.items()), 3),
            flip_flops=cells.get(_FLIP_FLOP, 0),
            ram_bits=cells.get(_RAM_BIT, 0),
        )

    cells, parts = census(_counts(mapped), top, kinds_in(files), area_of)
    result = SynthesisResult(
        target="asic",
        part=liberty.name,
        capacity={},
        parts=tuple(parts),
        primitives={cell: count for cell, count in cells.items() if cell in areas},
        clock_mhz=clock_mhz,
        tools={"yosys": yosys.version},
        logs=(mapped / "yosys.log",),
        abc_script=ABC_SCRIPT,
    )
    if not timed:
        return result
    if (sta := opensta.find_opensta()) is None:
        return replace(result, warnings=(opensta.MISSING,))
    log = opensta.time_paths(sta, mapped, top)
    path = opensta.read_longest_path(log)
    return replace(
        result,
        fmax_mhz=round(1000 / path[-1].ns, 2) if path and path[-1].ns else None,
        critical_path=path,
        tools={**result.tools, "opensta": sta.version},
        logs=(*result.logs, log),
    )


def _describe_library(inputs: Mapping[str, bytes], liberty: Path) -> tuple[dict[str, float], str]:
    """The area of each cell, and the smallest inverter or buffer."""
    position, remedy = Position(str(liberty)), "Give the .lib file of a library of standard cells."
    commands = [f"read_liberty -lib -ignore_miss_func {opensta.LIBERTY}", "write_json library.json"]
    try:
        read = run_yosys(find(YOSYS), {}, commands, inputs)
    except CosmotronError as error:
        raise CosmotronError(error.cause, position, remedy) from None
    cells = json.loads((read / "library.json").read_text())["modules"]
    areas = {name: float(cell["attributes"].get("area", 0)) for name, cell in cells.items()}
    drivers = [
        name
        for name, cell in cells.items()
        if sorted(port["direction"] for port in cell["ports"].values()) == ["input", "output"]
    ]
    if not drivers:
        raise CosmotronError("This file describes no inverter or buffer.", position, remedy)
    return areas, min(drivers, key=areas.__getitem__)


def _commands(top: str, flatten: bool) -> list[str]:
    library = f"-liberty {opensta.LIBERTY}"
    no_power_up_values = "setattr -unset init"
    return [
        *elaboration(top, flatten),
        no_power_up_values,
        f"synth -top {top} -run :fine",
        f"json -o macros.json {_MACROS}",
        f"memory_map {_MACROS} %n",
        no_power_up_values,
        *("opt -full", "techmap", "opt -fast"),
        "tee -q -o gates.json stat -json",
        "rename -wire t:$_*DFF*",
        f"dfflibmap {library}",
        f"abc {library} -script map.abc -constr drive.abc",
        "opt_clean -purge",
        COUNT_CELLS,
        "rename -enumerate c:*",  # So that each cell on a path has its module's name.
        # For timing, the pins of a macro become ports of the design.
        *("flatten -noscopeinfo", "expose -evert t:$mem_v2", "splitnets", "opt_clean -purge"),
        f"write_verilog -noattr -noexpr -simple-lhs {opensta.NETLIST}",
    ]


def _counts(mapped: Path) -> dict[str, dict[str, int]]:
    """Each module's cells, with its flip-flops and the bits of its macros."""
    counts = {module: dict(cells) for module, cells in read_cells(mapped).items()}
    for module, gates in read_cells(mapped, "gates.json").items():
        flip_flops = (n for gate, n in gates.items() if gate.startswith("$_") and "DFF" in gate)
        counts[module][_FLIP_FLOP] = sum(flip_flops)
    for module, macros in json.loads((mapped / "macros.json").read_text())["modules"].items():
        shapes = (macro["parameters"] for macro in macros["cells"].values())
        counts[module][_RAM_BIT] = sum(int(s["SIZE"], 2) * int(s["WIDTH"], 2) for s in shapes)
    return counts
