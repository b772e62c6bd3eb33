"""A GEMM in the SoC of a ULX3S: its clock once routed, and its cycles on LiteDRAM."""

import tempfile
from collections.abc import Iterator

import cosmotron
from benchmarks import common
from benchmarks.common import Figure
from benchmarks.fpga import SMALL_GEMM


def figures() -> Iterator[Figure]:
    """The same files are simulated and routed."""
    with common.built("gemm", overrides=SMALL_GEMM) as design:
        for size in (64, 128):
            yield _cycles(design, size)
        with tempfile.TemporaryDirectory() as folder:
            built = cosmotron.build(design.directory, "ulx3s-85f", folder)
    used = built.area
    yield Figure(
        f"The SoC with {built.multipliers} multipliers on {built.part}, at {built.clock_mhz:g} MHz",
        f"{built.fmax_mhz:.1f} MHz ({used.luts:,} LUTs, {used.dsps} DSPs, "
        f"{used.block_rams} block RAMs)",
        "meets a clock of >= 50 MHz, with >= 32 multipliers",
        built.meets_clock and built.clock_mhz >= 50 and built.multipliers >= 32,
    )


def _cycles(design: common.Design, size: int) -> Figure:
    inputs = common.random_tensors(A=(size, size), B=(size, size))
    run, model = (cosmotron.run(design.directory, inputs, on=on) for on in ("soc", "model"))
    return Figure(
        f"GEMM {size}^3 on LiteDRAM",
        f"{run.cycles:,} cycles, {run.utilization:.1%} utilization",
        "the model's bits",
        run.outputs["C"].tobytes() == model.outputs["C"].tobytes(),
    )


if __name__ == "__main__":
    common.report(figures())
