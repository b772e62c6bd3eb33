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

    def __str__(self) -> str:
        return self.name


FP16 = Format("fp16", 5, 10)
BF16 = Format("bf16", 8, 7)
FP32 = Format("fp32", 8, 23)
FP64 = Format("fp64", 11, 52)

FORMATS = {format.name: format for format in (FP16, BF16, FP32, FP64)}
