"""Synthesis and lower bounds from complete truth tables, for logic with few inputs."""

import numpy as np

from ..aig import Aig
from ..bit_columns import build_input_columns, compute_truth_tables, unpack_columns
from ..linear_separation import find_single_neuron
from ..minimal_weights import Coefficients
from ..peeling import MAX_SEEDS, DecisionList
from ..truth_tables import BoolArray
from ..two_layer_networks import build_decision_list
from .threshold_network import ThresholdGate, ThresholdNetwork

# Totals over all outputs. Each peel solves many linear programs, whose size grows with the rows.
_MAX_PEELS, _MAX_SMALL_TABLE_PEELS, _SMALL_TABLE_INPUTS = 64, 96, 8
_SEED_ROW_BUDGET = 768  # seeds per peel, times the care rows of all peeled outputs


class TabulatedLogic:
    """The truth tables of the outputs of ``aig``, for neurons of at most ``fan_in`` inputs.

    Attributes
    ----------
    cares
        The care set column of each output.
    lower_bound
        The neuron count at which the search stops. Without don't-cares, no network is smaller.
    """

    def __init__(self, aig: Aig, fan_in: int) -> None:
        self._input_count, self._fan_in = len(aig.inputs), fan_in
        self._columns = compute_truth_tables(aig, list(aig.outputs.values()))
        self.cares = compute_truth_tables(aig, [aig.cares.get(name, 1) for name in aig.outputs])
        self._neurons = [
            find_single_neuron(*self._unpack_output(i)) for i in range(len(self.cares))
        ]

        # Each distinct output other than a wire needs a neuron, and some neuron reads only inputs.
        _, ones = build_input_columns(self._input_count)
        distinct_outputs = {
            min(column, column ^ ones): neuron
            for column, neuron in zip(self._columns, self._neurons, strict=True)
            if neuron is None or np.count_nonzero(neuron[:-1]) > 1
        }
        self.lower_bound = len(distinct_outputs) + (
            bool(distinct_outputs) and not any(distinct_outputs.values())
        )

    def _unpack_output(self, output: int) -> tuple[BoolArray, BoolArray]:
        care = self.cares[output]
        values, cares = unpack_columns([self._columns[output] & care, care], self._input_count)
        return values, cares

    def build_network(self, max_peels: int) -> ThresholdNetwork | None:
        """Build each output as a neuron or a decision list.

        Returns None if the lists exceed ``max_peels`` neurons or a neuron exceeds the fan-in limit.
        """
        if (decision_lists := self._find_decision_lists(max_peels)) is None:
            return None
        network = ThresholdNetwork(self._input_count)

        def add_neuron(neuron: Coefficients) -> int:
            literals = (2 * x for x in network.inputs)
            return network.add_neuron(ThresholdGate.from_coefficients(literals, neuron))

        for index, neuron in enumerate(self._neurons):
            if neuron:
                network.outputs.append(add_neuron(neuron))
                continue
            steps, default = decision_lists[index]
            output = int(default)
            for step, value in reversed(steps):
                terms = (add_neuron(step) ^ 1, 1), (output ^ value, 1)
                output = network.add_neuron(ThresholdGate.from_terms(terms, -1)) ^ value
            network.outputs.append(output)
        network.simplify()
        fits = all(len(neuron.weights) <= self._fan_in for neuron in network.neurons.values())
        return network if fits else None

    def _find_decision_lists(self, max_peels: int) -> dict[int, DecisionList] | None:
        """Return a decision list for the index of each output that is not a single neuron."""
        is_small = self._input_count <= _SMALL_TABLE_INPUTS
        max_peels = min(max_peels, _MAX_SMALL_TABLE_PEELS if is_small else _MAX_PEELS)
        indices = [index for index, neuron in enumerate(self._neurons) if neuron is None]
        row_count = sum(self.cares[index].bit_count() for index in indices)
        seed_count = min(max(_SEED_ROW_BUDGET // (row_count or 1), 1), MAX_SEEDS)
        decision_lists: dict[int, DecisionList] = {}
        for index in indices:
            # An output that needs over twice its share indicates that the total will be exceeded.
            share = max_peels // (len(indices) - len(decision_lists))
            limit = min(max_peels, 2 * share)
            values, care = self._unpack_output(index)
            if limit <= 0 or not (result := build_decision_list(values, care, limit, seed_count)):
                return None
            decision_lists[index] = result
            max_peels -= len(result[0])
        return decision_lists
