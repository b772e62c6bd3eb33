"""Operators that the drawn graphs lack. benchmarks/onnx_cases.py runs the standard's own tests."""

import re
from pathlib import Path

import numpy as np
import pytest

from cosmotron.models.importer import OPERATORS
from tests.models.importer.graphs import checked, normal, saved

WEIGHTS = {
    **{"w": (4, 3, 3, 2), "v": (4,), "m": (6, 3), "three": 3.0, "half": 0.5, "yes": True},
    **{"pads": [0, 0, 2, -1, 0, 0, 1, 3], "picks": [[3, -4], [0, 0]], "times": [1, 2, 1, 3]},
    **{"pairs": [[0, -1], [0, 0]], "first": [[0, 2], [0, 1]], "flat": [-1]},
    "factors": np.array([1, 1, 2, 1.5], np.float32),
}
CASES = {
    "powers": (17, "a = Pow(x, three) b = Abs(x) c = Pow(b, x) d = Pow(b, half) y = Sum(a, c, d)"),
    "activations": (20, "a = Gelu(x) b = HardSwish(a) c = Mish(b) d = Elu(c) y = Clip(d, , half)"),
    "logic": (17, "a = Greater(x, half) b = Less(x, three) c = Xor(a, b) y = Where(c, x, half)"),
    "reflection": (17, 'y = Pad<mode="reflect">(x, pads)'),
    "picking": (17, "a = Gather<axis=1>(x, picks) y = Flatten<axis=2>(a)"),
    "picking by data": (
        17,
        "a = ArgMin<axis=1>(x) b = GatherElements<axis=1>(x, a) y = GatherND(b, pairs)",
    ),
    "assigning": (17, "a = GatherND(x, pairs) b = Neg(a) y = ScatterND(x, first, b)"),
    "filling": (
        17,
        """c = Less(x, half) n = NonZero(c) t = Transpose(n) s = Shape<end=1>(t)
           e = Expand(three, s) r = Reshape(e, flat) y = ScatterND(x, t, r)""",
    ),
    "repeating": (17, "a = Tile(x, times) y = DepthToSpace<blocksize=2>(a)"),
    "positions": (17, "a = ArgMax<axis=2>(x) y = Cast<to=1>(a)"),
    "old softmax": (11, "y = LogSoftmax<axis=2>(x)"),
    "an opset before 11": (9, "y = Clip<min=-0.5, max=1.0>(x)"),
    "a definition": (21, "y = GroupNormalization<num_groups=2>(x, v, v)"),
    "same padding": (17, 'y = AveragePool<kernel_shape=[2,3], auto_pad="SAME_LOWER">(x)'),
    "a ragged window": (17, "y = AveragePool<kernel_shape=[2,99], strides=[2,99], ceil_mode=1>(x)"),
    "a window too many": (
        17,
        "y = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)",
    ),
    "transposed": (17, "y = ConvTranspose<strides=[2,3], pads=[1,2,0,0]>(x, w)"),
    "resizing": (17, 'a = Resize(x, , factors) y = Resize<mode="linear">(a, , factors)'),
    "einsum": (17, 'y = Einsum<equation="...cij,jk->k...c">(x, m)'),
    "a known branch": (
        17,
        """y = If<then_branch = a () => (float[] t) { t = Neg(x) },
                  else_branch = b () => (float[] e) { e = Sin(x) }>(yes)""",
    ),
}


def test_the_manual_lists_exactly_the_operators():
    page = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
    table = page.partition("## Operators\n\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([\w.]+)`", table)) == set(OPERATORS)


@pytest.mark.parametrize("case", CASES)
def test_an_operator_agrees_with_onnx_runtime(tmp_path, case):
    opset, body = CASES[case]
    path = saved(tmp_path, body, "float[1,4,5,6] x", WEIGHTS, opset=opset)
    checked(path, {"x": normal(1, 4, 5, 6)})
