"""The runtime's operators. BLAS and LAPACK get operands in every order in memory."""

import itertools
import tracemalloc

import numpy as np
import pytest

from cosmotron.formats.format import FP32
from cosmotron.formats.packing import from_bits
from cosmotron.mpi.runtime import operators
from cosmotron.mpi.spelling import runtime_name
from cosmotron.ops.elementwise import ELEMENTWISE
from tests import number_samples as samples

RNG = np.random.default_rng(0)


def orders(count):
    return pytest.mark.parametrize(
        "order", list(map("".join, itertools.product("CF", repeat=count)))
    )


def random(rows, cols, order):
    return np.array(RNG.standard_normal((rows, cols)), order=order)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_operators_agree_with_float64(name):
    with np.errstate(all="ignore"):
        tiles = from_bits(samples.operands(name, 600), FP32).T[:, None].astype(np.float64)
        actual, expected = (
            getattr(operators, runtime_name(name))(*tiles),
            ELEMENTWISE[name].exact(*tiles),
        )
    np.testing.assert_array_equal(actual, expected)


@orders(3)
def test_gemm_accumulates_without_a_copy(order):
    a, b, c = random(150, 130, order[0]), random(130, 140, order[1]), random(150, 140, order[2])
    expected = c - a @ b
    tracemalloc.start()
    operators.gemm(a, b, onto=c, sign=-1, out=c)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(c, expected, atol=1e-12)
    assert peak < b.nbytes / 4


def test_gemm_ignores_what_its_buffer_held():
    a, out = random(3, 3, "C"), np.full((3, 3), np.nan)
    np.testing.assert_allclose(operators.gemm(a, a, out=out), a @ a)


@orders(2)
def test_a_symmetric_update_touches_only_the_lower_triangle(order):
    a, c = random(9, 5, order[0]), random(9, 9, order[1])
    expected = np.where(np.tri(9), c - a @ a.T, c)
    np.testing.assert_allclose(operators.gemm(a, a.T, c, -1, c, lower=True), expected)


@orders(2)
@pytest.mark.parametrize("size", [1, 7])
def test_trsm_solves_in_place_from_the_lower_triangle(order, size):
    lower = np.tril(random(size, size, "C")) + size * np.eye(size) * 4
    b = random(size, 11, order[1])
    given = np.array(np.where(np.tri(size), lower, np.nan), order=order[0])
    expected = np.linalg.solve(lower, b)
    operators.trsm(given, b, out=b)
    np.testing.assert_allclose(b, expected, atol=1e-12)


@orders(1)
def test_potrf_factors_in_place_from_the_lower_triangle(order):
    root = random(9, 20, "C")
    tile = np.array(np.where(np.tri(9), root @ root.T, np.nan), order=order)
    operators.potrf(tile, out=tile)
    np.testing.assert_allclose(tile, np.linalg.cholesky(root @ root.T))
