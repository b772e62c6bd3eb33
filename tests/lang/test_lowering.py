"""What expressions mean, against numpy, and the operators that they become."""

import re

import numpy as np
import pytest
from scipy import special

from cosmotron.evaluate import reference
from cosmotron.formats.format import BF16, FP16, FP32
from cosmotron.lang.load import load_system
from cosmotron.ops.operation import Constant, Elementwise, Load, Matmul, TileType, Window
from cosmotron.poly.affine import Affine
from tests.lang.specs import build, refusal
from tests.oracles import gelu

X = np.random.default_rng(0).normal(size=(5, 6)) * 2
ROW, COL = np.indices(X.shape)
TILED = {"tile": {"M": 2, "N": 4}}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("1 - x - 2 * x / 4", 1 - X - X / 2),
        ("-x ** 2 + 4 ** -0.5", 0.5 - X * X),
        ("exp(x) + exp2(1) + log2e", np.exp(X) + 2 + np.log2(np.e)),
        ("floor(x) + 10 * ceil(x)", np.floor(X) + 10 * np.ceil(X)),
        ("max(x, -1, -x / 2) + min(x, inf)", np.maximum(X, -X / 2) + X),
        ("ldexp(sqrt(abs(x)), 3)", np.sqrt(abs(X)) * 8),
        ("(x > 1) + 2 * (0.5 >= x)", (X > 1) + 2 * (X <= 0.5)),
        ("-1 < x < 1", abs(X) < 1),
        ("x > 1 or not x > -1", abs(X) > 1),
        ("ceil(x) and x < 1", (np.ceil(X) != 0) & (X < 1)),
        ("where(rows(i) >= cols(j), x, 7)", np.where(ROW >= COL, X, 7)),
        ("x * scale / N + M // 2", X * 0.25 / 6 + 2),
        ("i - 2 * j + last(j) * tile(N)", ROW // 2 - 2 * (COL // 4) + 4),
        ("narrow(x.T).T", X),
        ("relu(x) + 2 * leaky_relu(x, 0.5)", np.maximum(X, 0) + np.where(X < 0, X, 2 * X)),
        ("clamp(x, -1, scale) + relu(-2)", X.clip(-1, 0.25)),
        ("sigmoid(x) + 2 * tanh(x)", 1 / (1 + np.exp(-X)) + 2 * np.tanh(X)),
        ("silu(relu(x) - 1)", (X.clip(0) - 1) / (1 + np.exp(1 - X.clip(0)))),
        ("gelu(x) + 1", gelu(X) + 1),
        ("gelu_erf(x) + 1", X * special.ndtr(X) + 1),
        ("round(x) + round(2.5) + erf(x)", np.rint(X) + 2 + special.erf(X)),
        ("log(abs(x)) + log2(x * x) + log2(M - 1)", np.log(abs(X)) + np.log2(X * X) + 2),
        ("max(x, log(0))", X),
        ("relu(i)", ROW // 2),
        ("3", np.full(X.shape, 3)),
    ],
)
def test_meaning(text, expected):
    equation = "Y[i,j] = " + re.sub(r"\bx\b", "X[i,j]", text)
    system = build(equation, params={"scale": 0.25}, mapping=TILED)
    np.testing.assert_allclose(reference(system, {"X": X})["Y"], expected, rtol=1e-12)


def test_the_logarithm_of_a_negative_constant_is_refused():
    assert "log(-2.0) is not a number" in refusal(build, "Y[i,j] = X[i,j] * log(-2)").cause


@pytest.mark.parametrize("name", ["max", "min", "sum"])
def test_reductions_inside_a_tile(name):
    system = build(
        f"R[i] = row{name}(X[i,:])",
        f"C[j] = col{name}(X[:,j])",
        outputs={"R": ["M"], "C": ["N"]},
        mapping=TILED,
    )
    outputs = reference(system, {"X": X})
    np.testing.assert_allclose(outputs["R"], getattr(X, name)(axis=1))
    np.testing.assert_allclose(outputs["C"], getattr(X, name)(axis=0))


@pytest.mark.parametrize(
    "condition, holds",
    [
        ("i != j and not (i > 3 or j % 2 == 1)", (ROW != COL) & (ROW <= 3) & (COL % 2 == 0)),
        ("not 1 <= i < j", ~((ROW >= 1) & (ROW < COL))),
        ("j == last(j) or last(i)", (COL == 5) | (ROW == 4)),
        ("not last(i)", ROW < 4),
        ("abs(i - j) <= W", abs(ROW - COL) <= 1),
        ("min(i, j) == 1 or max(i, j) > M - 1", (np.minimum(ROW, COL) == 1) | (COL > 4)),
        ("(j + W) // 2 == i", (COL + 1) // 2 == ROW),
    ],
)
def test_conditions(condition, holds):
    system = build(f"Y[i,j] = X[i,j]  if {condition}", params={"W": 1})
    np.testing.assert_array_equal(reference(system, {"X": X})["Y"], X * holds)


def test_offsets_in_elements_meet_the_padding():
    system = build(
        "Y[i,j] = X[i - element(1), j + element(W)]", params={"W": 3}, pad={"X": 9}, mapping=TILED
    )
    expected = np.pad(X, ((1, 0), (0, 3)), constant_values=9)[:5, 3:]
    np.testing.assert_array_equal(reference(system, {"X": X})["Y"], expected)


def test_windows_count_elements_and_fill_only_when_unaligned():
    system = build("Y[i,j] = X[i - 1, j + element(1)]", pad={"X": 0}, mapping=TILED)
    rows, cols = Window(Affine.of("i") * 2 - 2, 2), Window(Affine.of("j") * 4 + 1, 4, fill=True)
    assert system.equations[0].value.operands[0].operation == Load("X", (rows, cols))


def test_a_product_absorbs_transposes_and_needs_no_conversion():
    system = build(
        "Y[i,j] = narrow(X[:,i].T).T.T @ X[:,j]",
        sizes={"M": 5, "N": 5},
        mapping={"tile": {"N": 4}},
        outputs={"Y": ["N", "N"]},
        indices={"i": "N", "j": "N"},
    )
    product = system.equations[0].value
    assert product.operation == Matmul(group=8, lanes=1, transpose_a=True)
    assert [operand.operation.tensor for operand in product.operands] == ["X", "X"]
    assert system.sizes["M"].fixed and not system.sizes["N"].fixed


@pytest.mark.parametrize(
    "tile, multipliers, expected",
    [
        ("{M: 1, N: 1, K: 1}", "null", (1, 1)),
        ("{M: 4, N: 4, K: 32}", "null", (16, 1)),
        ("{M: 8, N: 8, K: 64}", "null", (32, 1)),
        ("{M: 4, N: 4, K: 6}", "16", (8, 2)),
        ("{M: 4, N: 3, K: 64}", "{c: 1024}", (32, 4)),
    ],
)
def test_multipliers(tile, multipliers, expected):
    settings = ["mapping=null", "mapping={space: i, array: 2}", f"mapping.tile={tile}"]
    system = load_system("gemm", overrides=[*settings, f"mapping.multipliers={multipliers}"])
    parts = (part.operation for equation in system.equations for part in equation.value.walk())
    assert {(p.group, p.lanes) for p in parts if isinstance(p, Matmul)} == {expected}


@pytest.mark.parametrize(
    ("columns", "multipliers", "expected"), [(4, 16, (8, 2)), (3, 16, (16, 1)), (4, 4, (4, 1))]
)
def test_a_long_integer_dot_product_is_split_to_share_dsps(columns, multipliers, expected):
    keys = f"mapping={{tile: {{N: {columns}}}, multipliers: {multipliers}}}"
    system = load_system("gemm", format="int8", overrides=[keys])
    parts = (part.operation for equation in system.equations for part in equation.value.walk())
    assert {(p.group, p.lanes) for p in parts if isinstance(p, Matmul)} == {expected}


def test_variables_join_their_equations_types():
    system = build(
        "copy(i,0) = X[i,j]",
        "copy(i,j) = copy(i,j-1)",
        "mixed(i,0) = 0",
        "mixed(i,1) = rowsum(X[i,j])",
        "mixed(i,j) = copy(i,j)",
        "Y[i,j] = mixed(i,j)",
        mapping={**TILED, "output_format": "bf16"},
    )
    assert system.variables == {"copy": TileType(2, 4, FP16), "mixed": TileType(2, 4, FP32)}
    values = [equation.value for equation in system.equations]
    assert [value.type.format for value in values] == [FP16, FP16, FP32, FP32, FP32, BF16]
    assert {(value.type.rows, value.type.cols) for value in values} == {(2, 4)}
    assert values[2].operation == Constant(0.0)
    assert {value.operation for value in values[3:]} == {Elementwise("convert", (None,))}


def test_a_scalar_start_may_feed_a_product():
    system = build(
        "v(0) = 1",
        "v(k) = X[:,:] @ v(k-1)",
        "Y[:] = v(last)",
        sizes={"M": 3, "N": 3, "K": 4},
        outputs={"Y": ["M"]},
        indices={"k": "K"},
    )
    matrix = X[:3, :3]
    expected = np.linalg.matrix_power(matrix, 3).sum(axis=1)
    np.testing.assert_allclose(reference(system, {"X": matrix})["Y"], expected)


def test_a_parameter_is_an_integer_only_where_it_must_be():
    system = build("Y[i,j] = X[i,j+a] * b * a  if i < c", params={"a": 0, "b": 2, "c": 3.0})
    assert {p.name: p.integer for p in system.params.values()} == {"a": True, "b": False, "c": True}


def test_tiles_are_inherited_but_not_by_a_leading_axis():
    for given in ("L", "N"):
        keys = {"sizes": {"M": 5, "N": 6, "L": 9}, "mapping": {"tile": {given: 4}}}
        system = build("Y[i,j] = X[i,j]", inputs={"X": ["M", "L"]}, **keys)
        assert [size.tile for size in system.sizes.values()] == [1, 4, 4]
        error = refusal(build, "Y[i,j] = X[j,i,i]", inputs={"X": ["L", "M", "M"]}, **keys)
        assert "leading axis of X" in str(error)


def test_keywords_are_names_and_namespaces_are_separate():
    system = build(
        "int(for,T) = int[for,T].T.T * int",
        "sum(for,T) = int(for,T)",
        "max(for,T) = max(sum(for,T), 0)",
        "input[for,T] = max(for,T)",
        name="module",
        sizes={"int": 5, "N": 6},
        inputs={"int": ["int", "N"]},
        outputs={"input": ["int", "N"]},
        indices={"for": "int", "T": "N"},
    )
    np.testing.assert_allclose(reference(system, {"int": X})["input"], np.maximum(X * 5, 0))
    assert system.name == "module_top"
    assert len(system.warnings) == 1 and "module_top" in system.warnings[0]


def test_what_nothing_reads_gets_a_warning():
    warnings = build("v(i,j) = 1", "Y[i,j] = 0").warnings
    assert [warning.split(" reads ")[1] for warning in warnings] == [
        "the input X",
        "the variable v",
    ]
