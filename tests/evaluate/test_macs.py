"""Each product that an output needs counts once, and nothing else does."""

import pytest

import cosmotron
from cosmotron.evaluate.macs import useful_macs
from tests.lang.specs import build

M, N, K = 5, 6, 7
PRODUCT = "sum(k, A[i,k] @ B[k,j])"


def products(*equations, outputs=("C",), tile=4, **keys):
    keys = {
        "sizes": {"M": M, "N": N, "K": K},
        "inputs": {"A": ["M", "K"], "B": ["K", "N"], "V": ["K", 1], "L": ["K", "K"]},
        "outputs": {name: ["M", "N"] for name in outputs},
        "indices": {"i": "M", "j": "N", "k": "K"},
        "mapping": {"tile": dict.fromkeys("MNK", tile), "array": 1, "multipliers": 1},
        **keys,
    }
    return build(*equations, **keys)


@pytest.mark.parametrize(
    "equations",
    [
        [f"let y = {PRODUCT}", "C[i,j] = y * y", "D[i,j] = y"],
        [f"C[i,j] = {PRODUCT} * ({PRODUCT})", f"D[i,j] = relu({PRODUCT})"],
        [f"c(i,j,k) = {PRODUCT}", "C[i,j] = c(i,j,last)", f"D[i,j] = {PRODUCT}"],
        ["C[i,j] = sum(k, 2 * (A[i,k] @ B[k,j]))", "D[i,j] = sum(k, (A[i,k] @ B[k,j]) * 2.0)"],
    ],
)
def test_equal_reductions_are_built_once(equations):
    system = products(*equations, outputs="CD")
    assert len([name for name in system.variables if "_sum_" in name]) == 1
    checked = cosmotron.check(system)
    assert (checked.macs, checked.multipliers) == (M * N * K, 1)


def test_a_reduction_is_shared_with_an_output_that_has_fewer_indices():
    equations = ["D[i,0] = sum(k, A[i,k] @ V[k,0])", "C[i,j] = sum(k, A[i,k] @ V[k,0])"]
    for order in (equations, equations[::-1]):
        assert len(products(*order, outputs="CD").variables) == 1


def test_nested_reductions_share_the_product_of_a_layer_norm():
    system = products(
        f"let y = {PRODUCT}",
        "let mean = sum(j, rowsum(y)) / N",
        "let variance = sum(j, rowsum((y - mean) ** 2)) / N",
        "C[i,j] = (y - mean) / sqrt(variance + 1e-12)",
    )
    assert len(system.variables) == 3
    checked = cosmotron.check(system)
    assert (checked.macs, checked.multipliers) == (M * N * K, 1)


@pytest.mark.parametrize(
    ("equations", "macs"),
    [
        ([f"C[i,j] = {PRODUCT} + max(k, A[i,k] @ B[k,j])"], M * N * K),
        (["a(i,j,k) = relu(A[i,k])", "C[i,j] = sum(k, a(i,j,k) @ V[k,0])"], M * K),
        (["C[i,j] = sum(k, A[i // 2,k] @ B[k,j])"], 4 * N * K),
        ([f"C[i,j] = {PRODUCT} + sum(k, A[0,k] @ B[k,j])"], M * N * K),
        ([f"C[i,j] = {PRODUCT} + sum(k, relu(A[i,k]) @ B[k,j])"], 2 * M * N * K),
        (["C[i,j] = sum(k, A[i,k] @ trsm(L[k,k], B[k,j]))"], M * N * K + (16 + 9) * N // 2),
        (["C[i,j] = sum(k, A[i,k] @ potrf(L[k,k]) @ B[k,j])"], M * N * K + M * (16 + 9) + 15),
    ],
)
def test_equal_products_count_once(equations, macs):
    assert useful_macs(products(*equations)) == macs


def test_rows_that_a_later_contraction_drops_do_not_count():
    system = build(
        "C[0,0] = sum(i, G[i,0].T @ (X[i - 1,:] @ W[:,0]))",
        sizes={"M": 6, "D": 3},
        inputs={"G": ["M", 1], "X": ["M", "D"], "W": ["D", 1]},
        outputs={"C": [1, 1]},
        indices={"i": "M"},
        pad={"X": 1},
        mapping={"tile": {"M": 4}},
    )
    assert useful_macs(system) == 6 * 3 + 6


@pytest.mark.parametrize(("border", "macs"), [(1, 115_605_504), (0, 54 * 54 * 9 * 64 * 64)])
def test_a_convolution_counts_no_columns_past_its_output(border, macs):
    term = f"X[p + r - {border}, q + element(s - {border}), c] @ F[r,s,c,k]"
    system = build(
        f"Y[p,q,k] = sum(r, sum(s, sum(c, {term})))",
        sizes={"H": 56, "W": 56, "C": 64, "K": 64, "R": 3, "S": 3}
        | {"P": f"H + {2 * border} - R + 1", "Q": f"W + {2 * border} - S + 1"},
        inputs={"X": ["H", "W", "C"], "F": ["R", "S", "C", "K"]},
        outputs={"Y": ["P", "Q", "K"]},
        indices={index: index.upper() for index in "pqkrsc"},
        pad={"X": 0} if border else {},
        mapping={"tile": {"Q": 16, "K": 16, "C": 16}},
    )
    assert useful_macs(system) == macs


def test_a_large_problem_with_skewed_subscripts_is_counted_from_samples():
    system = cosmotron.load("cannon", overrides=["sizes={M: 256, N: 256, K: 64}"])
    assert useful_macs(system) == 256 * 256 * 64
