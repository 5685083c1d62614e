"""The update of a single weight. Every core uses this module."""

from fractions import Fraction

from amaranth.hdl import Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from .learner_parameters import LearnerParameters
from .multiply_accumulate import Term, build_adder_tree, build_mux_tree
from .ranges import Range
from .repeated_modules import RepeatableComponent
from .saturation import detect_overflow, saturate_on_overflow


def multiply_and_round(x: Value, factor: Fraction) -> Value:
    """Return ``x·factor``, rounded to nearest with ties to even. Exact for any ``factor``."""
    if factor.denominator == 1:
        return x if factor == 1 else x * factor.numerator
    fraction_bits = (factor.denominator - 1).bit_length()
    if factor.denominator == 1 << fraction_bits:
        product = x * factor.numerator
    else:
        # A factor such as 0.1 has no finite binary form. Multiply by an approximation, and round
        # to enough fraction bits that exact ties, and no other products, end in one half.
        fraction_bits += 2
        guard_bits = len(x) + 1
        approximation = round(factor * (1 << fraction_bits + guard_bits))
        product = (x * approximation + (1 << guard_bits - 1)).shift_right(guard_bits)
    is_odd = product.shift_right(fraction_bits) & 1
    return (product + ((1 << fraction_bits - 1) - 1) + is_odd).shift_right(fraction_bits)


def compute_weighted_range(parameters: LearnerParameters, x_range: Range) -> Range:
    """Return the range of :func:`apply_class_factor` for a feature in ``x_range``."""
    return x_range * Range(min(parameters.class_factors), max(parameters.class_factors))


def apply_class_factor(parameters: LearnerParameters, x: Term, target: Value) -> Term:
    """Return ``x * parameters.class_factors[target]`` from shifts and adders, with no DSP."""
    factors, product_range = parameters.class_factors, compute_weighted_range(parameters, x.range)
    if max(factors) == 1:
        return x
    if len(factors) == 2:
        product = build_mux_tree([x.multiply_constant(factor).value for factor in factors], target)
    else:
        factor = build_mux_tree([Const(factor) for factor in factors], target)
        partial_products = [
            Term(Mux(factor[bit], x.value, 0), x.range | Range(0, 0)).multiply_constant(1 << bit)
            for bit in range(len(factor))
            if any(factor >> bit & 1 for factor in factors)
        ]
        product = build_adder_tree(partial_products).value
    return Term(product_range.truncate_value(product), product_range)


class WeightUpdate(RepeatableComponent):
    """Computes a weight's value after an update: ``w ± step·x``, saturated.

    The sign depends only on the target: plus for 1, and minus for 0. The result is therefore
    computed in parallel with the sum that decides whether the core stores it.

    Parameters
    ----------
    shape
        The signed shape of the weight.
    x_range
        The range of the feature.
    step
        The learning rate, in weight codes per feature code.
    pipelined
        If true, the outputs follow ``x`` and ``target`` by two cycles, and ``w`` by one.
        Otherwise the component is combinational.

    Members
    -------
    w : In(shape)
        The weight.
    x : In(x_range.shape)
        The feature that it multiplies.
    target : In(1)
        The sample's target. With a neuron for each class, 1 for the target class's neuron.
    w_next : Out(shape)
        The new weight. It saturates at the limits of ``shape``, and never wraps.
    clipped : Out(1)
        1 when it saturated.
    """

    def __init__(
        self, *, shape: Shape, x_range: Range, step: Fraction = Fraction(1), pipelined: bool = False
    ) -> None:
        self.x_range, self.step, self.pipelined = x_range, step, pipelined
        self.structure_key = shape.width, x_range, step, pipelined
        super().__init__(
            {
                "w": In(shape),
                "x": In(x_range.shape),
                "target": In(1),
                "w_next": Out(shape),
                "clipped": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape = self.w.shape()

        def add_stage(term: Term, name: str) -> Term:
            return term.add_register(m, name) if self.pipelined else term

        size_range = Range(
            round(self.x_range.low * self.step), round(self.x_range.high * self.step)
        )
        size = Signal(signed(size_range.signed_bits))
        m.d.comb += size.eq(size_range.truncate_value(multiply_and_round(self.x, self.step)))

        # −size is ~size + 1. The 1 enters as the carry input, so negation needs no second adder.
        change_range = size_range | -size_range
        change = add_stage(
            Term(Mux(self.target, size, ~size), change_range + Range(-1, 0)), "change"
        )
        carry = add_stage(Term(~self.target, Range(0, 1)), "carry")
        total_range = Range.from_shape(shape) + change_range
        exact_sum = total_range.truncate_value(self.w + change.value + carry.value)
        total = add_stage(Term(exact_sum, total_range), "total")
        unsaturated = Signal(total.value.shape(), name="moved")
        m.d.comb += [
            unsaturated.eq(total.value),
            self.clipped.eq(detect_overflow(unsaturated, shape)),
            self.w_next.eq(saturate_on_overflow(unsaturated, shape, self.clipped)),
        ]
        return m
