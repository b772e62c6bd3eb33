"""Whole designs in which two integer products share a DSP."""

import re

import numpy as np
import pytest

import cosmotron
from tests.running.test_formats import system_of

ZERO_POINTS = """
name: zero_points
sizes: {M: 5, N: 7, K: 19}
params: {za: 255, zb: 255}
inputs: {A: [M, K], B: [K, N]}
outputs: {C: [M, N], D: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  C[i,j] = sum(k, (A[i,k] - za) @ (B[k,j] - zb))
  D[i,j] = sum(k, A[i,k] @ B[k,j])
mapping: {format: int8, space: [i], array: [1], tile: {M: 2, N: 4, K: 8}, multipliers: 8, bus: 64}
"""


@pytest.mark.parametrize("device", ["kv260", pytest.param("ecp5-85f", marks=pytest.mark.long)])
def test_ragged_products_are_exact(device):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (5, 19)), rng.integers(-128, 128, (19, 7))
    a[0], a[1], b[:, :3], b[:, 3] = -128, 127, -128, 127
    run = cosmotron.run(system_of(ZERO_POINTS, device=device), {"A": a, "B": b}, on="rtl")
    np.testing.assert_array_equal(run.outputs["C"], (a - 255) @ (b - 255))
    np.testing.assert_array_equal(run.outputs["D"], a @ b)


def test_the_device_decides_and_multipliers_count_products(tmp_path):
    (tmp_path / "narrow.yaml").write_text(
        "{part: p, luts: 9, dsps: 99, ram_bytes: 9, dsp_bits: 18 x 18}"
    )
    small = "mapping={array: [1, 1], tile: {M: 2, N: 2, K: 8}, multipliers: 8, bus: 32}"

    def built(device):
        overrides = [small, f"mapping.device={device}"]
        design = cosmotron.generate("gemm", tmp_path / "d", format="int8", overrides=overrides)
        (dot,) = (design.directory / "rtl").glob("*_dot[0-9_]*_int8.v")
        products = len(re.findall(r"<= [^;]* \* ", dot.read_text()))
        return design.report, "pair" in dot.name, products

    wide, narrow = built("kv260"), built(tmp_path / "narrow.yaml")
    assert (wide[1:], narrow[1:]) == ((True, 4), (False, 4))
    wide, narrow = wide[0], narrow[0]
    assert wide["multipliers"] == narrow["multipliers"] == 8
    assert wide["other_multipliers"] == narrow["other_multipliers"]
    assert wide["estimate"]["cycles"] == narrow["estimate"]["cycles"]
    assert narrow["estimate"]["resources"]["dsps"] - wide["estimate"]["resources"]["dsps"] == 4
