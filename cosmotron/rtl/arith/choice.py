"""Picks the pipeline that does a job in a given number format."""

from typing import Any

from cosmotron.formats.format import Format, IntegerFormat, MxFormat
from cosmotron.ops.stream import Stream
from cosmotron.rtl.arith.convert import Convert
from cosmotron.rtl.arith.dot import Dot
from cosmotron.rtl.arith.integer import IntegerDot, IntegerLane, IntegerRows, Saturate
from cosmotron.rtl.arith.lane import Lane
from cosmotron.rtl.arith.mx import Decode
from cosmotron.rtl.arith.row_max import RowMax
from cosmotron.rtl.arith.row_sum import RowSum
from cosmotron.rtl.verilog.library import shared


def lane_for(name: str, format: Format) -> Any:
    return shared(IntegerLane, name) if isinstance(format, IntegerFormat) else shared(Lane, name)


def dot_for(format: Format, terms: int) -> Any:
    if isinstance(format, IntegerFormat):
        return shared(IntegerDot, format, terms)
    return shared(Dot, format, terms)


def converter_for(source: Format, target: Format) -> Any:
    if isinstance(source, MxFormat):
        return shared(Decode, source)
    if isinstance(source, IntegerFormat):
        return shared(Saturate, source, target)
    return shared(Convert, source, target)


def reducer_for(name: str, tiles: Stream) -> Any:
    if isinstance(tiles.tile.format, IntegerFormat):
        return shared(IntegerRows, name, tiles.lanes)
    if name == "max":
        return shared(RowMax, tiles.lanes)
    return shared(RowSum, tiles.lanes, tiles.row_beats)
