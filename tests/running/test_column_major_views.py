"""Column-major tensors in a spec that has views."""

import numpy as np
import pytest

import cosmotron
from cosmotron.project.report import network_report
from cosmotron.schedule import build_network
from tests.lang.specs import build, refusal

SHAPES = {"X": ["T", "N"], "B": ["M", "N"], "C": ["M", "N"], "Y": ["T", "N"]}
VIEWS = "A[m < M, n < N] = X[m + 1, n]\nD[m < M, n < N] = Y[m + 2, n]"


def turned(names, views=VIEWS):
    return build(
        "C[i,j] = A[i,j] + B[i,j]",
        "D[i,j] = A[i,j] - B[i,j]",
        sizes={"T": 9, "M": 3, "N": 5},
        inputs={name: SHAPES[name] for name in "XB"},
        outputs={name: SHAPES[name] for name in "CY"},
        views=views,
        mapping={
            "array": 1,
            "tile": {"M": 2, "N": 2},
            "bus": 32,
            "layout": dict.fromkeys(names, "column-major"),
        },
    )


@pytest.mark.parametrize(
    ("names", "target"), [*((name, "model") for name in SHAPES), ("XBCY", "rtl")]
)
def test_any_tensor_may_be_column_major(names, target):
    x, b = np.arange(45.0).reshape(9, 5), np.arange(15.0).reshape(3, 5) ** 2
    outputs = cosmotron.run(turned(names), {"X": x, "B": b}, on=target).outputs
    np.testing.assert_array_equal(outputs["C"], x[1:4] + b)
    np.testing.assert_array_equal(outputs["Y"], np.pad(x[1:4] - b, [(2, 4), (0, 0)]))


def test_the_report_has_the_shapes_as_they_lie_in_memory():
    tensors = network_report(build_network(turned("BY")))["tensors"]
    shapes = {name: tensor["shape"] for name, tensor in tensors.items()}
    assert shapes == SHAPES | {"B": ["N", "M"], "Y": ["N", "T"]}
    assert [name for name, tensor in tensors.items() if tensor.get("transposed")] == ["B", "Y"]


def test_a_view_that_skips_rows_of_a_column_major_tensor_is_refused():
    assert "X is column-major" in refusal(turned, "X", VIEWS.replace("m + 1", "2 * m")).cause
