"""Directed test cases for a learner, which cover corner cases that random samples miss.

The exported testbench and ``verify`` both run them.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from perceptron_hdl import BackpropParameters, LearnerParameters, Range
from perceptron_hdl.circuit import Circuit

from ...model.backprop_learners import create_integer_learner
from ...model.code_arrays import Array, select_code_dtype
from ...model.evaluation import compute_outputs
from ...model.input_vectors import generate_boundary_rows

MAX_SPANS = 32

type Codes = tuple[int, ...]
type Scenario = Literal["classify", "correct", "mistake"]
type CaseTemplate = tuple[list[int], list[int], Codes, Scenario]
"""The weights of the tested neuron and of the other neurons, the input codes, and the scenario."""
type NetworkTemplate = tuple[Sequence[Sequence[int]], Codes, Scenario]
"""The weights of each neuron, the input codes, and the scenario."""


@dataclass(frozen=True)
class DirectedCase:
    """A sample, and the ``weights`` to write before it: neuron by neuron, bias first."""

    weights: list[int]
    codes: list[int]
    target: int
    learn: bool


class FeatureCache(dict[Codes, Array]):
    """Maps a row of input codes to its features, which are costly for a large hidden layer."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    def add_rows(self, rows: Iterable[Sequence[int]]) -> None:
        """Compute the features of the uncached ``rows`` in one vectorized evaluation."""
        if new_rows := [row for row in map(tuple, rows) if row not in self]:
            features = compute_outputs(
                self.circuit, np.array(new_rows, select_code_dtype(self.circuit.format))
            )
            self.update(zip(new_rows, features[:, None], strict=True))


def subsample_evenly[T](items: Sequence[T], max_count: int) -> Sequence[T]:
    """Return at most ``max_count`` evenly spaced ``items``, including the last."""
    return items[:: -((len(items) + max_count - 1) // max_count) or 1][::-1]


def clip_to_learning_bounds(parameters: LearnerParameters, codes: Sequence[int]) -> list[int]:
    """Return the row nearest to ``codes`` that a core with ``parameters`` does not skip."""
    if parameters.learning_bounds is None:
        return list(codes)
    pairs = zip(codes, parameters.learning_bounds, strict=True)
    return [min(max(code, bound.low), bound.high) for code, bound in pairs]


def generate_directed_cases(
    parameters: LearnerParameters, max_count: int = 1000, feature_cache: FeatureCache | None = None
) -> Iterator[DirectedCase]:
    """Yield cases for sums of 0 and ±1, leads around the margin, extreme sums, and saturation.

    Successive cases test the neurons in rotation.

    Parameters
    ----------
    parameters
        The learner under test.
    max_count
        The maximum number of cases.
    feature_cache
        Receives the features of every case.
    """
    feature_cache = FeatureCache(parameters.features) if feature_cache is None else feature_cache
    model = create_integer_learner(parameters)
    if isinstance(parameters, BackpropParameters):
        templates = _generate_backprop_templates(parameters)
    else:
        templates = _rotate_tested_neuron(
            parameters, _generate_templates(parameters, feature_cache)
        )
    cases = [
        (
            rows,
            codes if scenario == "classify" else (*clip_to_learning_bounds(parameters, codes),),
            scenario,
        )
        for rows, codes, scenario in templates
    ]
    if bounds := parameters.learning_bounds:
        boundary_rows = generate_boundary_rows(bounds, parameters.features.format.code_range)
        cases += [(parameters.weight_rows, (*row,), "mistake") for row in boundary_rows.tolist()]
    cases = list(subsample_evenly(cases, max_count or 1))
    feature_cache.add_rows(codes for _, codes, _ in cases)
    for rows, codes, scenario in cases:
        weights = [weight for row in rows for weight in row]
        model.weights[:] = weights
        y = int(model.classify_rows(feature_cache[codes]).y[0])
        target = y if scenario == "correct" else (y + 1) % parameters.class_count
        yield DirectedCase(weights, list(codes), target, learn=scenario != "classify")


def _rotate_tested_neuron(
    parameters: LearnerParameters, templates: Iterable[CaseTemplate]
) -> Iterator[NetworkTemplate]:
    for index, (tested_weights, other_weights, codes, scenario) in enumerate(templates):
        rows = [other_weights] * parameters.neuron_count
        rows[index % parameters.neuron_count] = tested_weights
        yield rows, codes, scenario


def _generate_backprop_templates(parameters: BackpropParameters) -> Iterator[NetworkTemplate]:
    """Yield boundary sums, the extreme sums of each layer, and errors on random weights."""
    limits, code_range = parameters.weight_range, parameters.features.format.code_range
    extreme_rows = [(code,) * parameters.input_count for code in (code_range.low, code_range.high)]

    def fill_layers(*layer_codes: tuple[int, int]) -> list[list[int]]:
        """Return rows that have the given bias and the given weight throughout each layer."""
        layers = zip(parameters.layer_weights, layer_codes, strict=True)
        return [[bias] + [w] * (len(rows[0]) - 1) for rows, (bias, w) in layers for _ in rows]

    # The smallest positive bias gives every hidden neuron a small, known activation.
    one, shift, hidden_count = (
        parameters.one,
        parameters.activation_shift,
        len(parameters.hidden_weights),
    )
    bias = min(max((1 << shift) // one, 1), parameters.truncated_weight_range.high)
    activation = min(bias * one >> shift, parameters.activation_range.high)
    operands = [one, *[activation] * parameters.layer_fan_ins[-1]]
    margin = parameters.margin
    for u in dict.fromkeys((-1, 0, 1, margin - 1, margin, 1 - margin, -margin)):
        rows = fill_layers(*[(bias << parameters.truncated_bits, 0)] * hidden_count, (0, 0))
        truncated = _find_weights_for_sum(u, operands, parameters.truncated_weight_range)
        rows[-1] = [weight << parameters.truncated_bits for weight in truncated]
        yield rows, extreme_rows[1], "correct"
    for codes in product((limits.low, limits.high), repeat=hidden_count + 1):
        for inputs in extreme_rows:
            yield fill_layers(*((code, code) for code in codes)), inputs, "mistake"
    rng = random.Random(0)
    for bits in subsample_evenly(range(parameters.truncated_bits + 1, parameters.weight_bits), 16):
        rows = [
            [rng.randrange(-1 << bits, 1 << bits) for _ in row] for row in parameters.weight_rows
        ]
        inputs = tuple(rng.randint(code_range.low, code_range.high) for _ in extreme_rows[0])
        yield rows, inputs, "mistake"
    if parameters.input_bounds:
        for row in generate_boundary_rows(parameters.input_bounds, code_range).tolist():
            yield parameters.weight_rows, tuple(row), "classify"


def _generate_templates(
    parameters: LearnerParameters, feature_cache: FeatureCache
) -> Iterator[CaseTemplate]:
    limits, code_range = parameters.weight_range, parameters.features.format.code_range
    input_count, weight_count = parameters.input_count, parameters.feature_count + 1
    weight_limits, zeros = (limits.low, limits.high), [0] * weight_count
    unit_row = (1 if code_range.high else -1,) * input_count
    extreme_codes = [code for code in (code_range.low, code_range.high) if code]
    mixed_row = tuple(clip_to_learning_bounds(parameters, (*unit_row[1:], extreme_codes[0])))
    feature_cache.add_rows(
        [unit_row, mixed_row, *((code,) * input_count for code in extreme_codes)]
    )

    def get_features(row: Codes) -> list[int]:
        return [parameters.one, *feature_cache[row][0].tolist()]

    def align_weights(weight: int, row: Codes) -> list[int]:
        """Return weights at the limits of their range, whose products all have one sign."""
        direction = sum(row)
        return [weight if x * direction >= 0 else ~weight for x in get_features(row)[1:]]

    for u in -1, 0, 1:
        yield _find_weights_for_sum(u, get_features(unit_row), limits), zeros, unit_row, "classify"
    if margin := parameters.margin:
        for u in margin - 1, margin, 1 - margin, -margin:
            yield (
                _find_weights_for_sum(u, get_features(mixed_row), limits),
                zeros,
                mixed_row,
                "correct",
            )
    for bias, weight, code in product(weight_limits, weight_limits, extreme_codes):
        tested_weights = [bias, *align_weights(weight, (code,) * input_count)]
        yield tested_weights, [~w for w in tested_weights], (code,) * input_count, "classify"
    # Maximize one subtree of the adder tree at a time: an overflow in it changes the sign of the
    # sum only if the other inputs contribute little.
    for weight, code, span in product(
        weight_limits, extreme_codes, _list_subtree_spans(input_count)
    ):
        row = ((0,) * span.start + (code,) * len(span) + (0,) * input_count)[:input_count]
        yield [0] + [weight] * (weight_count - 1), zeros, row, "classify"
    # Saturation: a third of the weights are at one limit, and the others force an update past it.
    for (limit, opposite_limit), third, code in product(
        (weight_limits, weight_limits[::-1]), range(3), {unit_row[0], *extreme_codes}
    ):
        tested_weights = [limit if i % 3 == third else opposite_limit for i in range(weight_count)]
        yield tested_weights, tested_weights, (code,) * input_count, "mistake"
    if parameters.input_bounds:
        for boundary_row in generate_boundary_rows(parameters.input_bounds, code_range).tolist():
            yield zeros, zeros, tuple(boundary_row), "classify"


def _find_weights_for_sum(u: int, features: Sequence[int], limits: Range) -> list[int]:
    """Return weights within ``limits`` whose sum on ``features`` is greedily nearest to ``u``."""
    weights = [0] * len(features)
    for index in sorted(range(len(features)), key=lambda index: (-abs(features[index]), -index)):
        if x := features[index]:
            weights[index] = min(max(u // x, limits.low), limits.high)
            u -= weights[index] * x
    return weights


def _list_subtree_spans(count: int) -> Sequence[range]:
    """Return the input indices under each node of an adder tree, for at most ``MAX_SPANS``."""
    sizes = (1 << level for level in range(count.bit_length()))
    spans = [range(first, first + size) for size in sizes for first in range(0, count, size)]
    return subsample_evenly(spans, MAX_SPANS)
