"""Where a tile ends that is read with `pad` or through `element`."""

import numpy as np
import pytest

import cosmotron
from cosmotron.ops.operation import Count
from tests.lang.specs import build

X = np.arange(1.0, 7.0)


def vectors(*equations, output="N", **keys):
    keys = {"sizes": {"N": 6}, "inputs": {"X": ["N"]}, "pad": {"X": 9}, **keys}
    mapping = {"tile": {"N": 4}, "array": 1, "bus": 32}
    return build(*equations, outputs={"Y": [output]}, indices={"i": "N"}, mapping=mapping, **keys)


@pytest.mark.parametrize("target", ["reference", "model", "chiplets"])
@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        (["Y[i] = X[i + 1]"], [5, 6, 9, 9, 9, 9]),
        (["Y[i] = X[i - 1]"], [9, 9, 9, 9, 1, 2]),
        (["Y[i] = X[i + 2]"], [9] * 6),
        (["Y[i] = X[i + element(4)]"], [5, 6, 9, 9, 9, 9]),
        (["Y[i] = X[i + element(-1)]"], [9, 1, 2, 3, 4, 5]),
        (["Y[i] = X[last - i]"], [5, 6, 9, 9, 1, 2]),
        (["Y[i] = X[1]"], [5, 6, 9, 9, 5, 6]),
        (["Y[i] = X[i] + X[i + 1]"], [6, 8, 12, 13, 14, 15]),
        (["Y[i] = X[i + 1] - rowmax(X[i + 1])"], [-4, -3, 0, 0, 0, 0]),
        (["x(i) = X[i]", "Y[i] = x(i + 1) if i < last(i)"], [5, 6, 9, 9, 0, 0]),
    ],
)
def test_what_lies_outside_a_ragged_tile_is_the_pad_value(equations, expected, target):
    assert cosmotron.run(vectors(*equations), {"X": X}, on=target).outputs["Y"].tolist() == expected


@pytest.mark.parametrize("target", ["rtl", "hls", "mpi"])
def test_generated_code_fills_a_ragged_tile(target):
    run = cosmotron.run(vectors("Y[i] = X[i + 1]"), {"X": X}, on=target)
    assert run.outputs["Y"].tolist() == [5, 6, 9, 9, 9, 9]


@pytest.mark.parametrize(
    ("subscript", "total"),
    [("i", 21), ("i + 1", 47), ("i + element(1)", 29), ("i - 1", 46), ("last - i", 21)],
)
def test_a_reduction_has_a_term_for_each_element_of_its_index(subscript, total):
    system = vectors(f"Y[0] = sum(i, rowsum(X[{subscript}]))", output=1)
    assert cosmotron.run(system, {"X": X}).outputs["Y"].tolist() == [total]


@pytest.mark.parametrize(
    ("length", "subscript", "pad", "total"),
    [(8, "i + element(1)", {}, 27), (8, "i", {"X": 9}, 21), (5, "i", {"X": 9}, 24)],
)
def test_a_tensor_of_another_length_ends_with_the_index(length, subscript, pad, total):
    keys = {"sizes": {"N": 6, "L": length}, "inputs": {"X": ["L"]}, "pad": pad}
    system = vectors(f"Y[0] = sum(i, rowsum(X[{subscript}]))", output=1, **keys)
    assert cosmotron.run(system, {"X": np.arange(1, length + 1)}).outputs["Y"].tolist() == [total]


@pytest.mark.parametrize(
    "equation",
    [
        "Y[i] = X[i + element(1)]",
        "Y[i] = sum(i, rowsum(X[i] * X[i + element(1)]))",
        "Y[i] = sum(i, X[i + 1] @ X[i].T)",
    ],
)
def test_a_tile_that_something_else_cuts_takes_no_operator(equation):
    parts = (part for each in vectors(equation).equations for part in each.value.walk())
    assert not any(isinstance(part.operation, Count) for part in parts)


@pytest.mark.parametrize("subscript", ["i", "i + element(-1)"])
def test_a_pad_value_past_an_mx_output_does_not_set_its_scale(subscript):
    system = build(
        f"Y[i] = X[{subscript}] if i == 1",
        sizes={"N": 38},
        inputs={"X": ["N"]},
        outputs={"Y": ["N"]},
        indices={"i": "N"},
        pad={"X": 1e30},
        mapping={"tile": {"N": 32}, "format": "fp32", "output_format": "mxfp8"},
    )
    assert cosmotron.run(system, {"X": np.full(38, 3.0)}).outputs["Y"][32:].tolist() == [3] * 6
