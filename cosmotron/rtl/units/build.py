"""Chooses the unit for an operator."""

from cosmotron.ops.cost import quantizes
from cosmotron.ops.operation import Compute, Elementwise, Matmul, Potrf, Reduce, Transpose, Trsm
from cosmotron.ops.pairing import DspBits
from cosmotron.ops.stream import Stream
from cosmotron.rtl.units.base import Unit
from cosmotron.rtl.units.elementwise import ElementwiseUnit
from cosmotron.rtl.units.elimination import PotrfUnit, TrsmUnit
from cosmotron.rtl.units.matmul import MatmulUnit
from cosmotron.rtl.units.quantize import QuantizeUnit
from cosmotron.rtl.units.reduce import ReduceUnit
from cosmotron.rtl.units.transpose import TransposeUnit


def unit(
    operation: Compute,
    inputs: tuple[Stream, ...],
    output: Stream,
    dsp: DspBits | None = None,
    pooled_lanes: bool = False,
    slow_ram: bool = False,
) -> Unit:
    match operation:
        case Elementwise() if quantizes(inputs, output):
            return QuantizeUnit(operation, inputs[0], output)
        case Elementwise():
            return ElementwiseUnit(operation, inputs, output, pooled_lanes)
        case Matmul():
            return MatmulUnit(operation, inputs, output, dsp, slow_ram)
        case Reduce():
            return ReduceUnit(operation, inputs, output)
        case Transpose():
            return TransposeUnit(inputs[0], output)
        case Trsm():
            return TrsmUnit(operation, inputs, output)
        case Potrf():
            return PotrfUnit(operation, inputs[0], output)
