# amaranth: UnusedElaboratable=no
import pytest

from cosmotron.formats.format import BF16, FP16
from cosmotron.ops.operation import Elementwise
from cosmotron.rtl.units.elementwise import ElementwiseUnit
from tests.rtl.units.check import check_unit, stream

WHOLE, ROW, COLUMN, SCALAR = stream(3, 5, 2), stream(1, 5, 2), stream(3, 1, 1), stream(1, 1, 1)

CASES = {
    "equal shapes": ("sub", (None, None), (WHOLE, WHOLE), WHOLE),
    "a row and a column": ("max", (None, None), (ROW, COLUMN), WHOLE),
    "a row of one beat": ("min", (None, None), (stream(2, 3, 4), stream(1, 3, 4)), stream(2, 3, 4)),
    "three operands": ("where", (None, None, None), (SCALAR, ROW, WHOLE), WHOLE),
    "an immediate first": ("sub", (0.1, None), (COLUMN,), COLUMN),
    "narrowing": ("convert", (None,), (WHOLE,), stream(3, 5, 2, FP16)),
    "widening a column": ("convert", (None,), (stream(3, 1, 1, BF16),), WHOLE),
    "broadcasting only": ("convert", (None,), (SCALAR,), WHOLE),
}


@pytest.mark.parametrize("case", CASES)
def test_elementwise(case):
    name, immediates, inputs, output = CASES[case]
    check_unit(Elementwise(name, immediates), inputs, output)


def test_scalars_pass_at_one_tile_a_cycle():
    check_unit(Elementwise("div", (None, None)), (SCALAR, SCALAR), SCALAR, count=50)


def test_more_stages():
    check_unit(Elementwise("max", (None, None), stages=4), (ROW, COLUMN), WHOLE)


def test_other_lanes_are_refused():
    with pytest.raises(ValueError, match="needs the lanes of the output 3x5 fp32 by 2"):
        ElementwiseUnit(Elementwise("neg", (None,)), (stream(3, 5, 4),), WHOLE)
