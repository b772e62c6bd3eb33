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
    """The numpy type with the same bit patterns. An MX format has none."""
    dot_fraction_bits: int = field(default=0, repr=False, compare=False)
    """The bits that a fused dot product keeps below the unit of its largest exponent."""
    aliases: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Other names by which a spec may ask for it."""
    largest_code: int = 0
    """The bit pattern of the largest finite element, where IEEE 754 does not decide it."""
    scale_rule: str | None = None
    """In an OCP Microscaling (MX) format, each `MX_BLOCK` elements share a power-of-two scale.

    This is how a quantizer chooses it: one of `SCALE_RULES`.
    """

    @property
    def is_integer(self) -> bool:
        return not self.exponent_bits

    @property
    def is_scaled(self) -> bool:
        return self.scale_rule is not None

    @property
    def element(self) -> Format:
        """The format of one element without its scale."""
        if not self.is_scaled:
            return self
        return replace(self, name=f"e{self.exponent_bits}m{self.fraction_bits}", scale_rule=None)

    @property
    def wide(self) -> Format:
        """The format in which sums of products, and all other arithmetic, are computed."""
        return INT32 if self.is_integer else self if self.bits > FP32.bits else FP32

    @property
    def stored_bits(self) -> int:
        """What one element takes in memory. Scales lie in an array of their own."""
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def stored_bytes(self) -> int:
        return self.stored_bits // 8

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
        return -self.largest - self.is_integer

    @property
    def _largest_code(self) -> int:
        infinity = ((1 << self.exponent_bits) - 1) << self.fraction_bits
        return self.largest_code or infinity - 1

    def __str__(self) -> str:
        return self.name


FP16 = Format("fp16", 5, 10, np.float16, 25, aliases=("float16", "f16", "half"))
BF16 = Format("bf16", 8, 7, ml_dtypes.bfloat16, 25, aliases=("bfloat16",))
FP32 = Format("fp32", 8, 23, np.float32, 32, aliases=("float32", "f32"))
FP64 = Format("fp64", 11, 52, np.float64, aliases=("float64", "f64", "double"))
INT8 = Format("int8", 0, 7, np.int8)
INT32 = Format("int32", 0, 31, np.int32)
MXFP8 = Format("mxfp8", 4, 3, None, 34, ("mxfp8-e4m3",), largest_code=0x7E, scale_rule="rceil")
MXFP8_E5M2 = Format("mxfp8-e5m2", 5, 2, None, 25, largest_code=0x7B, scale_rule="rceil")

FORMATS = {f.name: f for f in (FP16, BF16, FP32, FP64, INT8, INT32, MXFP8, MXFP8_E5M2)}

E4M3 = MXFP8.element
"""It has no infinities: its top exponent holds numbers, and NaN only with a fraction of all 1s."""
