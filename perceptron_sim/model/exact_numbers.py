"""Exact parsing of numbers as fractions: 0.1 is 1/10, not the nearest float."""

import operator
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from math import gcd, lcm
from typing import Any

import numpy as np

Number = str | int | float | Fraction | Decimal

MAX_EXPONENT = 100


def parse_exact_number(value: Number, name: str) -> Fraction:
    """Return ``value``, a decimal or a quotient of two, as a fraction. Errors call it ``name``."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    text = str(value).strip().replace("−", "-")
    numerator, slash, denominator = text.partition("/")
    if slash and "/" not in denominator and (divisor := parse_exact_number(denominator, name)):
        return parse_exact_number(numerator, name) / divisor
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(f"{name} must be a number such as 0.5 or 1/3, not {text!r}") from None
    if not number.is_finite():
        raise ValueError(f"{name} must be a finite number such as 0.5, not {text}")
    if number and abs(number.adjusted()) > MAX_EXPONENT:
        raise ValueError(
            f"{name} must be 0 or of a size from 1e-{MAX_EXPONENT} to 1e{MAX_EXPONENT}, not {text}"
        )
    return Fraction(number) if number else Fraction(0)


def parse_exact_numbers(values: str | Iterable[Number], name: str) -> tuple[Fraction, ...]:
    """Parse a sequence or comma-separated text. Errors give ``name`` and the number's position."""
    if isinstance(values, str):
        values = values.strip().strip("[]()").split(",")
    items = np.ravel(np.asarray(values, None if isinstance(values, np.ndarray) else object))
    return tuple(
        parse_exact_number(item, f"{name} {position}") for position, item in enumerate(items, 1)
    )


def validate_integer(value: Any, name: str) -> Any:
    """Return ``value`` as a Python integer, which cannot overflow in a shift. None stays None."""
    try:
        return None if value is None else operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, not {value!r}") from None


def parse_learning_rate(value: Number) -> Fraction:
    """Return ``value`` as a fraction in (0, 1]."""
    rate = parse_exact_number(value, "the rate")
    if not 0 < rate <= 1:
        raise ValueError(f"the rate must be above 0 and at most 1, not {value}; try `rate=0.1`")
    return rate


def find_common_unit(values: Iterable[Fraction]) -> Fraction:
    """Return the greatest common divisor of ``values``, or 1 if all are 0."""
    nonzero = [value for value in values if value] or [Fraction(1)]
    return Fraction(gcd(*(v.numerator for v in nonzero)), lcm(*(v.denominator for v in nonzero)))
