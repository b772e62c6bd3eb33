"""Two integer products in one DSP: `a * (b1 * 2^shift + b0)` holds `a * b1` above `a * b0`."""

from typing import Any

from cosmotron.formats.factors import Factors
from cosmotron.formats.format import Format

DspBits = tuple[int, int]
"""The widths of the two signed operands of a device's multiplier."""

DSP48E2 = 27, 18

_SHORTEST_SPLIT_DOT = 8
"""From this many terms, a pair of half the length saves enough DSPs to pay for its adders."""


_MOST_OVERLAP = 3
"""So many low bits of a product depend on six bits of its factors, which one LUT takes."""


def pair_overlap(factors: Factors, dsp: DspBits) -> int:
    """The bits by which the low product reaches into the high one, for lack of room."""
    room = max(dsp) - _signed_bits(factors.b)
    return max(factors.a.bits + factors.b.bits - room, 0)


def pair_fits(factors: Factors, dsp: DspBits | None) -> bool:
    """Whether one DSP multiplies an element of `a` by two of `b`."""
    if dsp is None or not factors.is_integer:
        return False
    return _signed_bits(factors.a) <= min(dsp) and pair_overlap(factors, dsp) <= _MOST_OVERLAP


def splits_to_pair(factors: Factors, terms: Any, multipliers: Any, cols: Any) -> Any:
    """Whether a unit of one dot product should have two of half the length. Takes arrays too.

    It takes two columns to share a DSP. A schedule is the same for every device, so this asks
    about the usual one.
    """
    is_long = (terms == multipliers) & (terms >= _SHORTEST_SPLIT_DOT)
    return is_long & (cols % 2 == 0) & pair_fits(factors, DSP48E2)


def _signed_bits(format: Format) -> int:
    return format.bits + (not format.signed)
