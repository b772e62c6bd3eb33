"""Picks the pipeline that does a job in a given number format."""

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.convert import Convert, FromInteger, ToInteger
from cosmotron.rtl.arith.dot import Dot
from cosmotron.rtl.arith.integer import IntegerDot, IntegerLane, IntegerRows, Saturate
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.arith.mx import Decode
from cosmotron.rtl.arith.row_max import RowMax
from cosmotron.rtl.arith.row_sum import RowSum
from cosmotron.rtl.verilog.library import shared


def lane_for(name: str, format: Format) -> IntegerLane | Lane:
    return shared(IntegerLane, name) if format.is_integer else shared(Lane, name)


def dot_for(factors: Factors, terms: int) -> IntegerDot | Dot:
    if factors.is_integer:
        return shared(IntegerDot, factors, terms)
    return shared(Dot, factors, terms)


def converter_for(
    source: Format, target: Format
) -> Decode | Saturate | FromInteger | ToInteger | Convert:
    """The front end leads any other pair of formats through FP32."""
    if source.is_scaled:
        return shared(Decode, source)
    if source.is_integer and target.is_integer:
        return shared(Saturate, source, target)
    if source.is_integer:
        return shared(FromInteger, source)
    if target.is_integer:
        return shared(ToInteger, target)
    return shared(Convert, source, target)


def reducer_for(name: str, tiles: Stream) -> IntegerRows | RowMax | RowSum:
    if tiles.tile.format.is_integer:
        return shared(IntegerRows, name, tiles.lanes)
    if name == "max":
        return shared(RowMax, tiles.lanes)
    return shared(RowSum, tiles.lanes, tiles.row_beats)
