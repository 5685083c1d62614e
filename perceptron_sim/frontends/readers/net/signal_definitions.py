"""The kinds of combinational definition that a bit of a circuit file can have."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from perceptron_hdl.number_format import MAX_BITS

from ....logic.aig import Literal
from ....logic.truth_tables import TEXTBOOK_WEIGHTS
from ....model.exact_numbers import find_common_unit


@dataclass(frozen=True)
class WeightedNeuron:
    """A neuron that fires above 0. Its weights and its bias are multiples of ``unit``.

    If its comparison is not ``strict``, ``bias`` is one code above the written bias.
    """

    inputs: Sequence[str]
    weights: Sequence[int]
    bias: int
    unit: Fraction
    strict: bool


@dataclass(frozen=True)
class Expression:
    """Logic for the mapper. Expressions of one ``group`` may share neurons."""

    inputs: Sequence[str]
    literal: Literal
    group: str


@dataclass(frozen=True)
class MintermList:
    """A truth table for the mapper, with an output for each row."""

    inputs: Sequence[str]
    outputs: str


type Definition = WeightedNeuron | Expression | MintermList


def build_weighted_neuron(
    inputs: Sequence[tuple[str, bool]], coefficients: Sequence[Fraction], *, strict: bool = True
) -> WeightedNeuron:
    """Return the neuron whose ``coefficients`` are its bias and then its weights.

    ``inputs`` pairs each signal with whether it is inverted. ``strict`` selects ``>`` over ``>=``.
    """
    unit = find_common_unit(coefficients)
    bias, *weights = (int(value / unit) for value in coefficients)
    if not strict:  # For an integer u, u >= 0 is equivalent to u + 1 > 0.
        bias += 1
    for index, (_, inverted) in enumerate(inputs):
        if inverted:
            bias += weights[index]
            weights[index] *= -1
    if (bits := max(map(abs, (bias, *weights))).bit_length() + 1) > MAX_BITS:
        raise ValueError(f"weights have at most {MAX_BITS} bits, and these need {bits}")
    return WeightedNeuron([signal for signal, _ in inputs], weights, bias, unit, strict)


def get_gate_weights(gate: str, input_count: int) -> list[Fraction] | None:
    """Return the bias and weights of ``gate``, or None if it needs several neurons."""
    if gate in TEXTBOOK_WEIGHTS and input_count == 2:
        return [Fraction(value) for value in TEXTBOOK_WEIGHTS[gate]]
    min_true_inputs = {
        "and": input_count,
        "or": 1,
        "maj": input_count // 2 + 1,
        "majority": input_count // 2 + 1,
    }
    if gate in min_true_inputs:
        return [Fraction(1 - min_true_inputs[gate]), *[Fraction(1)] * input_count]
    max_true_inputs = {"nand": input_count - 1, "nor": 0, "not": 0}
    if gate in max_true_inputs:
        return [Fraction(1 + max_true_inputs[gate]), *[Fraction(-1)] * input_count]
    return None
