"""A multiplier for chips that have no DSPs."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from ..multiply_accumulate import Term, build_adder_tree
from ..ranges import Range

CHAIN_BITS = 4  # longer chains save few LUTs, and are slower than a plain product


def build_shift_add_product(m: Module, x: Term, w: Term, prefix: str = "") -> Term:
    """Build ``x·w`` from chains of conditional adders, whose names start with ``prefix``.

    One LUT and its carry can both add and select, so this is half the size of a plain product.
    """
    signed_w = w.value if w.value.shape().signed else Cat(w.value, 0).as_signed()
    chains = []
    for first in range(0, len(x.value), CHAIN_BITS):
        digit = x.value[first : first + CHAIN_BITS]
        if x.value.shape().signed and first + CHAIN_BITS >= len(x.value):
            digit = digit.as_signed()
        value = _build_chain(m, digit, signed_w, first, prefix)
        chain = Term(value, Range.from_shape(digit.shape()) * w.range)
        chains.append(chain.multiply_constant(1 << first))
    product = x.range * w.range
    return Term(product.truncate_value(build_adder_tree(chains).value), product)


def _build_chain(m: Module, digit: Value, w: Value, first: int, prefix: str) -> Value:
    """Long multiplication. Each step retires one low bit, so no adder grows wider than ``w``."""
    low_bits, high_bits = [], Const(0)
    for position, bit in enumerate(digit, 1):
        is_sign = digit.shape().signed and position == len(digit)
        selected = Mux(bit, high_bits - w if is_sign else high_bits + w, high_bits)
        total = Signal(selected.shape(), name=f"{prefix}partial{first + position}")
        m.d.comb += total.eq(selected)
        low_bits.append(total[0])
        high_bits = total[1:].as_signed()
    return Cat(*low_bits, high_bits).as_signed()
