"""Conversion of the mapper's network to a circuit with named signals."""

from itertools import count

from perceptron_hdl.circuit import CONSTANTS, Circuit, Neuron

from ..aig import Aig
from .neuron_merging import minimize_weights
from .threshold_network import ThresholdGate, ThresholdNetwork


def build_named_circuit(network: ThresholdNetwork, source: Aig) -> Circuit:
    """Minimise the weights of ``network`` in place, and name its ports as in ``source``."""
    for node in network.sort_neurons():
        network.set_neuron(node, minimize_weights(network.neurons[node]))
    network.simplify()
    _remove_output_inversions(network)

    names = dict(zip(network.inputs, source.inputs, strict=True))
    for name, x in zip(source.outputs, network.outputs, strict=True):
        if name not in source.inputs and name not in CONSTANTS:
            names.setdefault(x >> 1, name)
    numbered = (f"h{number}" for number in count(1))
    unused_names = (
        name for name in numbered if name not in source.inputs and name not in source.outputs
    )
    neurons, indices = [], {node: node for node in network.inputs}
    for node in network.sort_neurons():
        names[node], indices[node] = names.get(node) or next(unused_names), len(indices) + 1
        weights, bias = network.neurons[node]
        fanins = sorted(weights, key=indices.__getitem__)
        inputs = tuple(names[x] for x in fanins)
        neurons.append(Neuron(names[node], inputs, tuple(weights[x] for x in fanins), bias))
    drivers = (names[x >> 1] if x > 1 else str(x) for x in network.outputs)
    outputs = tuple(zip(source.outputs, drivers, strict=True))
    return Circuit(tuple(source.inputs), tuple(neurons), outputs)


def _remove_output_inversions(network: ThresholdNetwork) -> None:
    """Invert the driver of each inverted output, duplicating it if both polarities are outputs."""
    output_literals, replacements = set(network.outputs), {}
    for literal in sorted(x for x in output_literals if x & 1 and x > 1):
        node = literal >> 1
        inverse = network.neurons.get(node, ThresholdGate({node: 1}, 0)).invert_output()
        if node in network.inputs or literal ^ 1 in output_literals:
            replacements[literal] = network.add_neuron(inverse)
        else:
            replacements[literal] = 2 * node
            network.set_neuron(node, inverse)
            for reader in sorted(network.readers[node]):
                network.set_neuron(reader, network.neurons[reader].substitute_input(node, literal))
    network.outputs = [replacements.get(x, x) for x in network.outputs]
