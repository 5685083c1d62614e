"""Collapsing of a neuron into a neuron that reads it."""

from functools import lru_cache

from ...model.input_vectors import MAX_TABLE_INPUTS
from ..bit_columns import build_input_columns, unpack_columns
from ..minimal_weights import Coefficients, find_minimal_neuron
from .threshold_network import ThresholdGate


def merge_neurons(
    reader: ThresholdGate, node: int, inner: ThresholdGate, fan_in: int
) -> ThresholdGate | None:
    """Return one neuron equivalent to ``reader`` with its input ``node`` computed by ``inner``.

    Returns None if none is found with at most ``fan_in`` inputs.
    """
    sources = reader.weights.keys() - {node} | inner.weights.keys()
    if len(sources) > fan_in:
        return None
    if reader.weights[node] < 0:
        reader, inner = reader.substitute_input(node, 2 * node + 1), inner.invert_output()
    if len(sources) > MAX_TABLE_INPUTS:
        return _merge_as_tie_breaker(reader, node, inner) if reader.weights[node] == 1 else None

    # Normalise input polarity and order, so that equivalent cases share a cache entry.
    outer_bias, inner_bias, terms = reader.bias, inner.bias, []
    for source in sources:
        v, w = reader.weights.get(source, 0), inner.weights.get(source, 0)
        if (v or w) > 0:
            terms.append((v, w, 2 * source))
        else:
            terms.append((-v, -w, 2 * source + 1))
            outer_bias, inner_bias = outer_bias + v, inner_bias + w
    terms.sort()
    canonical_form = tuple(term[:2] for term in terms)
    coefficients = _solve_composition(canonical_form, reader.weights[node], outer_bias, inner_bias)
    return (
        ThresholdGate.from_coefficients([literal for *_, literal in terms], coefficients)
        if coefficients
        else None
    )


def minimize_weights(neuron: ThresholdGate) -> ThresholdGate:
    """Return ``neuron`` with minimal weights, or unchanged above ``MAX_TABLE_INPUTS`` inputs."""
    identity = ThresholdGate({-1: 1}, 0)
    return merge_neurons(identity, -1, neuron, MAX_TABLE_INPUTS) or neuron


def factor_pair(
    reader: ThresholdGate, first: int, second: int, joined: int
) -> tuple[ThresholdGate, ThresholdGate] | None:
    """Return an AND or OR of the inputs ``first`` and ``second``, and ``reader`` rewritten on it.

    The new gate is read as the node ``joined``. Returns None if ``reader`` needs both inputs.
    """
    pair = {x: reader.weights[x] for x in (first, second)}
    others = {x: w for x, w in reader.weights.items() if x not in pair}
    bias = reader.bias + sum(min(w, 0) for w in pair.values())
    if not (sums := ThresholdGate(others, bias).compute_sums()):
        return None
    smaller, larger = sorted(map(abs, pair.values()))
    terms = [(2 * x if w > 0 else 2 * x + 1, 1) for x, w in pair.items()]
    # For an OR, the second true input must never change the output; for an AND, the first.
    for gate_bias, low, high in (0, smaller, smaller + larger), (-1, 0, larger):
        if not any(total + low <= 0 < total + high for total in sums):
            weight = smaller if gate_bias == 0 else smaller + larger
            gate = ThresholdGate.from_terms(terms, gate_bias)
            return gate, ThresholdGate(others | {joined: weight}, bias)
    return None


def _merge_as_tie_breaker(reader: ThresholdGate, node: int, inner: ThresholdGate) -> ThresholdGate:
    """Replace the unit-weight input ``node`` by the sum of ``inner``, scaling the other terms."""
    low, high = inner.compute_sum_range()
    scale = max(high, 1 - low)
    terms = [(2 * x, scale * w) for x, w in reader.weights.items() if x != node]
    terms += [(2 * x, w) for x, w in inner.weights.items()]
    return ThresholdGate.from_terms(terms, scale * reader.bias + inner.bias)


@lru_cache(maxsize=1 << 16)
def _solve_composition(
    weights: tuple[tuple[int, int], ...], inner_weight: int, outer_bias: int, inner_bias: int
) -> Coefficients | None:
    input_count = len(weights)
    inputs, ones = build_input_columns(input_count)
    columns = dict(enumerate(inputs))
    outer = {i: v for i, (v, _) in enumerate(weights) if v}
    inner = {i: w for i, (_, w) in enumerate(weights) if w}
    columns[input_count] = ThresholdGate(inner, inner_bias).evaluate_columns(columns, ones)
    table = ThresholdGate(outer | {input_count: inner_weight}, outer_bias).evaluate_columns(
        columns, ones
    )
    return find_minimal_neuron(unpack_columns([table], input_count)[0])
