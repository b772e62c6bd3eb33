import pytest

from cosmotron.ops.operation import Reduce
from tests.rtl.units.check import check_unit, stream


@pytest.mark.parametrize("name", ["max", "sum"])
@pytest.mark.parametrize(("rows", "cols", "lanes"), [(1, 1, 1), (3, 5, 2), (4, 3, 4), (2, 3, 1)])
def test_reduce(name, rows, cols, lanes):
    check_unit(Reduce(name), (stream(rows, cols, lanes),), stream(rows, 1, 1), count=24 // rows)


def test_more_stages():
    check_unit(Reduce("max", stages=3), (stream(3, 5, 2),), stream(3, 1, 1))
