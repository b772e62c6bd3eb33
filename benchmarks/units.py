"""Single units, as the bundled designs instantiate them: area on Xilinx, clock rate on ECP5."""

import sys
from collections.abc import Iterator
from typing import Any

import cosmotron
from benchmarks import common
from benchmarks.common import Figure, at_most
from cosmotron.ir.network import Process
from cosmotron.ops import cost
from cosmotron.ops.operation import Compute, Matmul
from cosmotron.results import SynthesisResult
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.units.build import unit
from cosmotron.rtl.verilog.library import Library
from cosmotron.schedule import build_network
from cosmotron.synthesis import synthesize_verilog

TARGETS = {"fp16": (200, 1), "mxfp8": (140, 0)}
"""LUTs and DSPs a multiplier."""

DESIGNS = (
    ("gemm", "output-stationary"),
    ("gemm", "weight-stationary"),
    ("flashattn", "output-stationary"),
)

TIMED = {
    "gemm": ("c_matmul", "c_add"),
    "flashattn": ("s_mul", "p_exp2", "o_ldexp", "O_div", "m_rowmax", "l_rowsum", "p_convert"),
}


def _operators(spec: str, format: str = "fp16", style: str | None = None) -> dict[str, Process]:
    network = build_network(
        cosmotron.load(spec, style=style, overrides=[f"mapping.format={format}"])
    )
    return {p.name: p for p in network.processes if isinstance(p.operation, Compute)}


def synthesize(family: str, factory: Any, *arguments: Any) -> SynthesisResult:
    library = Library("unit")
    with library.collecting():
        top = library.module(factory, arguments, {})
    names = library.names()
    return synthesize_verilog(library.files(names), names[top.key], family)


def _unit(family: str, process: Process) -> SynthesisResult:
    return synthesize(family, unit, process.operation, process.inputs, process.output)


def _matrix_unit(work: str, process: Process, format: str, adder_luts: int) -> Iterator[Figure]:
    found, (most_luts, dsps) = _unit("xilinx", process), TARGETS[format]
    area, count = found.area, cost.multipliers(process.operation, process.output)
    work = f"{work}, {count} multipliers"
    yield at_most(f"{work}: whole unit, LUTs each", area.luts / count, most_luts, ".1f")
    dots = next(part for part in found.parts if "dot" in part.path)
    arithmetic = (dots.area.luts + dots.copies * adder_luts) / count
    yield at_most(f"{work}: dots and FP32 adders, LUTs each", arithmetic, most_luts, ".1f")
    others = f"{area.dsps / count:g} DSPs and {area.flip_flops / count:.0f} flip-flops each"
    others += f"; {area.block_rams} block RAMs"
    yield Figure(f"{work}: the rest", others, f"{dsps} DSPs", area.dsps == dsps * count)


def areas() -> Iterator[Figure]:
    adder = synthesize("xilinx", Lane, "add")
    yield Figure("Yosys", adder.tools["yosys"])
    for format in TARGETS:
        for spec, style in DESIGNS:
            for name, process in _operators(spec, format, style).items():
                if isinstance(process.operation, Matmul):
                    yield from _matrix_unit(
                        f"{format} {spec}, {style}, {name}", process, format, adder.luts
                    )


def clocks() -> Iterator[Figure]:
    for spec, names in TIMED.items():
        operators = _operators(spec)
        for name in names:
            found = _unit("ecp5", operators[name])
            measured = f"{found.fmax_mhz:.0f} MHz, {found.luts:,} LUTs, {found.area.dsps} DSPs"
            yield Figure(
                f"{spec} {name} on ECP5", f"{measured}; to {found.critical_path[-1].signal}"
            )
    yield Figure("nextpnr", found.tools["nextpnr"])


def figures() -> Iterator[Figure]:
    yield from areas()
    yield from clocks()


if __name__ == "__main__":
    common.report({"areas": areas, "clocks": clocks}[sys.argv[1]]() if sys.argv[1:] else figures())
