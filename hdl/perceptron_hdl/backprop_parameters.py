"""The parameters of a learner with hidden ReLU layers, which learns by backpropagation."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import islice
from typing import Self, override

from .learner_parameters import LearnerParameters, WeightRows
from .ranges import Range

MAX_HIDDEN_LAYERS = 2
ACTIVATION_INTEGER_BITS = 3
HIDDEN_ERROR_MAGNITUDE = Fraction(1, 2)


@dataclass(frozen=True, kw_only=True)
class BackpropParameters(LearnerParameters):
    """Hidden ReLU layers and an output layer, which all learn. All numbers are integer codes.

    ``initial_weights`` is the output layer. The *operands* of a layer are the constant ``one``,
    followed by the shifted features or by the activations of the previous layer::

        sum = Σ (weight >> truncated_bits) · operand
        activation = min(max(sum >> activation_shift, 0), 8·one − 1)

    The *error* of an output neuron is +1, −1 or 0: the direction of its update. That of a hidden
    neuron is the sign of ``Σ error · (weight >> truncated_bits)`` over the next layer, or 0 if its
    activation is at either limit. An update adds ``error · round(step · operand)`` to each weight,
    with half the ``step`` in the hidden layers. A class weight multiplies ``step`` in every layer.

    Parameters
    ----------
    hidden_weights
        The weights that reset restores in each hidden layer: a row per neuron, with the bias first.
    feature_shift
        The left shift that converts a feature to an operand.
    truncated_bits
        The number of low weight bits that accumulate updates, but do not enter the products.
    activation_shift
        The number of fraction bits of a truncated weight.
    """

    hidden_weights: tuple[WeightRows, ...]
    feature_shift: int = 0
    truncated_bits: int = 0
    activation_shift: int = 0

    def __post_init__(self) -> None:
        if not 1 <= len(self.hidden_weights) <= MAX_HIDDEN_LAYERS or not all(self.hidden_weights):
            raise ValueError(
                f"hidden_weights requires 1 to {MAX_HIDDEN_LAYERS} layers of at least one neuron; "
                f"got the sizes {tuple(map(len, self.hidden_weights))}"
            )
        super().__post_init__()
        if not 0 <= self.truncated_bits <= self.weight_bits - 2:
            raise ValueError(
                f"truncated_bits must be in [0, {self.weight_bits - 2}]; got {self.truncated_bits}"
            )
        if min(self.feature_shift, self.activation_shift) < 0:
            raise ValueError(
                "feature_shift and activation_shift must be 0 or more; "
                f"got {self.feature_shift} and {self.activation_shift}"
            )
        if not self.learns_bias:
            raise ValueError("backpropagation requires learns_bias=True")

    @property
    @override
    def layer_weights(self) -> tuple[WeightRows, ...]:
        return *self.hidden_weights, self.initial_weights

    @override
    def replace_weights(self, rows: WeightRows) -> Self:
        remaining = iter(rows)
        hidden = tuple(tuple(islice(remaining, len(layer))) for layer in self.hidden_weights)
        return replace(self, hidden_weights=hidden, initial_weights=tuple(remaining))

    @property
    def hidden_step(self) -> Fraction:
        return self.step * HIDDEN_ERROR_MAGNITUDE

    @property
    def activation_range(self) -> Range:
        return Range(0, (self.one << ACTIVATION_INTEGER_BITS) - 1)

    @property
    def input_operand_range(self) -> Range:
        """The range of the shifted features."""
        return self.feature_range * Range.from_value(1 << self.feature_shift)

    @property
    def operand_range(self) -> Range:
        return self.input_operand_range | self.activation_range

    @property
    def truncated_weight_range(self) -> Range:
        limits = self.weight_range
        return Range(limits.low >> self.truncated_bits, limits.high >> self.truncated_bits)

    @cached_property
    def layer_sum_ranges(self) -> list[Range]:
        """The range of the sums of each layer."""
        weight = self.truncated_weight_range
        operands = [self.input_operand_range, *[self.activation_range] * len(self.hidden_weights)]
        return [
            weight * operand * Range.from_value(fan_in) + weight * Range.from_value(self.one)
            for operand, fan_in in zip(operands, self.layer_fan_ins, strict=True)
        ]

    @property
    @override
    def sum_range(self) -> Range:
        return self.layer_sum_ranges[-1]

    @property
    def accumulator_range(self) -> Range:
        """The range that holds the sums of every layer."""
        return reduce(Range.__or__, self.layer_sum_ranges)
