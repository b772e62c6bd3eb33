"""The table of number formats. docs/extending.md shows how to add one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes
import numpy as np

MX_BLOCK = 32
SCALE_BITS = 8
SCALE_BIAS = 127
NAN_SCALE = 0xFF
SCALE_RULES = ("rceil", "floor")


@dataclass(frozen=True)
class Format:
    """A sign, an exponent and a fraction, as in IEEE 754. With no exponent it is an integer."""

    name: str
    exponent_bits: int
    fraction_bits: int
    dtype: Any = field(default=None, repr=False, compare=False)
    """The numpy type with the same bit patterns, or an integer's values. An MX format has none."""
    dot_fraction_bits: int = field(default=0, repr=False, compare=False)
    """The bits that a fused dot product keeps below the unit of its largest exponent."""
    aliases: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Other names by which a spec may ask for it."""
    largest_code: int = 0
    """In the formats of the Open Compute Project, the bit pattern of the largest finite element.

    Conversions to them saturate.
    """
    scale_rule: str | None = None
    """In an OCP Microscaling (MX) format, each `MX_BLOCK` elements share a power-of-two scale.

    This is how a quantizer chooses it: one of `SCALE_RULES`.
    """
    signed: bool = True

    @property
    def is_integer(self) -> bool:
        return not self.exponent_bits

    @property
    def is_scaled(self) -> bool:
        return self.scale_rule is not None

    @property
    def element(self) -> Format:
        """The format of one element without its scale."""
        return _MX_ELEMENTS[self.exponent_bits] if self.is_scaled else self

    @property
    def wide(self) -> Format:
        """The format in which sums of products, and all other arithmetic, are computed."""
        return INT32 if self.is_integer else self if self.bits > FP32.bits else FP32

    @property
    def stored_bits(self) -> int:
        """What one element takes in memory. Scales lie in an array of their own."""
        return self.signed + self.exponent_bits + self.fraction_bits

    @property
    def stored_bytes(self) -> int:
        """The size of the smallest piece of a tensor that has an address."""
        return -(-self.stored_bits // 8)

    @property
    def packed(self) -> int:
        """The elements in that piece. They follow each other along the last axis, lowest first."""
        return max(8 // self.stored_bits, 1)

    @property
    def bits(self) -> int:
        """What one element takes on chip, where it has a copy of its scale above its code."""
        return self.stored_bits + SCALE_BITS * self.is_scaled

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def top_exponent(self) -> int:
        """The exponent of the largest finite element."""
        return (self._largest_code >> self.fraction_bits) - self.bias

    @property
    def largest(self) -> float:
        """The largest finite value, under the largest scale if there is one."""
        one = 1 << self.fraction_bits
        if self.is_integer:
            return one - 1
        exponent = self.top_exponent + SCALE_BIAS * self.is_scaled
        return (1 + self._largest_code % one / one) * 2.0**exponent

    @property
    def lowest(self) -> float:
        return -self.largest - self.is_integer if self.signed else 0

    @property
    def infinity_code(self) -> int:
        return ((1 << self.exponent_bits) - 1) << self.fraction_bits

    @property
    def has_infinity(self) -> bool:
        return not self.is_integer and self._largest_code < self.infinity_code

    @property
    def has_nan(self) -> bool:
        return not self.is_integer and self._largest_code < (1 << self.stored_bits - 1) - 1

    def holds(self, other: Format) -> bool:
        """Whether every value of `other` is one of this format. Neither has scales."""
        if self.is_integer:
            precise = other.is_integer
        else:
            precise = other.fraction_bits <= self.fraction_bits + other.is_integer
        return precise and self.lowest <= other.lowest and other.largest <= self.largest

    @property
    def _largest_code(self) -> int:
        return self.largest_code or self.infinity_code - 1

    def __str__(self) -> str:
        return self.name


def integer_format(bits: int, signed: bool = True) -> Format:
    """Tensors have a few widths. A computed operand of `@` may have any."""
    kind = "int" if signed else "uint"
    dtype = np.dtype(f"{kind}{8 if bits <= 8 else 32}").type
    return Format(f"{kind}{bits}", 0, bits - signed, dtype, signed=signed)


FP16 = Format("fp16", 5, 10, np.float16, 25, aliases=("float16", "f16", "half"))
BF16 = Format("bf16", 8, 7, ml_dtypes.bfloat16, 25, aliases=("bfloat16",))
FP32 = Format("fp32", 8, 23, np.float32, 32, aliases=("float32", "f32"))
FP64 = Format("fp64", 11, 52, np.float64, aliases=("float64", "f64", "double"))

INT4, INT8, INT32 = integer_format(4), integer_format(8), integer_format(32)
UINT4, UINT8 = integer_format(4, signed=False), integer_format(8, signed=False)

FP8 = Format("fp8", 4, 3, ml_dtypes.float8_e4m3fn, 34, ("fp8-e4m3", "e4m3"), largest_code=0x7E)
"""It has no infinities: its top exponent holds numbers, and NaN only with a fraction of all 1s."""
FP8_E5M2 = Format("fp8-e5m2", 5, 2, ml_dtypes.float8_e5m2, 25, ("e5m2",), largest_code=0x7B)
E2M1 = Format("e2m1", 2, 1, ml_dtypes.float4_e2m1fn, largest_code=0x7)
"""The element of MXFP4. Every code is a number."""

_MX_ELEMENTS = {element.exponent_bits: element for element in (FP8, FP8_E5M2, E2M1)}


def _microscaled(element: Format, name: str, *aliases: str) -> Format:
    return replace(element, name=name, dtype=None, aliases=aliases, scale_rule="rceil")


MXFP8 = _microscaled(FP8, "mxfp8", "mxfp8-e4m3")
MXFP8_E5M2 = _microscaled(FP8_E5M2, "mxfp8-e5m2")
MXFP4 = _microscaled(E2M1, "mxfp4", "mxfp4-e2m1")

FORMATS = {
    format.name: format
    for family in (
        (FP16, BF16, FP32, FP64, FP8, FP8_E5M2),
        (INT8, UINT8, INT4, UINT4, INT32),
        (MXFP8, MXFP8_E5M2, MXFP4),
    )
    for format in family
}
