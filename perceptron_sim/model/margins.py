"""The default margin, and the learning rate that matches given weights."""

from fractions import Fraction
from math import hypot, inf

import numpy as np

from perceptron_hdl import LOGIC, Circuit

from .class_weights import ClassWeights
from .code_arrays import Array
from .evaluation import compute_float_outputs
from .model import Model

# The default margin, in units of what one update of the heaviest class adds to a typical sample's
# lead. A smaller margin makes the final weights noisy, and a larger one slows adaptation to drift.
MARGIN_IN_UPDATES = 32
SPREAD_IN_MARGINS = 4  # the typical standard deviation of a converged learner's sums


def compute_default_margin(
    rate: Fraction, squared_norm: float, class_weights: ClassWeights = ()
) -> Fraction:
    """Return the default margin for ``rate`` and the mean ``squared_norm`` of the features."""
    update_count = MARGIN_IN_UPDATES * max(class_weights, default=1)
    return round_to_four_digits(update_count * rate * squared_norm)


def round_to_four_digits(margin: Fraction | float) -> Fraction:
    """Round ``margin`` to four significant digits, so that its printed form is exact."""
    return Fraction(f"{float(margin):.4g}")


def compute_mean_squared_norm(features: Array, one: int = 1) -> float:
    """Return the mean over the rows, including the bias input 1, whose code is ``one``."""
    # The products of wide inputs are Python integers, which only an unsafe cast converts.
    total = np.einsum("ij,ij->", features, features, dtype=float, casting="unsafe")
    return 1 + float(total) / len(features) / one**2


def estimate_squared_norm(features: Circuit, max_input: float = inf) -> float:
    """Estimate the squared norm of the features without data.

    Each input is taken as a quarter of its largest magnitude, but at most ``max_input``.
    """
    input_format = features.format
    magnitude = (
        1
        if input_format == LOGIC
        else min(float(input_format.code_range.magnitude * input_format.unit / 4), max_input)
    )
    return compute_mean_squared_norm(
        compute_float_outputs(features, np.full((1, len(features.inputs)), magnitude))
    )


def scale_rate_to_weights(
    model: Model, rate: Fraction, squared_norm: float, class_weights: ClassWeights
) -> Fraction:
    """Halve ``rate`` until the default margin suits weights that were trained without one.

    Their scale is arbitrary. With a far larger margin, the first samples would overwrite them.
    ``squared_norm`` is the result of :func:`estimate_squared_norm`.
    """
    magnitude = ((squared_norm - 1) / len(model.features.outputs)) ** 0.5
    spread = magnitude * max(hypot(*model.row(node)[1:]) for node in model.output_nodes)
    update_count = MARGIN_IN_UPDATES * max(class_weights, default=1)
    while spread and SPREAD_IN_MARGINS * update_count * rate * squared_norm > spread:
        rate /= 2
    return rate
