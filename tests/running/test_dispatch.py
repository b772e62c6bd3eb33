import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError

SCALE = """
name: scale
sizes: {N: 4}
params: {gain: 2.0}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {i: N}
recurrences: |
  Y[i] = X[i] * gain
mapping: {space: [i], array: [1]}
"""

FILTER = """
name: filter
sizes: {L: 16, T: 4, N: L - T + 1}
inputs: {X: [L], W: [T]}
outputs: {Y: [N]}
indices: {i: N, k: T}
recurrences: |
  y(i,0) = X[i] * W[0]
  y(i,k) = y(i,k-1) + X[i+k] * W[k]
  Y[i] = y(i,last)
mapping: {space: [k], array: [2]}
"""


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"A": np.ones((2, 3)), "b": np.ones((3, 2))}, r"'B' is missing(.|\n)*Did you mean 'b'"),
        ({"A": np.ones((2, 3)), "B": np.ones((4, 2))}, r"K is 3 on axis 1 of 'A'.*4 on axis 0"),
        ({"A": np.ones(3), "B": np.ones((3, 2))}, r"'A' has shape \(3,\), of rank 1"),
        ({"A": np.ones((0, 3)), "B": np.ones((3, 2))}, "no elements"),
        ({"A": np.ones((2, 3), complex), "B": np.ones((3, 2))}, "complex128, not real"),
        ({"A": np.ones((1, 2)), "B": [[1.0], [7e4]]}, r"'B' overflows fp16.*65504: B\[1,0\]"),
    ],
)
def test_tensors_that_do_not_fit_get_a_located_error(inputs, message):
    with pytest.raises(CosmotronError, match=message) as caught:
        cosmotron.run("gemm", inputs)
    assert caught.value.position.file.endswith("gemm.yaml")


def test_a_wider_format_takes_what_overflows_fp16():
    result = cosmotron.run("gemm", {"A": [[2]], "B": [[2**17]]}, format="bf16")
    assert result.outputs["C"].tolist() == [[2**18]]


def test_derived_sizes_follow_the_tensors(tmp_path):
    (tmp_path / "filter.yaml").write_text(FILTER)
    x, w = np.arange(9.0), np.array([1.0, -2.0, 3.0])
    result = cosmotron.run(tmp_path / "filter.yaml", {"X": x, "W": w})
    assert result.sizes == {"L": 9, "T": 3, "N": 7}
    np.testing.assert_array_equal(result.outputs["Y"], np.correlate(x, w))


def test_only_params_change_in_a_generated_design(tmp_path):
    (tmp_path / "scale.yaml").write_text(SCALE)
    folder = cosmotron.generate(tmp_path / "scale.yaml", tmp_path / "out").directory
    result = cosmotron.run(folder, {"X": [1, 2]}, on="hls", overrides=["params.gain=-0.5"])
    assert result.outputs["Y"].tolist() == [-0.5, -1]
    with pytest.raises(CosmotronError, match="already generated"):
        cosmotron.run(folder, {"X": [1]}, overrides=["mapping.array=[2]"])
    with pytest.raises(CosmotronError, match="already generated"):
        cosmotron.run(folder, {"X": [1]}, format="bf16")


def test_a_generated_design_refuses_sizes_past_its_limit(tmp_path):
    overrides = [
        "sizes.N=4",
        "mapping.limits.N=4",
        "mapping.array=[1]",
        "mapping.tile={N: 1, R: 1}",
    ]
    report = cosmotron.generate("trsm", tmp_path, overrides=overrides).report
    assert report["sizes"]["N"] == {"kind": "bounded", "value": 4, "tile": 1, "limit": 4}
    cosmotron.run(tmp_path, {"L": np.eye(4), "B": np.ones((4, 2))})
    with pytest.raises(CosmotronError, match="N is 5, but this design's limit is 4"):
        cosmotron.run(tmp_path, {"L": np.eye(5), "B": np.ones((5, 2))}, on="rtl")


def test_nan_from_an_indefinite_matrix_is_explained():
    assert cosmotron.run("cholesky", {"A": np.eye(3)}).warnings == ()
    (warning,) = cosmotron.run("cholesky", {"A": np.diag([1.0, -1.0, 1.0])}).warnings
    assert "L[1,1]" in warning
    assert "not positive definite" in warning
