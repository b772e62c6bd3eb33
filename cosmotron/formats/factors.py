"""The formats on the two sides of `@`, and the one in which they are multiplied."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from cosmotron.formats.format import BF16, FP8, FP8_E5M2, FP16, FP32, FP64, Format, integer_format

_MULTIPLIERS = (FP8, FP8_E5M2, FP16, BF16, FP32, FP64)


@dataclass(frozen=True)
class Factors:
    a: Format
    b: Format

    @property
    def is_integer(self) -> bool:
        return self.a.is_integer and self.b.is_integer

    @property
    def is_scaled(self) -> bool:
        return self.a.is_scaled or self.b.is_scaled

    @property
    def common(self) -> Format:
        """The narrowest floating-point multiplier that takes the elements of both exactly."""
        return _narrowest(self.a.element, self.b.element)

    @property
    def widens(self) -> bool:
        """Whether an element changes its format in front of a floating-point multiplier."""
        return not self.a.element == self.b.element == self.common

    @property
    def family(self) -> object:
        """Products of one family can run on the same multipliers, those of `enclosing`."""
        return self if self.is_scaled else "integers" if self.is_integer else self.common

    def __str__(self) -> str:
        return str(self.a) if self.a == self.b else f"{self.a}_{self.b}"


@cache
def _narrowest(a: Format, b: Format) -> Format:
    return next(f for f in _MULTIPLIERS if f.holds(a) and f.holds(b))


def enclosing(family: Collection[Factors]) -> Factors:
    """The formats that hold the operands of all these exactly."""
    first, *others = set(family)
    if not others:
        return first
    if not first.is_integer:
        return Factors(first.common, first.common)

    def holding(formats: list[Format]) -> Format:
        signed = any(format.signed for format in formats)
        return integer_format(max(f.bits + (signed and not f.signed) for f in formats), signed)

    return Factors(holding([each.a for each in family]), holding([each.b for each in family]))
