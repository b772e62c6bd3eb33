import numpy as np
import pytest

from cosmotron.formats.format import FP16, FP32
from cosmotron.ops.meaning import Tiles, compute, produce, store
from cosmotron.ops.number_systems import BIT_ACCURATE, EXACT
from cosmotron.ops.operation import (
    Constant,
    Count,
    Elementwise,
    Load,
    Matmul,
    Parameter,
    Potrf,
    Reduce,
    Store,
    TileType,
    Transpose,
    Trsm,
    Window,
)
from cosmotron.poly.affine import Affine

pytestmark = pytest.mark.filterwarnings("error")
either = pytest.mark.parametrize("arithmetic", [EXACT, BIT_ACCURATE], ids=["exact", "bits"])
SQUARE = TileType(4, 4, FP32)
I, J = Affine.of("i"), Affine.of("j")  # noqa: E741


def padded(values, arithmetic, shape=(4, 4)):
    """One tile whose padding is NaN, so that any leak shows."""
    values = np.asarray(values)
    data = np.full((1, *shape), np.nan, arithmetic.dtype)
    data[0, : values.shape[0], : values.shape[1]] = values
    return Tiles(data, np.array([values.shape[0]]), np.array([values.shape[1]]))


def valid(tiles, n=0):
    return tiles.data[n, : tiles.rows[n], : tiles.cols[n]]


def assert_close(tiles, expected):
    assert valid(tiles).shape == expected.shape
    np.testing.assert_allclose(valid(tiles), expected, rtol=1e-5, atol=1e-6)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


@either
def test_elementwise_broadcasts_and_keeps_the_smaller_count(arithmetic):
    a, column = normal(3, 2), normal(2, 1)
    operands = [padded(a, arithmetic), padded(column, arithmetic, (4, 1))]
    result = compute(Elementwise("sub", (None, None)), operands, SQUARE, arithmetic)
    assert_close(result, a[:2] - column)


@either
def test_immediates_keep_their_place(arithmetic):
    operand = padded([[0.0, 4.0]], arithmetic)
    result = compute(Elementwise("div", (2.0, None)), [operand], SQUARE, arithmetic)
    assert_close(result, np.array([[np.inf, 0.5]]))


@pytest.mark.parametrize(("arithmetic", "value"), [(EXACT, 0.1), (BIT_ACCURATE, np.float16(0.1))])
def test_convert_broadcasts_and_only_the_model_rounds(arithmetic, value):
    operand = padded([[0.1]], arithmetic, (1, 1))
    result = compute(Elementwise("convert", (None,)), [operand], TileType(2, 3, FP16), arithmetic)
    assert valid(result).tolist() == [[float(value)] * 3] * 2
    assert result.format == FP16


@either
@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_matmul_contracts_the_shorter_valid_length(arithmetic, transpose_a, transpose_b):
    a, b = normal(2, 4), normal(3, 1)
    operands = [
        padded(x.T if t else x, arithmetic) for x, t in ((a, transpose_a), (b, transpose_b))
    ]
    result = compute(Matmul(2, 1, transpose_a, transpose_b), operands, SQUARE, arithmetic)
    assert_close(result, a[:, :3] @ b)


@pytest.mark.parametrize(("group", "total"), [(1, 2**24), (2, 2**24 + 2), (4, 2**24 + 4)])
def test_matmul_rounds_once_a_group(group, total):
    operands = [padded([[2**24, 1, 1, 1]], BIT_ACCURATE), padded(np.ones((4, 1)), BIT_ACCURATE)]
    assert valid(compute(Matmul(group, 1), operands, SQUARE, BIT_ACCURATE)).item() == total


@either
@pytest.mark.parametrize("name", ["max", "sum"])
def test_reduce_ignores_padding(arithmetic, name):
    a = -np.abs(normal(2, 3))
    result = compute(Reduce(name), [padded(a, arithmetic)], TileType(4, 1, FP32), arithmetic)
    assert_close(result, getattr(a, name)(axis=1, keepdims=True))


@either
def test_transpose(arithmetic):
    a = normal(2, 3)
    assert_close(compute(Transpose(), [padded(a, arithmetic)], SQUARE, arithmetic), a.T)


@either
def test_factor_and_solve_read_only_the_lower_triangle(arithmetic):
    a, b = normal(3, 3) @ normal(3, 3).T + np.eye(3), normal(4, 2)
    above = np.triu(np.full((3, 3), np.nan), 1)
    lower = np.linalg.cholesky(a)
    assert_close(compute(Potrf(), [padded(a + above, arithmetic)], SQUARE, arithmetic), lower)
    operands = [padded(lower + above, arithmetic), padded(b, arithmetic)]
    assert_close(compute(Trsm(), operands, SQUARE, arithmetic), np.linalg.solve(lower, b[:3]))


@either
def test_an_indefinite_matrix_gives_nan(arithmetic):
    result = compute(Potrf(), [padded([[1, 2], [2, 1]], arithmetic)], SQUARE, arithmetic)
    assert_close(result, np.array([[1, 0], [2, np.nan]]))


@either
@pytest.mark.parametrize(
    ("fill", "last"), [(False, [5]), (True, [5, -9, -9])], ids=["cut short", "filled"]
)
def test_load_of_a_vector(arithmetic, fill, last):
    load, starts = Load("X", (Window(I, 3, fill),)), {"i": np.array([-1, 1, 4, 5])}
    tensors = {"X": np.arange(1.0, 6)}
    tiles = produce(load, TileType(1, 3, FP32), starts, {}, tensors, {"X": -9}, arithmetic)
    rows = [valid(tiles, n)[0].tolist() for n in range(4)]
    assert rows == [[-9, 1, 2], [2, 3, 4], last, [-9, -9, -9]]


@either
def test_other_sources(arithmetic):
    def make(source, rows, cols):
        symbols = {"i": np.array([0, 1]), "N": 5}
        type = TileType(rows, cols, FP32)
        return valid(produce(source, type, symbols, {"scale": 0.5}, {}, {}, arithmetic), 1).tolist()

    assert make(Count(I * 3, Affine.of("N")), 3, 1) == [[3], [4]]
    assert make(Count(I * 3, Affine.of("N")), 1, 3) == [[3, 4]]
    assert make(Count(I - 7), 1, 1) == [[-6]]
    assert make(Parameter("scale"), 1, 1) == [[0.5]]
    assert make(Constant(2), 1, 2) == [[2, 2]]


def test_store_writes_only_valid_elements_inside_the_tensor():
    tensors = {"Y": np.zeros((2, 5, 6))}
    target = Store("Y", (Window(Affine.of(1), 1), Window(I * 4, 4), Window(J * 4, 4)))
    store(target, padded(np.ones((3, 3)), EXACT), {"i": 0, "j": 1}, tensors)
    expected = np.zeros((2, 5, 6))
    expected[1, :3, 4:] = 1
    np.testing.assert_array_equal(tensors["Y"], expected)
