"""Bit-parallel evaluation of neurons on single-bit inputs, as binary decision diagrams."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from perceptron_hdl import LOGIC, Circuit

from .code_arrays import Array

_MAX_FAN_IN = 16  # the diagram of a wider neuron can be exponentially large
_MAX_NODES_PER_WEIGHT = 3  # with more, computing the weighted sum is faster


class DecisionDiagram(NamedTuple):
    """A neuron's output. Nodes 0 and 1 are the constants, and ``nodes`` are numbered from 2.

    A node holds the index of an input, the child for when that input increases the sum, and the
    child for when it does not. The function is unate: the second child implies the first.
    """

    nodes: tuple[tuple[int, int, int], ...]
    root: int


@lru_cache(maxsize=1 << 12)  # many neurons of a circuit have the same weights
def build_decision_diagram(weights: tuple[int, ...], bias: int) -> DecisionDiagram:
    """Return the diagram of ``bias + Σ weight·input > 0``, ordered by decreasing weight."""
    bias += sum(w for w in weights if w < 0)
    terms = sorted(((abs(w), index) for index, w in enumerate(weights) if w), key=lambda t: -t[0])
    undecided, remaining = [{bias}], sum(weight for weight, _ in terms)
    for weight, _ in terms:
        undecided[-1] = {u for u in undecided[-1] if -remaining < u <= 0}
        undecided.append(undecided[-1] | {u + weight for u in undecided[-1]})
        remaining -= weight

    node_indices: dict[tuple[int, int, int], int] = {}
    next_level: dict[int, int] = {}  # the node for each partial sum
    for (weight, index), sums in zip(terms[::-1], undecided[-2::-1], strict=True):
        children = {
            u: (next_level.get(u + weight, int(u + weight > 0)), next_level.get(u, 0)) for u in sums
        }
        next_level = {
            u: low
            if high == low
            else node_indices.setdefault((index, high, low), len(node_indices) + 2)
            for u, (high, low) in sorted(children.items())
        }
    return DecisionDiagram(tuple(node_indices), next_level.get(bias, int(bias > 0)))


def build_circuit_diagrams(circuit: Circuit) -> list[DecisionDiagram] | None:
    """Return a diagram for each neuron, or None if ``circuit`` has other nodes or is too wide."""
    neurons = circuit.neurons
    if circuit.format != LOGIC or circuit.combinational_nodes != neurons:
        return None
    if any(len(neuron.inputs) > _MAX_FAN_IN for neuron in neurons):
        return None
    diagrams = [build_decision_diagram(tuple(n.weights), n.bias + n.tie) for n in neurons]
    weight_count = sum(len(neuron.inputs) for neuron in neurons)
    return (
        diagrams
        if sum(len(diagram.nodes) for diagram in diagrams) < _MAX_NODES_PER_WEIGHT * weight_count
        else None
    )


def evaluate_diagrams(
    circuit: Circuit,
    diagrams: Sequence[DecisionDiagram],
    sources: Mapping[str, Array],
    keep: Collection[str],
) -> dict[str, Array]:
    """Return the neurons in ``keep``. ``sources`` has the inputs, constants and registers."""
    row_count, bits = (
        len(sources["0"]),
        {name: np.packbits(column) for name, column in sources.items()},
    )
    for neuron, (nodes, root) in zip(circuit.neurons, diagrams, strict=True):
        terms = zip(neuron.inputs, neuron.weights, strict=True)
        literals = [bits[name] if weight > 0 else ~bits[name] for name, weight in terms]
        values = [bits["0"], bits["1"]]
        for index, high, low in nodes:
            value = literals[index] if high == 1 else literals[index] & values[high]
            values.append(value | values[low] if low else value)
        bits[neuron.name] = values[root]
    return {
        x: np.unpackbits(bits[x], count=row_count).view(np.int8) for x in keep if x not in sources
    }
