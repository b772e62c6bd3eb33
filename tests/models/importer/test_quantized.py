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
