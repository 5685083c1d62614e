"""Synthesis of a Boolean function as one neuron, or as a network with a certificate."""

from dataclasses import dataclass

import numpy as np

from perceptron_hdl.circuit import Circuit, Neuron

from ..support.errors import CheckFailed
from .certificates import Certificate, build_certificate
from .input_ranking import RankedFunction, rank_inputs
from .linear_separation import find_partial_conflict, find_single_neuron
from .minimal_weights import Coefficients, evaluate_neuron
from .pair_conflicts import find_pair_conflict
from .ranked_conflicts import find_ranked_conflict
from .truth_tables import TruthTable
from .two_layer_networks import build_two_layer_network


@dataclass(frozen=True)
class Solution:
    """A circuit for a function, and a certificate if the function is not linearly separable."""

    circuit: Circuit
    certificate: Certificate | None = None

    @property
    def output(self) -> Neuron:
        return self.circuit.neurons[-1]

    @property
    def hidden(self) -> tuple[Neuron, ...]:
        return self.circuit.neurons[:-1]


def solve(
    table: TruthTable, *, deep: bool = False, fan_in: int | None = None, objective: str = "neurons"
) -> Solution:
    """Return the minimal neuron that computes ``table``, or a small network if none exists.

    Parameters
    ----------
    table
        The function.
    deep
        Allow any depth. By default a network has two layers, unless ``table`` exceeds the limits
        of two-layer synthesis or a neuron would exceed ``fan_in``.
    fan_in
        The maximum number of inputs per neuron.
    objective
        What a network of any depth minimises first: ``"neurons"`` or ``"depth"``.
    """
    result = _find_neuron_or_certificate(table)
    certificate = result if isinstance(result, Certificate) else None
    circuit = result if isinstance(result, Circuit) else None
    if certificate and not deep and (layers := build_two_layer_network(table.values, table.cares)):
        circuit = _build_checked_circuit(table, *layers)
    if circuit and (fan_in is None or all(len(n.inputs) <= fan_in for n in circuit.neurons)):
        return Solution(circuit, certificate)

    from .mapping import map_tables

    return Solution(map_tables({"y": table}, fan_in=fan_in, objective=objective), certificate)


def refute(table: TruthTable, *, pairs: bool = False) -> Certificate | None:
    """Return a certificate that no neuron computes ``table``, or None if one does.

    Parameters
    ----------
    table
        The function.
    pairs
        Include the product of each pair of inputs in the neuron's features.
    """
    result = _find_neuron_or_certificate(table)
    if isinstance(result, Certificate) and pairs:
        if table.cares.all():
            conflict = find_pair_conflict(table.values)
        else:
            conflict = find_partial_conflict(table.values, table.cares, pairs=True)
        return None if conflict is None else build_certificate(table, conflict, pairs=True)
    return result if isinstance(result, Certificate) else None


def _find_neuron_or_certificate(table: TruthTable) -> Circuit | Certificate:
    if neuron := find_single_neuron(table.values, table.cares):
        return _build_checked_circuit(table, neuron)
    if not table.cares.all():
        return build_certificate(
            table, find_partial_conflict(table.values, table.cares, pairs=False) or {}
        )
    ranked = rank_inputs(table.values)
    if not isinstance(ranked, RankedFunction):
        return build_certificate(table, ranked)
    conflict = find_ranked_conflict(ranked.values)
    return build_certificate(table, {ranked.origins.item(row): n for row, n in conflict.items()})


def _build_checked_circuit(table: TruthTable, *neurons: Coefficients) -> Circuit:
    """Build the circuit of ``neurons`` and verify it against ``table``.

    The last neuron is ``y``. It reads the others, ``h1``, ``h2``, …, or else the inputs.
    """
    *hidden, output = neurons
    rows = (
        np.column_stack([evaluate_neuron(h, table.rows) for h in hidden]) if hidden else table.rows
    )
    if (table.cares & (evaluate_neuron(output, rows) != table.values)).any():
        raise CheckFailed("the weights found for this function failed their exact check")

    def create_neuron(name: str, inputs: tuple[str, ...], neuron: Coefficients) -> Neuron:
        while name in table.names:
            name += "_"
        return Neuron(name, inputs, neuron[:-1], neuron[-1])

    layer = [create_neuron(f"h{number}", table.names, h) for number, h in enumerate(hidden, 1)]
    y = create_neuron("y", tuple(h.name for h in layer) or table.names, output)
    return Circuit(table.names, (*layer, y), (("y", y.name),))
