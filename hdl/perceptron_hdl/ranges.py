"""Integer intervals. Every signal width in the hardware is derived from one."""

from dataclasses import dataclass
from typing import Self

from amaranth.hdl import Shape, Value


@dataclass(frozen=True)
class Range:
    """The integers from ``low`` to ``high``, inclusive.

    ``a + b``, ``a - b`` and ``a * b`` are the ranges of the sums, differences and products.
    ``a | b`` is the smallest range that holds both.
    """

    low: int
    high: int

    @classmethod
    def from_shape(cls, shape: Shape) -> Self:
        """Return the range of the values that ``shape`` can hold."""
        low = -(1 << shape.width - 1) if shape.signed else 0
        return cls(low, low + (1 << shape.width) - 1)

    @classmethod
    def from_value(cls, value: int) -> Self:
        return cls(value, value)

    def __contains__(self, value: int) -> bool:
        return self.low <= value <= self.high

    def __or__(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))

    def __neg__(self) -> Range:
        return Range(-self.high, -self.low)

    def __add__(self, other: Range) -> Range:
        return Range(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Range) -> Range:
        return self + -other

    def __mul__(self, other: Range) -> Range:
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Range(min(corners), max(corners))

    def clip_to(self, low: int | None, high: int | None) -> Range:
        """Return the range of ``min(max(x, low), high)``, where None is no limit."""
        ends = [self.low, self.high]
        if low is not None:
            ends = [max(end, low) for end in ends]
        if high is not None:
            ends = [min(end, high) for end in ends]
        return Range(*ends)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def signed_bits(self) -> int:
        """The width of the narrowest two's-complement number that holds the range."""
        return max(self.high, ~self.low, 0).bit_length() + 1

    @property
    def shape(self) -> Shape:
        """The narrowest shape that holds the range."""
        if self.low < 0:
            return Shape(self.signed_bits, signed=True)
        return Shape(max(self.high.bit_length(), 1), signed=False)

    def truncate_value(self, value: Value) -> Value:
        """Return ``value``, which must lie in the range, without its redundant high bits."""
        shape = self.shape
        if len(value) <= shape.width:
            return value
        bits = value[: shape.width]
        return bits.as_signed() if shape.signed else bits
