"""The resource model against `cosmotron synth`, on whole designs.

Name `calibration` or `held_out` as an argument to run only those. The model's constants come from
single units and from the parts of the first; the others had no part in them.
"""

import sys
from collections.abc import Iterator, Sequence

import cosmotron
from benchmarks import common
from benchmarks.common import Figure

DESIGNS = {
    "calibration": [
        ("gemm", "{format: int8, array: [1, 1], bus: 128}"),
        ("gemm", "{format: mxfp8, array: [1, 1], bus: 256, multipliers: 16}"),
        ("gemm", "{device: ecp5-85f, array: [1, 1], bus: 64, multipliers: 8}"),
        ("gemm", "{}"),
        ("flashattn", "{}"),
    ],
    "held_out": [
        *(("gemm", f"{{format: {f}, array: [1, 1], bus: 128}}") for f in ("fp16", "bf16", "fp32")),
        ("gemm", "{format: mxfp8-e5m2, array: [2, 2], multipliers: 8, bus: 128}"),
        (
            "flashattn",
            "{device: kv260, space: [j], array: [1], tile: {Sq: 4, Skv: 4}, multipliers: 64, "
            "block: {h: 1, i: 3, j: 1}}",
        ),
    ],
}
_UNITS = {"luts": "LUTs", "dsps": "DSPs", "block_rams": "block RAMs"}
_TOLERANCE = 0.15


def figures(groups: Sequence[str] = tuple(DESIGNS)) -> Iterator[Figure]:
    for group in groups:
        for spec, mapping in DESIGNS[group]:
            with common.built(spec, overrides=[f"mapping={mapping}"]) as design:
                area = vars(cosmotron.synthesize(design.directory, route=False).area)
            model = design.report["estimate"]["resources"]
            text = ", ".join(
                f"{area[n]:,} {unit} (model {model[n]:,})" for n, unit in _UNITS.items()
            )
            met = all(abs(model[n] - area[n]) <= _TOLERANCE * area[n] for n in _UNITS)
            work = f"{spec} {mapping} ({group.replace('_', ' ')})"
            yield Figure(work, text, f"within {_TOLERANCE:.0%}", met)


if __name__ == "__main__":
    common.report(figures(sys.argv[1:] or tuple(DESIGNS)))
