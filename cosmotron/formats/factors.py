"""The formats on the two sides of `@`, and the one in which they are multiplied."""

from dataclasses import dataclass
from functools import cache

from cosmotron.formats.format import BF16, FP8, FP8_E5M2, FP16, FP32, FP64, Format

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

    def __str__(self) -> str:
        return str(self.a) if self.a == self.b else f"{self.a}_{self.b}"


@cache
def _narrowest(a: Format, b: Format) -> Format:
    return next(f for f in _MULTIPLIERS if f.holds(a) and f.holds(b))
