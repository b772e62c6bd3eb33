"""Every form of kernel, and every way to read a tensor, in the emitted hardware."""

import numpy as np
import pytest

import cosmotron
from tests.models.importer.graphs import integers, normal, on_onnx_runtime, relative_error, saved

BODY = """
    xq = QuantizeLinear(x, s, z)  xd = DequantizeLinear(xq, s, z)  w = DequantizeLinear(wq, t)
    c = Conv<pads=[1,1,1,1]>(xd, w, b)  d = Conv<group=8, pads=[1,1,1,1]>(c, dw)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d)  g = GlobalAveragePool(p)  e = Mul(p, g)
    rows = Transpose<perm=[0,2,3,1]>(e)  n = LayerNormalization(rows, b)
    low, high = Split<axis=-1>(n)  minus = Neg(high)  turned = Concat<axis=-1>(minus, low)
    q = Add(n, turned)  k = Transpose<perm=[0,1,3,2]>(n)  scores = MatMul(q, k)
    masked = Add(scores, mask)  weights = Softmax(masked)  o = MatMul(weights, n)
    picked = Gather<axis=2>(o, order)  y = Softmax(picked)
"""


@pytest.mark.long
def test_the_rtl_gives_the_bits_of_the_model(tmp_path):
    weights = {"s": 0.03, "t": 0.003, "z": np.uint8(100), "wq": integers(np.int8, 8, 3, 3, 3)}
    weights |= {"b": (8,), "dw": (8, 1, 3, 3), "order": [4, 0, 1]}
    weights["mask"] = np.triu(np.full((5, 5), -np.inf, np.float32), 1)
    path, inputs = saved(tmp_path, BODY, "float[1,3,4,10] x", weights), {"x": normal(1, 3, 4, 10)}
    small = ["mapping={space: [i], array: [1], tile: {M: 3}, bus: 128}"]
    model, rtl = (
        cosmotron.run(path, inputs, on=on, overrides=small).outputs["y"] for on in ("model", "rtl")
    )
    np.testing.assert_array_equal(rtl, model)
    assert relative_error(rtl, on_onnx_runtime(path, inputs)["y"]) < 3e-3
