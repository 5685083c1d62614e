"""The parameters of a learner, which the cores, the integer model and the export share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import islice
from math import lcm
from typing import Literal, Self

from amaranth.hdl import Shape, signed, unsigned

from .circuit import Circuit
from .feature_maps import Inputs, append_output_layer
from .number_format import MAX_BITS
from .ranges import Range

MAX_CLASSES = 64

type WeightRows = tuple[tuple[int, ...], ...]
"""A layer's weight codes: a row for each neuron, with the bias first."""


def count_output_neurons(class_count: int) -> int:
    """Return 1 for two classes, and otherwise ``class_count``."""
    return 1 if class_count == 2 else class_count


@dataclass(frozen=True)
class LearnerParameters:
    """A trainable layer on a fixed feature map. All numbers are integer codes.

    Parameters
    ----------
    features
        The feature map. Its outputs are the features that the weights multiply.
    one
        The code of a feature of value 1, a power of two. The bias is a weight on this constant.
    initial_weights
        The weights that reset restores: a row for each neuron, with the bias first. Two classes
        have one neuron, and more have one each.
    weight_bits
        The width of each weight and of the bias. They saturate at the ends of its range.
    step
        The learning rate: an update moves a weight by ``step`` times its feature's code. Where
        that is not an integer, it is rounded to nearest, ties to even.
    margin
        A correctly classified sample causes an update if its lead, in sum codes, is below this.
    tie
        The output of a single neuron whose sum is 0.
    learns_bias
        If false, a bias changes only by a write through the weight port.
    margin_port
        If true, the core has an input ``margin``, whose initial value is ``margin``.
    input_bounds
        The expected codes of each input. With them, the core has the output ``out_of_range``.
    class_weights
        If not empty, an update toward the target ``t`` has the step ``step * class_weights[t]``.
    learning_bounds
        If given, a sample with an input code outside its bounds is only classified.
    """

    features: Circuit
    one: int
    initial_weights: WeightRows
    weight_bits: int = 16
    step: Fraction = Fraction(1)
    margin: int = 0
    tie: Literal[0, 1] = 0
    learns_bias: bool = True
    margin_port: bool = False
    input_bounds: tuple[Range, ...] | None = None
    class_weights: tuple[Fraction, ...] = ()
    learning_bounds: tuple[Range, ...] | None = None

    def __post_init__(self) -> None:
        if not 2 <= self.weight_bits <= MAX_BITS:
            raise ValueError(f"weights have 2 to {MAX_BITS} bits, not {self.weight_bits}")
        if not 1 <= self.neuron_count <= MAX_CLASSES or self.neuron_count == 2:
            raise ValueError(
                f"a learner has one neuron for two classes, or one each for 3 to {MAX_CLASSES}, "
                f"not {self.neuron_count}"
            )
        for layer, fan_in in zip(self.layer_weights, self.layer_fan_ins, strict=True):
            if any(len(row) != fan_in + 1 for row in layer):
                raise ValueError(f"each neuron needs a bias and {fan_in:,} weights")
        rows = self.weight_rows
        needed = Range(min(map(min, rows)), max(map(max, rows))).signed_bits
        if needed > self.weight_bits:
            raise ValueError(
                f"the starting weights need {needed} bits, "
                f"more than the {self.weight_bits} given; ask for wider weights"
            )
        if self.step <= 0:
            raise ValueError(f"step must be above 0, not {self.step}")
        if self.margin < 0:
            raise ValueError(f"margin must be 0 or more, not {self.margin}")
        if self.tie not in (0, 1):
            raise ValueError(f"tie must be 0 or 1, not {self.tie}")
        if self.tie and self.neuron_count > 1:
            raise ValueError("a tie of 1 is for two classes; among more, the lowest number wins")
        if self.one < 1 or self.one & self.one - 1:
            raise ValueError(f"one must be a power of two, not {self.one}")
        for name in "input_bounds", "learning_bounds":
            if (bounds := getattr(self, name)) is not None and len(bounds) != self.input_count:
                raise ValueError(f"{name} requires {self.input_count} ranges; got {len(bounds)}")
        weights = self.class_weights
        if weights and (len(weights) != self.class_count or min(weights) <= 0):
            raise ValueError(
                f"class_weights requires {self.class_count} positive numbers; "
                f"got {', '.join(map(str, weights))}"
            )
        if self.features.registers:
            raise ValueError("a learner's features cannot hold registers")

    @classmethod
    def from_zero(
        cls, inputs: Inputs, weight_bits: int = 16, step: Fraction = Fraction(1), classes: int = 2
    ) -> Self:
        """Return a learner of ``classes`` classes on ``inputs``, with all weights 0."""
        if not 2 <= classes <= MAX_CLASSES:
            raise ValueError(f"a learner has 2 to {MAX_CLASSES} classes, not {classes}")
        row = (0,) * (len(inputs.circuit.outputs) + 1)
        rows = (row,) * count_output_neurons(classes)
        return cls(inputs.circuit, inputs.one, rows, weight_bits, step)

    @property
    def neuron_count(self) -> int:
        return len(self.initial_weights)

    @property
    def layer_weights(self) -> tuple[WeightRows, ...]:
        """The initial weights of each layer that learns. The output layer is the last."""
        return (self.initial_weights,)

    @property
    def layer_fan_ins(self) -> tuple[int, ...]:
        """The number of inputs of each layer that learns."""
        return self.feature_count, *map(len, self.layer_weights[:-1])

    @property
    def weight_rows(self) -> WeightRows:
        """The initial weights of all layers, in the order of the weight port's neuron numbers."""
        return tuple(row for layer in self.layer_weights for row in layer)

    @property
    def weight_count(self) -> int:
        """The number of weights and biases that learn."""
        return sum(map(len, self.weight_rows))

    def split_weights(self, weights: Iterable[int]) -> WeightRows:
        """Split a flat sequence of all ``weights`` into rows like ``weight_rows``."""
        codes = iter(weights)
        return tuple(tuple(islice(codes, len(row))) for row in self.weight_rows)

    def replace_weights(self, rows: WeightRows) -> Self:
        """Return the parameters whose ``weight_rows`` are ``rows``."""
        return replace(self, initial_weights=rows)

    @property
    def class_count(self) -> int:
        return max(self.neuron_count, 2)

    @property
    def class_bits(self) -> int:
        return (self.class_count - 1).bit_length()

    @cached_property
    def class_factors(self) -> tuple[int, ...]:
        """The numerators of ``class_weights`` over their common denominator, or a 1 per class."""
        weights = self.class_weights or (Fraction(1),) * self.class_count
        return tuple(int(weight * self.step / self.base_step) for weight in weights)

    @cached_property
    def base_step(self) -> Fraction:
        """The step of an update toward the target ``t``, divided by ``class_factors[t]``."""
        return Fraction(self.step, lcm(*(weight.denominator for weight in self.class_weights)))

    def is_skipped(self, codes: Sequence[int]) -> bool:
        """Return whether one of the input ``codes`` lies outside ``learning_bounds``."""
        bounds = self.learning_bounds
        return bounds is not None and any(x not in b for x, b in zip(codes, bounds, strict=True))

    @property
    def slot_bits(self) -> int:
        """The number of low bits in a weight index, which select a weight within its neuron."""
        return max(self.layer_fan_ins).bit_length()

    @property
    def neuron_bits(self) -> int:
        """The number of high bits in a weight index, which select one of ``weight_rows``."""
        return (len(self.weight_rows) - 1).bit_length()

    def get_weight_index(self, neuron: int, slot: int) -> int:
        """Return a weight's index on the weight port. ``slot`` 0 is the bias, and 1 is ``w1``."""
        return neuron << self.slot_bits | slot

    def get_signal_prefix(self, neuron: int) -> str:
        """Return the prefix of the signal names of ``neuron``."""
        return f"class{neuron}_" if self.neuron_count > 1 else ""

    @property
    def input_count(self) -> int:
        return len(self.features.inputs)

    @property
    def feature_count(self) -> int:
        return len(self.features.outputs)

    @cached_property
    def feature_ranges(self) -> list[Range]:
        return [self.features.ranges[name] for name in self.features.drivers]

    @cached_property
    def feature_range(self) -> Range:
        """The range that holds every feature."""
        return reduce(Range.__or__, self.feature_ranges)

    @property
    def weight_shape(self) -> Shape:
        return signed(self.weight_bits)

    @property
    def weight_range(self) -> Range:
        return Range.from_shape(self.weight_shape)

    @property
    def sum_range(self) -> Range:
        products = self.weight_range * self.feature_range * Range.from_value(self.feature_count)
        return products + self.weight_range * Range.from_value(self.one)

    @property
    def margin_shape(self) -> Shape:
        """A shape that holds the margin and any lead."""
        return unsigned(max(self.margin, self.sum_range.high - self.sum_range.low).bit_length())

    def build_fixed_circuit(self, weights: Sequence[Sequence[int]]) -> Circuit:
        """Return the fixed circuit that classifies like the learner with these ``weights``."""
        return append_output_layer(self.features, weights, one=self.one, tie=self.tie)
