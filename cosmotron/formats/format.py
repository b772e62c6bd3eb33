"""The number formats that tensors and tiles are held in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """An IEEE 754 style binary format: sign, exponent and fraction, with subnormals."""

    name: str
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def largest(self) -> float:
        """The largest finite value."""
        return (2 - 2.0**-self.fraction_bits) * 2.0**self.bias

    @property
    def stored_bytes(self) -> int:
        """What one element takes in memory."""
        return self.bits // 8

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class IntegerFormat(Format):
    """Two's complement: no exponent, and every bit but the sign counts as fraction."""

    @property
    def largest(self) -> float:
        return (1 << self.fraction_bits) - 1


@dataclass(frozen=True)
class MxFormat(Format):
    """OCP Microscaling: FP8 elements, of which each `MX_BLOCK` share one power-of-two scale.

    On chip an element is a 16-bit word, with a copy of its block's scale above its code.
    """

    largest_code: int
    rule: str = "rceil"
    """How a quantizer chooses a block's scale: one of `SCALE_RULES`."""

    @property
    def bits(self) -> int:
        return 16

    @property
    def stored_bytes(self) -> int:
        return 1

    @property
    def element(self) -> Format:
        name = f"e{self.exponent_bits}m{self.fraction_bits}"
        return Format(name, self.exponent_bits, self.fraction_bits)

    @property
    def top_exponent(self) -> int:
        """That of the largest element, which is 1.75 times a power of two in both formats."""
        return (self.largest_code >> self.fraction_bits) - self.bias

    @property
    def largest(self) -> float:
        return 1.75 * 2.0 ** (self.top_exponent + SCALE_BIAS)


MX_BLOCK = 32
SCALE_BIAS = 127
NAN_SCALE = 0xFF
SCALE_RULES = ("rceil", "floor")


FP16 = Format("fp16", 5, 10)
BF16 = Format("bf16", 8, 7)
FP32 = Format("fp32", 8, 23)
FP64 = Format("fp64", 11, 52)
INT8 = IntegerFormat("int8", 0, 7)
INT32 = IntegerFormat("int32", 0, 31)
MXFP8 = MxFormat("mxfp8", 4, 3, largest_code=0x7E)
MXFP8_E5M2 = MxFormat("mxfp8-e5m2", 5, 2, largest_code=0x7B)

E4M3 = MXFP8.element
"""It has no infinities: its top exponent holds numbers, and NaN only with a fraction of all 1s."""

FORMATS = {f.name: f for f in (FP16, BF16, FP32, FP64, INT8, INT32, MXFP8, MXFP8_E5M2)}
