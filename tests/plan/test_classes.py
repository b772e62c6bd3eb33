import numpy as np
import pytest

import cosmotron
from cosmotron.hls.wiring import copy_classes
from cosmotron.plan.classes import Floorplan
from cosmotron.schedule import build_network


def scalar_gemm(side, style):
    overrides = [f"mapping.array=[{side},{side}]", "mapping.tile={M: 1, N: 1, K: 1}"]
    return build_network(cosmotron.load("gemm", style=style, overrides=overrides))


def census(network):
    plan = Floorplan(network)
    row_classes = set(plan.rows.values())
    cells = {
        *plan.cells.values(),
        *(cell_class for row_class in row_classes for _, cell_class in row_class.cells),
    }
    classes = len(row_classes), len(cells), len(copy_classes(network))
    widest = max(len(cell_class.ends) for cell_class in cells)
    return classes, (len(plan.rows) + len(plan.cells), len(plan.cables), widest)


@pytest.mark.parametrize("style", ["output-stationary", "weight-stationary"])
def test_modules_stay_as_many_and_grow_only_with_the_side(style):
    (few, small), (many, large) = (census(scalar_gemm(side, style)) for side in (8, 16))
    assert few == many
    assert all(b < 2.2 * a for a, b in zip(small, large, strict=True))


HUBS = """
name: hubs
sizes: {N: 5}
inputs: {A: [N, N]}
outputs: {S: [N, N]}
indices: {i: N, j: N}
recurrences: |
  a(i,j) = abs(A[i,j])
  S[i,j] = max(a(i,j), a(j,i)) if i < j
  S[i,j] = min(a(i,j), a(j,last))
mapping: {format: fp32, space: [i, j], array: [3, 3], bus: 32}
"""


@pytest.mark.long
def test_a_shared_process_reaches_any_pe_through_its_row(tmp_path):
    (tmp_path / "spec.yaml").write_text(HUBS)
    design = cosmotron.generate(tmp_path / "spec.yaml", tmp_path / "design").directory
    assert any(design.glob("rtl/*_row*.v"))
    a = np.random.default_rng(0).random((5, 5), np.float32)
    above = np.triu(np.ones((5, 5), bool), 1)
    expected = np.where(above, np.maximum(a, a.T), np.minimum(a, a[:, -1]))
    assert np.array_equal(cosmotron.run(design, {"A": -a}, on="rtl").outputs["S"], expected)
