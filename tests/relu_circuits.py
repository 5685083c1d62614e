"""Random ReLU networks as circuits, for tests of the adders, the pipeline and the proofs."""

import random
from itertools import pairwise

from perceptron_hdl import Circuit, Format
from perceptron_hdl.circuit import Argmax, Clip, Requantize, Sum


def generate_relu_circuit(sizes, *, input_format="s5", max_weight=15, density=1.0, seed=0):
    """Return dense layers of ``sizes`` with 4-bit ReLU activations between them, and an argmax."""
    rng, nodes = random.Random(seed), []
    inputs = operands = tuple(f"x{index + 1}" for index in range(sizes[0]))
    for layer, (fan_in, neuron_count) in enumerate(pairwise(sizes), 1):
        outputs = []
        for name in (f"u{layer}_{index}" for index in range(neuron_count)):
            weights = tuple(
                rng.randint(-max_weight, max_weight) if rng.random() < density else 0
                for _ in range(fan_in)
            )
            nodes.append(Sum(name, operands, weights, rng.randint(-99, 99)))
            if layer < len(sizes) - 1:
                shift = max_weight.bit_length()
                nodes.append(Clip(f"{name}_relu", (name,)))
                nodes.append(Requantize(f"{name}_narrow", (f"{name}_relu",), shift, 0, 15))
            outputs.append(nodes[-1].name)
        operands = tuple(outputs)
    formats = (Format.parse(input_format),) * len(inputs)
    return Circuit(inputs, (*nodes, Argmax("y", operands)), (("y", "y"),), formats)
