"""Fixed-point number formats: a number is an integer code times a power of two."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from amaranth.hdl import Shape

from .ranges import Range

MAX_BITS = 128


@dataclass(frozen=True)
class Format:
    """``SQ3.5`` has 3 integer bits, including the sign, and 5 fraction bits."""

    signed: bool
    integer_bits: int
    fraction_bits: int

    def __post_init__(self) -> None:
        if self.signed and self.integer_bits < 1:
            raise ValueError(
                f"format {self} has no bit for the sign, which counts as an integer bit; "
                f"use SQ1.{self.fraction_bits}"
            )
        if min(self.integer_bits, self.fraction_bits) < 0 or not 1 <= self.width <= MAX_BITS:
            raise ValueError(f"a format has 1 to {MAX_BITS} bits, not {self.width}; try SQ4.4")

    @classmethod
    def parse(cls, text: str | Format) -> Self:
        """Parse ``text`` such as ``SQ3.5``, ``UQ8.0``, ``s8`` or ``u8``, in either letter case."""
        match = re.fullmatch(r"([su])(?:q(\d{1,9})\.(\d{1,9})|(\d{1,9}))", str(text).strip(), re.I)
        if not match:
            raise ValueError(
                f"{text!r} is not a number format; write it like SQ4.4, UQ1.7, s8 or u8"
            )
        sign, integer_bits, fraction_bits, total_bits = match.groups()
        return cls(sign in "sS", int(integer_bits or total_bits), int(fraction_bits or 0))

    def __str__(self) -> str:
        return f"{'S' if self.signed else 'U'}Q{self.integer_bits}.{self.fraction_bits}"

    @property
    def width(self) -> int:
        return self.integer_bits + self.fraction_bits

    @property
    def shape(self) -> Shape:
        return Shape(self.width, self.signed)

    @property
    def code_range(self) -> Range:
        return Range.from_shape(self.shape)

    @property
    def unit(self) -> Fraction:
        """The value of code 1."""
        return Fraction(1, 1 << self.fraction_bits)

    @property
    def value_limits(self) -> tuple[float, float]:
        """The minimum and the maximum real value."""
        return float(self.code_range.low * self.unit), float(self.code_range.high * self.unit)


LOGIC = Format(signed=False, integer_bits=1, fraction_bits=0)
