"""Area and the longest path of a GEMM in the 180 nm cells of Debian's qflow-tech-osu018."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from benchmarks.fpga import SMALL_GEMM

LIBERTY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")


def figures() -> Iterator[Figure]:
    if not LIBERTY.exists():
        print("Skipping the standard cells: install qflow-tech-osu018.", file=sys.stderr)
        return
    result = cosmotron.synthesize("gemm", target="asic", liberty=LIBERTY, overrides=SMALL_GEMM)
    used, work = result.area, f"GEMM with {result.multipliers} multipliers in {result.part}"
    yield Figure(
        f"{work}: area",
        f"{used.cell_area / 1e6:.2f} mm^2 with {used.flip_flops:,} flip-flops, "
        f"and {used.ram_bits:,} bits in macros",
    )
    if result.longest_path_ns:
        ends = " to ".join(step.signal for step in result.critical_path)
        yield Figure(f"{work}: longest path", f"{result.longest_path_ns:.2f} ns, from {ends}")


if __name__ == "__main__":
    common.report(figures())
