import pytest

import cosmotron

COPY = """
name: a
sizes: {N: 4}
inputs: {X: [N]}
outputs: {Y: [N]}
indices: {i: N}
recurrences: Y[i] = X[i] + 1
mapping: {space: [i], array: [1], bus: 32}
"""

AWKWARD = """
name: va
sizes: {t: 3, int: 40, D: 2, half: "int // 2"}
params: {float: 0.1}
inputs: {A: [t, int], a: [int, D], bias: [half]}
outputs: {status: [t, D]}
indices: {i: t, k: int}
recurrences: |
  c(i,0) = A[i,0] @ a[0,:] * float
  c(i,k) = c(i,k-1) + A[i,k] @ a[k,:] + bias[0]
  status[i,:] = c(i,last)
mapping: {space: [i], array: [1], tile: {int: 2}, format: mxfp8, formats: {bias: fp32}, bus: 32}
"""


@pytest.fixture
def generate(tmp_path):
    (tmp_path / "a.yaml").write_text(COPY)
    return lambda folder, *overrides: (
        cosmotron.generate(tmp_path / "a.yaml", tmp_path / folder, overrides=overrides).directory
    )


@pytest.fixture(scope="session")
def awkward_design(tmp_path_factory):
    """Scales, a parameter, a fixed and a derived size, and names that C has a use for."""
    folder = tmp_path_factory.mktemp("awkward [$x] folder")
    (folder / "spec.yaml").write_text(AWKWARD)
    return cosmotron.generate(folder / "spec.yaml", folder / "design").directory
