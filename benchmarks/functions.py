"""The approximated functions: their largest errors, and the area and clock rate of one lane."""

import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import special

from benchmarks import common
from benchmarks.common import Figure
from benchmarks.units import synthesize
from cosmotron.formats.arithmetic import Floats
from cosmotron.formats.format import FP32
from cosmotron.ops.number_systems import BIT_ACCURATE
from cosmotron.rtl.arith.lane import Lane

_CHUNK = 1 << 16
_SPARSE_STRIDE = 127
_HARDWARE = BIT_ACCURATE.elementwise


def _numbers(dense_fields: Iterable[int]) -> Iterator[Floats]:
    """Every positive FP32 number with one of these exponent fields, and a sample of the others."""
    dense, unit = set(dense_fields), 1 << FP32.fraction_bits
    for field in range(255):
        stride = 1 if field in dense else _SPARSE_STRIDE
        bits = np.arange(field * unit, (field + 1) * unit, stride, dtype=np.uint32)
        yield from np.array_split(bits[bits > 0].view(np.float32), len(bits) // _CHUNK)


def _errors(name: str, exact: Callable[..., np.ndarray], dense: Iterable[int]) -> Figure:
    relative = absolute = 0.0
    for x in _numbers(dense):
        expected = exact(x.astype(np.float64))
        error = np.abs(_HARDWARE[name](x) - expected)
        relative = max(relative, (error / np.maximum(np.abs(expected), 2.0**-126)).max())
        absolute = max(absolute, error.max())
    return Figure(f"{name}: largest error", f"{relative:.3g} relative, {absolute:.3g} absolute")


def errors() -> Iterator[Figure]:
    yield _errors("log", np.log, range(125, 129))
    yield _errors("log2", np.log2, range(125, 129))
    yield _errors("erf", special.erf, [0, *range(115, 129)])


def lanes() -> Iterator[Figure]:
    for name in ("round", "log", "log2", "erf"):
        for family in ("xilinx", "ecp5"):
            found = synthesize(family, Lane, name)
            area = found.area
            measured = f"{area.luts} LUTs, {area.flip_flops} flip-flops, {area.dsps} DSPs"
            measured += f", {area.block_rams} block RAMs"
            if found.fmax_mhz:
                measured += f", {found.fmax_mhz:.0f} MHz; to {found.critical_path[-1].signal}"
            yield Figure(f"{name} on {family}", measured)


def figures() -> Iterator[Figure]:
    yield from errors()
    yield from lanes()


if __name__ == "__main__":
    common.report({"errors": errors, "lanes": lanes}[sys.argv[1]]() if sys.argv[1:] else figures())
