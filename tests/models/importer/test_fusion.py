"""What joins one kernel, and what stays out of memory."""

import numpy as np
import pytest

from benchmarks.imported import executed
from cosmotron.formats.format import FP16
from cosmotron.models.importer import import_model
from tests.models.importer.graphs import (
    checked,
    normal,
    on_onnx_runtime,
    relative_error,
    saved,
    stems,
)

ENCODER = """
    qb = MatMul(x, wq)  qs = Reshape(qb, heads)  q = Transpose<perm=[0,2,1,3]>(qs)
    kb = MatMul(x, wk)  ks = Reshape(kb, heads)  k = Transpose<perm=[0,2,3,1]>(ks)
    vb = MatMul(x, wv)  vs = Reshape(vb, heads)  v = Transpose<perm=[0,2,1,3]>(vs)
    seen = Unsqueeze(mask, middle)  real = Cast<to=1>(seen)  unseen = Sub(one, real)
    bias = Mul(unseen, least)
    {attention}
    back = Transpose<perm=[0,2,1,3]>(o)  joined = Reshape(back, width)
    h = MatMul(joined, wo)  hb = Add(b, h)  r = Add(x, hb)
    mean = ReduceMean<axes=[-1]>(r)  c = Sub(r, mean)  cc = Pow(c, two)
    var = ReduceMean<axes=[-1]>(cc)  ve = Add(var, tiny)  sd = Sqrt(ve)  n = Div(c, sd)
    ng = Mul(n, b)  u = MatMul(ng, wo)  us = Div(u, two)  e = Erf(us)  e1 = Add(e, one)
    y = Mul(u, e1)
"""
SPELLINGS = {
    "scaled scores": "s = MatMul(q, k) t = Div(s, two) m = Add(t, bias) p = Softmax(m)",
    "scaled apart, with a guard": """qq = Mul(q, tiny) kk = Mul(k, two) s = MatMul(qq, kk)
        m = Add(s, bias) w = Softmax(m) bad = IsNaN(w) p = Where(bad, zero, w)""",
    "filled": "s = MatMul(q, k) is = Cast<to=9>(seen) m = Where(is, s, least) p = Softmax(m)",
}
SCALARS = {"zero": 0.0, "one": 1.0, "two": 2.0, "tiny": 0.1, "least": -3.4028e38}


def encoder(folder, attention):
    weights = dict.fromkeys(("wq", "wk", "wv", "wo"), (16, 16)) | SCALARS | {"b": (16,)}
    weights |= {"heads": [0, 0, 2, 8], "width": [0, 0, 16], "middle": [1, 2]}
    body = ENCODER.format(attention=f"{attention} o = MatMul(p, v)")
    return saved(folder, body, "float[batch, length, 16] x, int64[batch, length] mask", weights)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_encoder_layer_takes_three_kernels(tmp_path, spelling):
    mask = (np.arange(19) < np.array([[19], [2]])).astype(np.int64)
    inputs = {"x": normal(2, 19, 16), "mask": mask}
    program = checked(encoder(tmp_path, SPELLINGS[spelling]), inputs, FP16, 3e-3)
    layers = [stem for stem in stems(program) if stem != "where"]
    assert layers == [*["product"] * 3, "attention", "product", "normalize", "product"]
    assert len({step.kernel for step in program.steps if "product" in step.kernel}) == 1
    assert program.macs == 2 * 19 * (5 * 16 * 16 + 2 * 19 * 16)
    assert "Cast_is" in program.host.nodes or "Mul_bias" in program.host.nodes


def test_the_kernels_do_not_depend_on_the_length(tmp_path):
    path = encoder(tmp_path, SPELLINGS["scaled scores"])
    shapes = [(1, 1, 16), (1, 40, 16), (3, 7, 16)]
    first, *others = (set(import_model(path, {"x": shape}).kernels) for shape in shapes)
    assert others == [first, first]


def test_a_query_that_sees_no_key_gives_no_nan(tmp_path):
    inputs = {"x": normal(1, 5, 16), "mask": np.zeros((1, 5), np.int64)}
    checked(encoder(tmp_path, SPELLINGS["scaled scores"]), inputs, FP16, 3e-3)


def test_scores_that_are_an_output_too_are_computed_once(tmp_path):
    body = "k = Transpose<perm=[0,2,1]>(x) s = MatMul(x, k) p = Softmax(s) y = MatMul(p, x)"
    path = saved(tmp_path, body, "float[2,5,4] x", outputs="float[] y, float[] p")
    program = checked(path, {"x": normal(2, 5, 4)})
    assert (stems(program), program.macs) == (["product", "normalize", "product"], 400)


@pytest.mark.parametrize(
    "body",
    [
        "s = Mul(x, x) m = ReduceMean<axes=[1]>(s) r = Sqrt(m) y = Div(x, r)",
        "s = Mul(x, x) t = Slice(s, low, high) m = ReduceSum(t) y = Sqrt(m)",
        "c = Less(x, zero) f = Cast<to=1>(c) m = Mul(f, least) t = Concat<axis=1>(m, x) "
        "y = Softmax<axis=0>(t)",
    ],
    ids=["fused squares", "stored squares", "a stored mask"],
)
def test_large_intermediates_do_not_overflow_fp16(tmp_path, body):
    path = saved(tmp_path, body, "float[4,40] x", SCALARS | {"low": [1], "high": [3]})
    checked(path, {"x": (normal(4, 40) * 500).round()}, FP16, 2e-3)


def test_one_kernel_serves_every_convolution_and_nothing_is_copied(tmp_path):
    body = """
        a = Conv<strides=[2,2], pads=[2,2,2,2]>(x, w1, b)  r = Relu(a)
        c = Conv<pads=[2,1,2,1], dilations=[2,1]>(r, w2)  n = BatchNormalization(c, b, b, b, var)
        s = Add(n, r)  p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(s)
        d = Conv<group=8, pads=[1,1,1,1]>(p, w3, b)  e = Conv(d, w4)
        g = GlobalAveragePool(e)  f = Flatten(g)  y = Gemm<transB=1>(f, w5, b)
    """
    weights = {"w1": (8, 3, 5, 5), "w2": (8, 8, 3, 3), "w3": (8, 1, 3, 3), "w4": (6, 8, 1, 1)}
    weights |= {"w5": (8, 6), "b": (8,), "var": np.full(8, 2, np.float32)}
    program = checked(
        saved(tmp_path, body, "float[1,3,9,11] x", weights), {"x": normal(1, 3, 9, 11)}
    )
    expected = "copy product product max_pool max_pool depthwise product reduce product"
    assert stems(program) == expected.split()
    assert len(program.kernels) == 5


def test_an_input_lies_as_its_windows_read_it(tmp_path):
    path = saved(tmp_path, "y = Conv<strides=[2,2]>(x, w)", "float[2,3,4,6] x", {"w": (5, 3, 2, 2)})
    program = checked(path, {"x": normal(2, 3, 4, 6)})
    assert program.inputs["x"].view.strides == (72, 1, 18, 3)
    assert stems(program)[0] == "product"


def test_each_pixel_of_a_depthwise_layer_starts_on_a_line(tmp_path):
    body = "y = Conv<group=40, pads=[1,1,1,1]>(x, w)"
    path = saved(tmp_path, body, "float[1,40,3,4] x", {"w": (40, 1, 3, 3)})
    program = checked(path, {"x": normal(1, 40, 3, 4)}, FP16, 2e-3)
    assert program.steps[1].tensors["A"].strides == (6 * 64, 64, 1)


DECODER = """
    qb = MatMul(x, wq)  qs = Reshape(qb, heads)  q = Transpose<perm=[0,2,1,3]>(qs)
    kb = MatMul(x, wk)  ks = Reshape(kb, heads)  new = Transpose<perm=[0,2,1,3]>(ks)
    present = Concat<axis=2>(past, new)
    apart = Unsqueeze(present, two)  each = Expand(apart, group)  v = Reshape(each, all)
    k = Transpose<perm=[0,1,3,2]>(v)  s = MatMul(q, k)  p = Softmax(s)  o = MatMul(p, v)
    back = Transpose<perm=[0,2,1,3]>(o)  joined = Reshape(back, width)  y = MatMul(joined, wo)
"""


def test_a_cache_stays_in_place_from_the_prompt_on(tmp_path):
    weights = {"wq": (8, 24), "wk": (8, 8), "heads": [0, 0, -1, 4], "two": [2]}
    weights |= {"group": [1, 1, 3, 1, 1], "all": [1, 6, -1, 4], "width": [0, 0, 24], "wo": (24, 8)}
    inputs = "float[1, length, 8] x, float[1, 2, earlier, 4] past"
    path = saved(tmp_path, DECODER, inputs, weights, "float[] y, float[] present")
    past, memory, kernels = np.zeros((1, 2, 0, 4), np.float32), {}, []
    for seed, length in enumerate((3, 1, 1)):
        x = normal(1, length, 8, seed=seed)
        program = import_model(path, {"x": x.shape, "past": past.shape}, context=16)
        expected = on_onnx_runtime(str(path), {"x": x, "past": past})
        for name, values in executed(program, {"x": x}, memory).items():
            assert relative_error(values, expected[name]) < 3e-3
        assert stems(program) == ["product", "product", "attention", "product"]
        assert (program.state, program.buffers["past"].length) == ({"past": "present"}, 16 * 8)
        past = expected["present"]
        kernels.append(set(program.kernels))
    assert kernels[0] == kernels[1] == kernels[2]


def test_a_rotary_embedding_is_one_step(tmp_path):
    body = """
        low, high = Split<axis=-1>(x)  minus = Neg(high)  turned = Concat<axis=-1>(minus, low)
        a = Mul(x, cos)  b = Mul(turned, sin)  y = Add(a, b)
    """
    path = saved(tmp_path, body, "float[1,3,5,8] x", {"cos": (5, 8), "sin": (5, 8)})
    assert len(checked(path, {"x": normal(1, 3, 5, 8)}).steps) == 1


def test_tokens_are_looked_up_on_the_accelerator(tmp_path):
    body = "flat = Reshape(tokens, row) y = Gather(table, flat)"
    path = saved(tmp_path, body, "int64[2,3] tokens", {"row": [-1], "table": (9, 40)})
    program = checked(path, {"tokens": np.array([[8, 0, 3], [3, 1, 7]])})
    assert (stems(program), program.host) == (["gather"], None)


def test_integers_that_give_an_output_are_not_left_to_the_host(tmp_path):
    path = saved(tmp_path, "d = Mul(x, x) y = Div(d, n)", "int64[5] x", {"n": [-3]}, "int64[] y")
    assert checked(path, {"x": np.arange(-2, 3) * 7}, error=0).host is None
