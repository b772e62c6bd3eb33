import numpy as np
import pytest

from cosmotron.ops.operation import Potrf, Trsm
from tests.rtl.units.check import check_unit, random_operands, stream


def make_triangular(tiles):
    """A dominant diagonal, and NaN in the triangle that must not be read."""
    size = tiles.data.shape[1]
    tiles.data[:] += 2 * size * np.eye(size, dtype=np.float32) + 2 * np.eye(size, dtype=np.float32)
    tiles.data[:, *np.triu_indices(size, 1)] = np.nan


@pytest.mark.parametrize(
    ("size", "cols", "lanes", "count"),
    [
        (1, 1, (1, 1, 1), 30),
        (1, 3, (1, 4, 2), 8),
        (2, 1, (2, 1, 1), 3),
        (3, 5, (4, 2, 4), 3),
        (3, 25, (1, 8, 1), 2),
    ],
)
def test_trsm(size, cols, lanes, count):
    inputs = stream(size, size, lanes[0]), stream(size, cols, lanes[1])
    operands = random_operands(inputs, count)
    make_triangular(operands[0])
    check_unit(Trsm(), inputs, stream(size, cols, lanes[2]), operands)


@pytest.mark.parametrize(
    ("size", "before", "after", "count"),
    [(1, 1, 1, 30), (2, 1, 2, 4), (5, 8, 2, 3), pytest.param(26, 4, 8, 2, marks=pytest.mark.long)],
)
def test_potrf(size, before, after, count):
    inputs = (stream(size, size, before),)
    operands = random_operands(inputs, count)
    make_triangular(operands[0])
    check_unit(Potrf(), inputs, stream(size, size, after), operands)


def test_more_stages():
    inputs = (stream(2, 2, 1),)
    operands = random_operands(inputs, 2)
    make_triangular(operands[0])
    check_unit(Potrf(stages=2), inputs, inputs[0], operands)


def test_pivots_that_are_not_positive_do_not_hang():
    inputs = (stream(3, 3, 1),)
    operands = random_operands(inputs, 3)
    make_triangular(operands[0])
    operands[0].data[0, 1, 1], operands[0].data[1, 0, 0] = -1, 0
    check_unit(Potrf(), inputs, inputs[0], operands)
