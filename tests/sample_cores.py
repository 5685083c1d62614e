"""Small cores with every kind of feature, for tests."""

import random
from dataclasses import replace

from perceptron_hdl import Format, Inputs, LearnerParameters, learning_core
from perceptron_hdl.circuit import Neuron, Requantize, Sum
from perceptron_hdl.feature_maps import append_bipolar_levels

S3 = Format.parse("s3")


def append_random_scaling(features, rng):
    """Pass each feature through its own random chain of scaling nodes."""
    nodes, ends = [], []
    for x in features.drivers:
        for _ in range(rng.randint(0, 3)):
            name, low = f"scaled{len(nodes)}", rng.randint(-20, 5)
            requantize = Requantize(name, (x,), rng.randint(-1, 3), low, low + rng.randint(0, 40))
            nodes.append(rng.choice([requantize, Sum(name, (x,), (rng.randint(-9, 40),), low)]))
            x = name
        ends.append(x)
    return features.append_nodes(nodes, ends)


def append_random_hidden_layer(features, count, rng):
    """Neurons on a few features each, with thresholds that their sums can reach."""
    neurons = []
    for index in range(count):
        taps = tuple(rng.choices(features.drivers, k=rng.randint(1, 3)))
        neuron = Neuron(f"h{index}", taps, tuple(rng.choice([-1, 1]) for _ in taps))
        sum_range = features.compute_sum_range(neuron)
        bias = -rng.randint(sum_range.low, sum_range.high)
        neurons.append(replace(neuron, bias=bias, tie=rng.randint(0, 1)))
    return append_bipolar_levels(
        features.append_nodes(neurons, [neuron.name for neuron in neurons])
    )


def build_small_core(name, count=5, lanes=2, *, neurons=1, layer=0, scale=False, **options):
    features = Inputs(count, S3).circuit
    features = append_random_scaling(features, random.Random(0)) if scale else features
    features = append_random_hidden_layer(features, layer, random.Random(0)) if layer else features
    start = ((-2, *[3] * len(features.outputs)),) * neurons
    parameters = LearnerParameters(features, 1, start, 4, **options)
    return learning_core(parameters, name, lanes if name == "folded" else None)
