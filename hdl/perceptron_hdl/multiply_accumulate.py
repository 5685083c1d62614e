"""Multiply-accumulate, with weights that can change at run time."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .adders.signed_digits import recode_weight
from .ranges import Range

MAX_FAN_IN = 5  # terms per pipeline stage; adding them takes about as long as a multiplication
SIGN_RANGE = Range(-1, 1)


class Term(NamedTuple):
    """A value, and a range that contains it."""

    value: Value
    range: Range

    def add_term(self, other: Term) -> Term:
        total = self.range + other.range
        return Term(total.truncate_value(self.value + other.value), total)

    def multiply_term(self, other: Term) -> Term:
        """Return the product. If this term is −1, 0 or +1, it is built as a multiplexer."""
        product = self.range * other.range
        if self.range == SIGN_RANGE:
            negative, nonzero = self.value[1], self.value[0]
            value = Mux(negative, -other.value, Mux(nonzero, other.value, 0))
        else:
            value = self.value * other.value
        return Term(product.truncate_value(value), product)

    def multiply_constant(self, factor: int) -> Term:
        """Return the product with ``factor`` from shifts and adders, which never use a DSP."""
        value: Value | None = None
        for _, shift, negative in reversed(recode_weight(factor, 2)):
            part = self.value.shift_left(shift)
            if value is None:
                value = -part if negative else part
            else:
                value = value - part if negative else value + part
        product = self.range * Range.from_value(factor)
        return Term(Const(0) if value is None else product.truncate_value(value), product)

    def add_register(self, m: Module, name: str) -> Term:
        """Return the term delayed by one cycle, in a register that has no reset."""
        register = Signal(self.range.shape, name=name, reset_less=True)
        m.d.sync += register.eq(self.value)
        return Term(register, self.range)


def build_mux_tree(values: Sequence[Value], index: Value) -> Value:
    """Return ``values[index]``, or 0 for a larger index, from a tree of 2:1 multiplexers."""
    if not values or not len(index):
        return values[0] if values else Const(0)
    half = 1 << len(index) - 1
    return Mux(
        index[-1],
        build_mux_tree(values[half:], index[:-1]),
        build_mux_tree(values[:half], index[:-1]),
    )


def build_adder_tree(terms: Sequence[Term]) -> Term:
    """Return the sum of ``terms`` from a balanced tree of adders of minimal width."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return build_adder_tree(terms[:half]).add_term(build_adder_tree(terms[half:]))


def count_tree_stages(count: int, sums: int = 1) -> int:
    """Return the number of stages that reduce ``count`` terms to ``sums`` partial sums."""
    return next(stages for stages in range(count) if sums * MAX_FAN_IN**stages >= count)


def build_pipelined_tree(m: Module, terms: Sequence[Term], stages: int, name: str) -> Term:
    """Return the sum of ``terms`` from ``stages`` registered stages of about equal depth."""
    for remaining in range(stages, 0, -1):
        fan_in = next(n for n in range(1, MAX_FAN_IN + 1) if n**remaining >= len(terms))
        sums = -(-len(terms) // fan_in)
        names = (
            [f"{name}_stage{stages - remaining + 1}_{i}" for i in range(sums)]
            if remaining > 1
            else [name]
        )
        terms = [
            build_adder_tree(terms[i::sums]).add_register(m, part) for i, part in enumerate(names)
        ]
    (total,) = terms
    return total


class MultiplyAccumulate(wiring.Component):
    """The weighted sum ``u = b·one + x1·w1 + … + xn·wn``.

    Combinational. ``u`` is wide enough for any inputs and weights in their ranges.

    Parameters
    ----------
    count
        The number of inputs.
    x_range, w_range
        The range of each input, and of each weight and the bias.
    one
        The constant that the bias multiplies: a power of two, or 0 for no bias.

    Members
    -------
    x : In(x_range.shape).array(count)
        The inputs.
    w : In(w_range.shape).array(count)
        The weights.
    b : In(w_range.shape)
        The bias.
    u : Out(...)
        The sum.
    """

    def __init__(self, *, count: int, x_range: Range, w_range: Range, one: int = 1) -> None:
        if one < 0 or one & one - 1:
            raise ValueError(f"one must be a power of two, not {one}")
        self.x_range, self.w_range, self.one = x_range, w_range, one
        u_range = x_range * w_range * Range.from_value(count) + w_range * Range.from_value(one)
        super().__init__(
            {
                "x": In(x_range.shape).array(count),
                "w": In(w_range.shape).array(count),
                "b": In(w_range.shape),
                "u": Out(u_range.shape),
            }
        )
        for number, (x, w) in enumerate(zip(self.x, self.w, strict=True), 1):
            x.name, w.name = f"x{number}", f"w{number}"

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bias = [Term(self.b, self.w_range).multiply_constant(self.one)] if self.one else []
        products = [
            Term(x, self.x_range).multiply_term(Term(w, self.w_range))
            for x, w in zip(self.x, self.w, strict=True)
        ]
        m.d.comb += self.u.eq(build_adder_tree([*bias, *products]).value)
        return m
