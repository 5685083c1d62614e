"""Small networks whose hidden layers learn."""

import random
from fractions import Fraction
from itertools import pairwise

from perceptron_hdl import BackpropParameters, Format, Inputs


def make_backprop_parameters(sizes, inputs=None, seed=0, **changes):
    """Return random 8-bit weights for the layer ``sizes``, which begin with the input count."""
    generator = random.Random(seed)
    inputs = inputs or Inputs(sizes[0], Format.parse("SQ2.2"))
    *hidden, output = (
        tuple(tuple(generator.randint(-40, 60) for _ in range(fan_in + 1)) for _ in range(size))
        for fan_in, size in pairwise(sizes)
    )
    fields = {
        "weight_bits": 8,
        "step": Fraction(2),
        "margin": 100,
        "truncated_bits": 2,
        "activation_shift": 3,
    }
    return BackpropParameters(
        inputs.circuit, 4, output, hidden_weights=tuple(hidden), **fields | changes
    )
