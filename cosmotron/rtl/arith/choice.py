"""Picks the pipeline that does a job in a given number format."""

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.convert import Conversion, Convert, FromInteger, ToInteger
from cosmotron.rtl.arith.dot import Dot
from cosmotron.rtl.arith.integer import IntegerDot, IntegerLane, IntegerRows, Saturate
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.arith.mx import Decode
from cosmotron.rtl.arith.pipeline import Pipelined
from cosmotron.rtl.arith.row_max import RowMax
from cosmotron.rtl.arith.row_sum import RowSum
from cosmotron.rtl.arith.rows import RowReducer
from cosmotron.rtl.verilog.library import shared


def lane_for(name: str, format: Format) -> Pipelined:
    return shared(IntegerLane, name, format) if format.is_integer else shared(Lane, name)


def dot_for(factors: Factors, terms: int) -> Pipelined:
    if factors.is_integer:
        return shared(IntegerDot, factors, terms)
    return shared(Dot, factors, terms)


def converter_for(source: Format, target: Format) -> Conversion:
    """The front end leads any other pair of formats through FP32."""
    kind: type[Conversion]
    if source.is_scaled:
        kind = Decode
    elif source.is_integer:
        kind = Saturate if target.is_integer else FromInteger
    else:
        kind = ToInteger if target.is_integer else Convert
    return shared(kind, source, target)


def reducer_for(name: str, tiles: Stream) -> RowReducer:
    if tiles.tile.format.is_integer:
        return shared(IntegerRows, name, tiles.lanes)
    if name == "max":
        return shared(RowMax, tiles.lanes)
    return shared(RowSum, tiles.lanes, tiles.row_beats)
