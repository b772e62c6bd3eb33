import pytest

from cosmotron.formats.format import FP16
from cosmotron.ops.operation import Transpose
from tests.rtl.units.check import check_unit, stream


@pytest.mark.parametrize(
    ("rows", "cols", "before", "after"),
    [(1, 1, 1, 1), (3, 5, 1, 4), (3, 5, 8, 1), (5, 6, 2, 2), (1, 4, 4, 1), (4, 1, 1, 4)],
)
def test_transpose(rows, cols, before, after):
    check_unit(Transpose(), (stream(rows, cols, before, FP16),), stream(cols, rows, after, FP16))
