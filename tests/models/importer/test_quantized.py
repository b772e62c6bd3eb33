"""Quantized graphs multiply the integers that they were quantized to."""

import ml_dtypes
import numpy as np
import pytest

from cosmotron.lang.load import load_system
from tests.models.importer.graphs import checked, integers, normal, saved, stems


def multiplied(program):
    systems = map(load_system, program.kernels.values())
    return {(str(f.a), str(f.b)) for system in systems for f in system.factors}


def scales(*shape):
    return np.abs(normal(*shape, seed=7)) / 400 + np.float32(0.001)


@pytest.mark.parametrize(("group", "weight_zero"), [(1, 0), (4, 0), (1, 3), (2, 3)])
def test_a_qdq_block_pads_with_its_zero_point(tmp_path, group, weight_zero):
    body = f"""
        xq = QuantizeLinear(x, s, z)  xd = DequantizeLinear(xq, s, z)
        w = DequantizeLinear<axis=0>(wq, ws, wz)
        c = Conv<group={group}, pads=[1,1,1,1]>(xd, w, b)
        cq = QuantizeLinear(c, t, z)  cd = DequantizeLinear(cq, t, z)  r = Add(cd, xd)
        rq = QuantizeLinear(r, t, z)  rd = DequantizeLinear(rq, t, z)
        p = MaxPool<kernel_shape=[2,2], pads=[1,1,0,0]>(rd)  y = QuantizeLinear(p, t, z)
    """
    weights = {"s": 0.031, "t": 0.047, "z": np.uint8(77), "b": (4,), "ws": scales(4)}
    weights |= {
        "wq": integers(np.int8, 4, 4 // group, 3, 3),
        "wz": np.full(4, weight_zero, np.int8),
    }
    path = saved(tmp_path, body, "float[1,4,5,6] x", weights, "uint8[] y")
    program = checked(path, {"x": normal(1, 4, 5, 6)}, error=0)
    assert stems(program)[1:3] == ["depthwise" if group == 4 else "product", "max_pool"]
    assert all("fp" not in a + b for a, b in multiplied(program))


def test_a_residual_block_scales_each_operand_once(tmp_path):
    body = """
        xd = DequantizeLinear(x, s, z)
        w = DequantizeLinear<axis=0>(wq, ws)  a = Conv(xd, w, b)  c = Conv(xd, w)
        aq = QuantizeLinear(a, t, z)  ad = DequantizeLinear(aq, t, z)
        cq = QuantizeLinear(c, s, z)  cd = DequantizeLinear(cq, s, z)  r = Add(ad, cd)
        rq = QuantizeLinear(r, t, z)  rd = DequantizeLinear(rq, t, z)
        g = GlobalAveragePool(rd)  y = QuantizeLinear(g, s, z)
    """
    weights = {"s": 0.031, "t": 0.047, "z": np.int8(-9), "b": (6,), "ws": scales(6)}
    weights |= {"wq": integers(np.int8, 6, 4, 1, 1)}
    path = saved(tmp_path, body, "int8[1,4,3,5] x", weights, "int8[] y")
    program = checked(path, {"x": integers(np.int8, 1, 4, 3, 5)}, error=0)
    assert stems(program) == ["product", "product", "reduce"]
    assert {str(program.buffers[s.tensors["Y"].buffer].format) for s in program.steps} == {"int8"}
    mean = load_system(program.kernels[program.steps[-1].kernel])
    assert sorted(mean.params) == ["real1", "real2"]
    assert {"Add_r", "Conv_a", "Conv_c"} <= {node for step in program.steps for node in step.nodes}


@pytest.mark.parametrize(("width", "columns"), [(12, 10), (10, 5)])
def test_a_short_window_gives_two_neighbours_where_they_pair_up(tmp_path, width, columns):
    body = """
        xd = DequantizeLinear(x, s, z)  w = DequantizeLinear(wq, ws)
        c = Conv<strides=[2,2], pads=[2,2,2,2]>(xd, w, b)  y = QuantizeLinear(c, s, z)
    """
    weights = {"s": 0.031, "z": np.uint8(120), "ws": 0.002, "b": (5,)}
    weights |= {"wq": integers(np.int8, 5, 3, 5, 5)}
    path = saved(tmp_path, body, f"uint8[1,3,7,{width}] x", weights, "uint8[] y")
    program = checked(path, {"x": integers(np.uint8, 1, 3, 7, width)}, error=0)
    (product,) = (step for step in program.steps if step.macs)
    assert (product.values["N"], product.macs) == (columns, 4 * width // 2 * 5 * 75)


def test_dynamic_quantization_runs_on_the_accelerator(tmp_path):
    body = """
        q, s, z = DynamicQuantizeLinear(x)  t = MatMulInteger(q, w, z, wz)  f = Cast<to=1>(t)
        both = Mul(s, ws)  m = Mul(f, both)  y = Add(m, b)
    """
    weights = {
        "w": integers(np.int8, 40, 6),
        "wz": np.zeros(6, np.int8),
        "ws": scales(6),
        "b": (6,),
    }
    program = checked(saved(tmp_path, body, "float[2,3,40] x", weights), {"x": normal(2, 3, 40)})
    assert (multiplied(program), program.host) == ({("uint8", "int8")}, None)
    assert stems(program)[-1] == "product"


@pytest.mark.parametrize("zero_points", ["", ", z"])
def test_four_bit_weights_stay_packed(tmp_path, zero_points):
    body = f"y = com.microsoft.MatMulNBits<K=80, N=5, bits=4, block_size=32>(x, w, s{zero_points})"
    weights = {"w": integers(np.uint8, 5, 3, 16), "s": scales(15), "z": integers(np.uint8, 5, 2)}
    program = checked(saved(tmp_path, body, "float[1,3,80] x", weights), {"x": normal(1, 3, 80)})
    assert program.buffers[program.steps[0].tensors["B"].buffer].format.bits == 4


@pytest.mark.parametrize(("axis", "shape"), [("axis=1", (6,)), ("axis=0, block_size=32", (2, 6))])
def test_weights_alone_may_be_quantized(tmp_path, axis, shape):
    body = f"w = DequantizeLinear<{axis}>(q, s) y = MatMul(x, w)"
    weights = {"q": (integers(np.int8, 64, 6) >> 4).astype(ml_dtypes.int4), "s": scales(*shape)}
    path = saved(tmp_path, body, "float[3,64] x", weights, opset=21)
    program = checked(path, {"x": normal(3, 64)})
    assert multiplied(program) == {("fp32", "int4")}
