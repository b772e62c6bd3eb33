"""Compiles a design's Verilog once, into the C++ harness and the cocotb simulator."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import cocotb_tools.config

from cosmotron.progress import announce
from cosmotron.project.design import Generated, write_files
from cosmotron.tools.cache import cached, digest, find_entry
from cosmotron.tools.process import build_step, usable_cores
from cosmotron.tools.programs import Tool, compiler_settings, find_verilator

_OPTIONS = (
    *("--cc", "--vpi", "--prefix", "Vtop", "-Mdir", "obj", "--timescale", "1ns/1ns"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-timing"),
    *("--x-assign", "fast", "--x-initial", "unique"),
    "-fno-dfg",  # It specializes each instance, so that instances no longer share their code.
    *("--output-split", "50000", "--output-split-cfuncs", "500", "--output-groups", "0"),
)
_UNIT_BYTES = 1 << 21


def build_simulators(design: Generated, waves: bool = False) -> Path:
    """Gives the cached folder of the programs `harness` and `bench`, compiling them if need be."""
    top = design.report["top"]
    files = design.under("rtl/", "sim/", f"host/{top}_driver.")
    sources = {name: text for name, text in files.items() if not name.endswith((".py", ".pyc"))}
    return build_programs(sources, top, ["harness", "bench"], top, waves=waves)


def build_programs(
    sources: Mapping[str, bytes],
    kernel: str,
    programs: Sequence[str],
    top: str,
    around_kernel: Sequence[str] = (),
    waves: bool = False,
) -> Path:
    """Gives the cached folder of some targets of sim/simulators.mk.

    The module `kernel` is under rtl/. `around_kernel` names the other Verilog that `top` needs.
    """
    verilator = find_verilator()
    options = [*_OPTIONS, *(["--trace"] if waves else [])]
    recipe = digest(Path(__file__).read_bytes(), sources["sim/simulators.mk"])
    toolchain = digest(str(verilator), compiler_settings(), recipe, *options)
    cocotb = f"{cocotb_tools.config.libs_dir} {version('cocotb')}"

    def fill(entry: Path) -> None:
        # Not in the cache itself: make refuses folders with spaces, which home folders may have.
        with tempfile.TemporaryDirectory(prefix="cosmotron-") as scratch:
            folder = Path(scratch)
            write_files(sources, folder)
            announce("Translating the Verilog with Verilator")
            verilog = [n for n in sources if n.startswith("rtl/") and n.endswith((".v", ".sv"))]
            texts = (sources[name].decode(errors="replace") for name in verilog)
            (folder / "inputs.vlt").write_text(_keep_inputs(texts, kernel))
            verilog += around_kernel
            settings = ["sim/expose.vlt", "inputs.vlt"]
            command = [str(verilator.path), *options, "--top-module", top, *settings, *verilog]
            build_step("Verilator", command, folder, verilator.environment())
            announce("Compiling the simulator (once for each design)")
            _compile(verilator, folder / "obj", toolchain, programs)
            for program in programs:
                shutil.move(folder / "obj" / program, entry / program)

    return cached("simulators", digest(sources, top, toolchain, cocotb), fill)


def _keep_inputs(verilog: Iterable[str], top: str) -> str:
    """Settings that stop Verilator from pulling the logic that drives a port into the instance.

    Instances then share their code, as with -fno-gate, while the wires inside are still optimized
    away and every instance is seen to have the same clock.
    """
    lines = ["`verilator_config"]
    for text in verilog:
        for module, body in re.findall(r"^module (\w+)(.*?)^endmodule", text, re.M | re.S):
            ports = re.findall(r"^ *input (?:wire )?(?:\[\S+\] )?(\w+)", body, re.M)
            kept = [port for port in ports if port != "clk" and module != top]
            lines += [f'public_flat_rd -module "{module}" -var "{port}"' for port in kept]
    return "\n".join(lines) + "\n"


def _compile(verilator: Tool, objects: Path, toolchain: str, programs: Sequence[str]) -> None:
    _group_sources(objects)
    # Verilator's run-time library is the same for every design, and make skips fresh copies.
    if runtime := find_entry("runtime", toolchain):
        for library in runtime.glob("*.o"):
            shutil.copyfile(library, objects / library.name)
        for header in runtime.glob("*.gch"):
            (objects / header.name).symlink_to(header.resolve())
    main = cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp"
    shutil.copyfile(main, objects / "cocotb_main.cpp")
    environment = verilator.environment() | {"COCOTB_LIBS": str(cocotb_tools.config.libs_dir)}
    command = ["make", f"-j{usable_cores()}", "-f", "../sim/simulators.mk", *programs]
    build_step("Compiling the simulator", command, objects, environment)

    def keep_runtime(entry: Path) -> None:
        for common in [*objects.glob("verilated*.o"), *objects.glob("*.gch")]:
            shutil.copyfile(common, entry / common.name)

    if not runtime:
        cached("runtime", toolchain, keep_runtime)


def _group_sources(objects: Path) -> None:
    """Joins Verilator's hundreds of files into a few, since each spends a second on headers."""
    sources = sorted(objects.glob("Vtop*.cpp"), key=lambda path: (-path.stat().st_size, path))
    for speed in ("fast", "slow"):
        chosen = [path for path in sources if ("__Slow" in path.name) == (speed == "slow")]
        count = -(-sum(path.stat().st_size for path in chosen) // _UNIT_BYTES)
        for number in range(count):
            includes = "".join(f'#include "{path.name}"\n' for path in chosen[number::count])
            (objects / f"{speed}_{number}.cpp").write_text(includes)
