"""Builders for the circuits of feature maps, and for an output layer on their features.

A feature map is a :class:`Circuit` whose outputs are the features. They all share one unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

from .circuit import Argmax, Circuit, Neuron, Product, Requantize, Sum
from .number_format import LOGIC, Format
from .ranges import Range

MAX_INPUTS = 4096
MAX_INPUT_BITS = 32
MAX_SAMPLE_BITS = 32768
MAX_PAIRED_INPUTS = 32


@dataclass(frozen=True)
class Inputs:
    """A sample's inputs, and a standard feature map on them.

    Parameters
    ----------
    count
        The number of inputs.
    format
        The format that they share.
    bipolar
        If true, the logic values 0 and 1 represent −1 and +1.
    pairs
        If true, the inputs are followed by the product of each pair.
    """

    count: int
    format: Format = LOGIC
    bipolar: bool = False
    pairs: bool = False

    def __post_init__(self) -> None:
        width = self.format.width
        if not 1 <= self.count <= MAX_INPUTS:
            raise ValueError(f"a circuit takes 1 to {MAX_INPUTS:,} inputs, not {self.count:,}")
        if width > MAX_INPUT_BITS:
            raise ValueError(f"an input has at most {MAX_INPUT_BITS} bits, not {width}")
        if self.count * width > MAX_SAMPLE_BITS:
            raise ValueError(
                f"{self.count:,} inputs of {width} bits exceed the limit of {MAX_SAMPLE_BITS:,} "
                f"bits a sample; use at most {MAX_SAMPLE_BITS // self.count} bits an input"
            )
        if self.bipolar and self.format != LOGIC:
            raise ValueError(f"bipolar inputs are single wires (u1), not {self.format}")
        if self.pairs:
            _check_pair_input_count(self.count)

    @cached_property
    def circuit(self) -> Circuit:
        """The feature map."""
        names = make_input_names(self.count)
        outputs = tuple(zip(names, names, strict=True))
        features = Circuit(names, (), outputs, (self.format,) * self.count)
        features = append_bipolar_levels(features) if self.bipolar else features
        return append_pair_products(features) if self.pairs else features

    @property
    def one(self) -> int:
        """The code of a feature of value 1. The bias is a weight on this constant."""
        return 1 << self.format.fraction_bits * (2 if self.pairs else 1)


def make_input_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{number}" for number in range(1, count + 1))


def make_bipolar_level(wire: str) -> Sum:
    """Return the node that maps the logic value of ``wire`` to −1 or +1."""
    return Sum(f"{wire}_level", (wire,), (2,), -1)


def append_bipolar_levels(features: Circuit) -> Circuit:
    """Return a feature map with the single-bit outputs of ``features`` as −1 and +1."""
    levels = [make_bipolar_level(wire) for wire in features.drivers]
    return features.append_nodes(levels, [node.name for node in levels])


def make_pair_nodes(
    signals: Sequence[str], fraction_bits: int, code_range: Range
) -> list[Requantize | Product]:
    """Return the nodes for the pair features of ``signals``, whose codes lie in ``code_range``.

    A product has twice the ``fraction_bits``. If there are any, the first nodes shift each signal
    to that unit. The products follow in the order (1, 2), (1, 3), …, (2, 3), …
    """
    _check_pair_input_count(len(signals))
    nodes: list[Requantize | Product] = []
    if fraction_bits:
        low, high = code_range.low << fraction_bits, code_range.high << fraction_bits
        nodes += [Requantize(f"{x}_aligned", (x,), -fraction_bits, low, high) for x in signals]
    return nodes + [Product(f"{a}_{b}", (a, b)) for a, b in combinations(signals, 2)]


def append_pair_products(features: Circuit) -> Circuit:
    """Return a feature map with the outputs of ``features``, then the product of each pair."""
    fraction_bits = features.format.fraction_bits
    nodes = make_pair_nodes(features.drivers, fraction_bits, features.format.code_range)
    unshifted = () if fraction_bits else features.drivers
    return features.append_nodes(nodes, [*unshifted, *(node.name for node in nodes)])


def append_output_layer(
    features: Circuit, rows: Sequence[Sequence[int]], *, one: int = 1, tie: Literal[0, 1] = 0
) -> Circuit:
    """Return a classifier on ``features``, with the output ``y``.

    Parameters
    ----------
    rows
        The bias and a weight for each feature. One row gives a neuron, and several give a sum for
        each class followed by an argmax.
    one
        The code of a feature of value 1, which the bias multiplies.
    tie
        The output of the neuron for a sum of 0.
    """
    x = features.drivers
    sums = [Sum(f"u{k}", x, tuple(w), b * one) for k, (b, *w) in enumerate(rows)]
    if len(sums) == 1:
        return features.append_nodes([Neuron("y", x, sums[0].weights, sums[0].bias, tie)], ["y"])
    return features.append_nodes([*sums, Argmax("y", tuple(u.name for u in sums))], ["y"])


def GateParameters(inputs: Inputs, weights: Sequence[int], bias: int) -> Circuit:
    """Return the circuit of one neuron, with the sum ``bias·inputs.one + Σ weight·feature``.

    Parameters
    ----------
    inputs
        The inputs and their feature map.
    weights, bias
        Integer codes, with one weight for each feature.
    """
    return append_output_layer(inputs.circuit, [(bias, *weights)], one=inputs.one)


def _check_pair_input_count(count: int) -> None:
    if count > MAX_PAIRED_INPUTS:
        raise ValueError(f"pair features take at most {MAX_PAIRED_INPUTS} inputs, not {count}")
