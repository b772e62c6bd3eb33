"""What each arithmetic pipeline takes of an FPGA, as Yosys maps it when it stands alone."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import INT32, Format
from cosmotron.ops.elementwise import ELEMENTWISE
from cosmotron.ops.pairing import DspBits, pair_fits, pair_overlap


class Logic(NamedTuple):
    lut6s: float
    """On Xilinx."""
    lut4s: float
    """On ECP5."""
    flip_flops: float = 0
    xilinx_dsps: int = 0
    ecp5_dsps: int = 0
    memory_bits: int = 0
    """Of the tables and queues inside a pipeline. They count as storage alone."""

    def luts(self, family: str) -> float:
        return self.lut4s if family == "ecp5" else self.lut6s

    def dsps(self, family: str) -> int:
        return self.ecp5_dsps if family == "ecp5" else self.xilinx_dsps


def _pipeline(luts: float, flip_flops: float, xilinx_dsps: int = 0, ecp5_dsps: int = 0) -> Logic:
    return Logic(luts, 1.85 * luts, flip_flops, xilinx_dsps, ecp5_dsps)


class _Dot(NamedTuple):
    lone: Logic
    """A dot product of one term, which aligns and adds nothing."""
    shared: Logic
    term: Logic


_DOTS = {
    "fp16": _Dot(_pipeline(144, 160, 1, 1), _pipeline(155, 30), _pipeline(130, 200, 1, 1)),
    "bf16": _Dot(_pipeline(208, 190, 1, 1), _pipeline(260, 60), _pipeline(131, 190, 1, 1)),
    "fp32": _Dot(_pipeline(271, 280, 2, 4), _pipeline(200, 30), _pipeline(224, 320, 2, 4)),
    "int8": _Dot(_pipeline(0, 16, 1, 1), _pipeline(-17, -17), _pipeline(17, 34, 1, 1)),
    "fp8": _Dot(_pipeline(168, 170), _pipeline(240, 130), _pipeline(92, 123)),
    "fp8-e5m2": _Dot(_pipeline(175, 165), _pipeline(270, 100), _pipeline(104, 120)),
}

_DSP, _PAIR_BIT = _pipeline(0, 0, 1, 1), _pipeline(1.6, 3.9)
_OVERLAP_BIT, _ROW_BIT = _pipeline(2.5, 2), _pipeline(0.8, 1.05)

_CONVERT_RANGE, _CONVERT_OTHER = _pipeline(70, 80), _pipeline(15, 48)
_WIDENING = _pipeline(33, 17)
_DECODE, _QUANTIZE = _pipeline(118, 95), _pipeline(168, 150)
_ROW_SUM, _ROW_SUM_LANE = _pipeline(300, 280), _pipeline(180, 200)
_ROW_MAX_LANE, _INTEGER_ROW_LANE = _pipeline(96, 80), _pipeline(42, 66)


def dots(factors: Factors, terms: Any, count: Any, dsp: DspBits | None) -> list[tuple[Logic, Any]]:
    """The parts of `count` dot products, each with how many there are. Takes arrays too."""
    name = "int8" if factors.is_integer else factors.common.name
    dot = _DOTS.get(name, _DOTS["fp32"])  # FP64 runs only in software.
    pairs = count // 2 * pair_fits(factors, dsp)
    single = count - 2 * pairs
    several = (terms > 1) * single
    parts = [(dot.lone, single - several), (dot.shared, several), (dot.term, several * terms)]
    if not factors.is_integer and factors.widens:
        # Four bits widen in the LUTs that unpack the result anyway.
        wider = (f.element for f in (factors.a, factors.b) if f.stored_bits > 4)
        parts.append((_WIDENING, count * terms * sum(f != factors.common for f in wider)))
    return parts + _pairs(factors, terms, pairs, dsp) if dsp and np.any(pairs) else parts


def _pairs(factors: Factors, terms: Any, pairs: Any, dsp: DspBits) -> list[tuple[Logic, Any]]:
    """Two dot products on one row of DSPs, and the sum of `a` that all such pairs share."""
    bits = factors.a.bits + factors.b.bits
    return [
        (_DSP, pairs * terms),
        (_PAIR_BIT, pairs * (terms + 1) * bits),
        (_OVERLAP_BIT, pairs * terms * pair_overlap(factors, dsp)),
        (_ROW_BIT, (pairs > 0) * factors.b.signed * terms * factors.a.bits),
    ]


def lane(name: str, source: Format, target: Format) -> Logic:
    """An operator on one element a cycle."""
    if name != "convert":
        cost = ELEMENTWISE[name].cost(target)
        share = min(target.bits / INT32.bits, 1)
        dsps = cost.dsps, cost.ecp5_dsps or cost.dsps
        logic = _pipeline(share * cost.luts, share * cost.flip_flops, *dsps)
        return logic._replace(lut4s=cost.ecp5_luts or logic.lut4s, memory_bits=cost.table_bits)
    if source == target:
        return Logic(0, 0)
    if target.is_scaled:
        return _QUANTIZE
    if source.is_scaled:
        return _DECODE
    if source.is_integer and not target.is_integer:
        return _pipeline(7 * source.bits, 22 + 3.75 * source.bits)
    if target.is_integer and not source.is_integer:
        return _pipeline(12 + 6.6 * target.bits, 16 + 2.7 * target.bits)
    moves_exponent = source.exponent_bits != target.exponent_bits
    return _CONVERT_RANGE if moves_exponent else _CONVERT_OTHER


def reducer(name: str, format: Format, lanes: int) -> list[tuple[Logic, Any]]:
    if format.is_integer:
        return [(_INTEGER_ROW_LANE, lanes)]
    return [(_ROW_MAX_LANE, lanes)] if name == "max" else [(_ROW_SUM, 1), (_ROW_SUM_LANE, lanes)]
