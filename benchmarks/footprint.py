"""The resource model against `cosmotron synth --target xilinx`, on whole designs.

Name `calibration` or `held_out` as an argument to run only those. The model's constants come from
the parts of the first; the others were not looked at. Takes about a quarter of an hour.
"""

import sys
from collections.abc import Iterator, Sequence

import cosmotron
from benchmarks import common
from benchmarks.cases import BUILDS
from benchmarks.common import Figure

_HELD_OUT = ("GEMM, weight-stationary", "GEMM, scalar PEs, 64-bit bus", "Convolution", "Cholesky")

DESIGNS = {
    "calibration": [
        ("GEMM", "gemm", []),
        ("Attention", "flashattn", []),
        ("MXFP8 GEMM, 2 PEs", "gemm", ["mapping.format=mxfp8", "mapping.array=[1,2]"]),
        ("TRSM, 2 PEs", "trsm", ["mapping.array=[2]"]),
    ],
    "held_out": [(b.name, b.spec, b.overrides) for b in BUILDS if b.name in _HELD_OUT],
}


def figures(groups: Sequence[str] = tuple(DESIGNS)) -> Iterator[Figure]:
    for group in groups:
        for name, spec, overrides in DESIGNS[group]:
            with common.built(spec, overrides=overrides) as design:
                result = cosmotron.synthesize(design.directory, target="xilinx")
            model = design.report["estimate"]["resources"]
            found = (
                ("LUTs", result.area.luts, model["luts"]),
                ("DSPs", result.area.dsps, model["dsps"]),
                ("bytes", design.report["storage_bytes"], model["storage_bytes"]),
            )
            text = ", ".join(f"{n:,} {unit} (model {ours / n - 1:+.1%})" for unit, n, ours in found)
            work = f"{name} ({group.replace('_', ' ')})"
            yield Figure(work, f"{text}; Yosys {result.tools['yosys']}")


if __name__ == "__main__":
    common.report(figures(sys.argv[1:] or tuple(DESIGNS)))
