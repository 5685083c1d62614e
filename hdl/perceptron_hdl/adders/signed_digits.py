"""Signed-digit decomposition of weights, for multiple constant multiplication."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

MAX_WINDOW_BITS = 13


class Digit(NamedTuple):
    """``±odd·2**shift``."""

    odd: int
    shift: int
    negative: bool

    @classmethod
    def from_weight(cls, weight: int, shift: int = 0) -> Digit:
        zeros = (weight & -weight).bit_length() - 1
        return cls(abs(weight) >> zeros, shift + zeros, weight < 0)


@lru_cache(1 << 12)
def recode_weight(weight: int, window: int) -> list[Digit]:
    """Return the windowed non-adjacent form of ``weight``, with digits below ``2**(window-1)``."""
    digits, half = [], 1 << window - 1
    while weight:
        shift = (weight & -weight).bit_length() - 1
        digit = ((weight >> shift) + half) % (2 * half) - half
        digits.append(Digit(abs(digit), shift, digit < 0))
        weight -= digit << shift
    return digits


def decompose_weights(widths: Mapping[int, int]) -> dict[int, list[Digit]]:
    """Decompose each odd weight above 1 into digits, and those digits in turn, largest first.

    ``widths`` gives the bits of the number that each weight multiplies. Every digit after the
    first costs a copy of those bits. Wide digits mean few copies, but each distinct digit then
    has its own sum to decompose, so the best window grows with the number of weights.
    """
    widths = {odd: width for odd, width in widths.items() if odd > 1}
    if not widths:
        return {}
    bits, sum_bits = max(widths).bit_length(), max(widths.values()) + 4
    sample = sorted(widths)[:: len(widths) // 64 + 1]

    def estimate_cost(window: int) -> float:
        copies = sum(widths[odd] * (len(recode_weight(odd, window)) - 1) for odd in sample)
        sums = (1 << window - 2) - 1
        return copies * len(widths) / len(sample) + sums * (sum_bits + window)

    window = min(range(2, min(bits, MAX_WINDOW_BITS) + 1), key=estimate_cost)
    small = {odd: width for odd, width in widths.items() if odd < 1 << window - 1}
    result = {}
    for odd in sorted(widths.keys() - small.keys(), reverse=True):
        # Plain powers of two skip a layer of adders, so they win a tie.
        result[odd] = min(recode_weight(odd, 2), recode_weight(odd, window), key=len)
        small |= {digit.odd: sum_bits + window for digit in result[odd]}
    return result | decompose_weights(small)


def list_alternative_digits(odd: int, shared: Collection[int]) -> list[list[Digit]]:
    """List decompositions of ``odd`` into smaller digits. ``shared`` factors are already built."""
    candidates = [recode_weight(odd, window) for window in range(2, odd.bit_length() + 1)]
    for first in (1, *(factor for factor in shared if factor < odd)):
        for shift in range(odd.bit_length() - first.bit_length() + 2):
            for digit in (Digit(first, shift, False), Digit(first, shift, True)):
                remainder = odd - (-1) ** digit.negative * (first << shift)
                other = Digit.from_weight(remainder)
                if other.odd < odd and (other.odd == 1 or other.odd in shared):
                    candidates.append([digit, other])
                elif first == 1 and len(binary_digits := recode_weight(remainder, 2)) == 2:
                    candidates.append([digit, *binary_digits])
    return candidates
