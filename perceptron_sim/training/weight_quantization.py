"""Quantizes the learned weights to the smallest width that preserves their accuracy."""

from fractions import Fraction

import numpy as np

from perceptron_hdl import Range

from ..model.code_arrays import Array
from ..model.learner_setup import LearnerSetup
from ..model.rounding import find_shift_for_width, round_to_codes
from ..simulation.samples import Samples

# The widths of a group are evaluated in one pass over the samples. A float64 holds 53 bits.
WIDTH_GROUPS = (range(2, 11), range(11, 25), range(25, 54))
BLOCK_ELEMENTS = 1 << 18  # small enough to stay in the CPU cache
# Relative to the unrounded weights, for each class: dropping a rare class can raise the accuracy.
MIN_RECALL_RATIO = 0.9
# The RMS change of the leads, in margins, over the samples within two margins of a tie.
MAX_LEAD_ERROR = 0.25
# Relative to the spread of one input's weights. A far-out reading multiplies this error.
MAX_INPUT_WEIGHT_ERROR = 0.25


def compute_bit_width(rows: Array) -> int:
    return Range(int(rows.min()), int(rows.max())).signed_bits


def round_to_width(rows: Array, bits: int) -> tuple[Array, int]:
    """Return ``rows`` rounded to at most ``bits`` bits, and the number of low bits removed."""
    excess_bits = compute_bit_width(rows) - bits
    if excess_bits <= 0:
        return rows, 0
    shift = max(excess_bits, find_shift_for_width(int(rows.min()), int(rows.max()), bits))
    return round_to_codes(rows, Fraction(1 << shift)), shift


def minimize_weight_width(setup: LearnerSetup, rows: Array, samples: Samples) -> tuple[Array, int]:
    """Return the narrowest acceptable rounding of ``rows``, as :func:`round_to_width` does.

    It must preserve the class-weighted accuracy on ``samples``, and satisfy ``MIN_RECALL_RATIO``
    and ``MAX_LEAD_ERROR``. The last limit protects the accuracy on unseen rows. A linear model
    of scaled inputs must also satisfy ``MAX_INPUT_WEIGHT_ERROR``, because its raw-input circuit
    extrapolates far beyond ``samples``.
    """
    extrapolates = samples.encoding.scaled and not setup.parameters.features.nodes
    full_width = compute_bit_width(rows)
    class_factors = np.array(setup.parameters.class_factors, float)
    for widths in WIDTH_GROUPS:
        candidates = [round_to_width(rows, bits) for bits in widths if bits < full_width]
        if not setup.parameters.learns_bias:  # a fixed threshold must remain exact
            candidates = [
                (codes, shift) for codes, shift in candidates if codes[0, 0] << shift == rows[0, 0]
            ]
        if extrapolates:
            candidates = [
                (codes, shift)
                for codes, shift in candidates
                if _preserves_input_weights(rows, codes * 2**shift)
            ]
        if not candidates:
            continue
        layers = [rows, *(codes * 2**shift for codes, shift in candidates)]
        counts, lead_errors = _evaluate_layers(setup, np.array(layers, float), samples)
        baseline = counts[0]
        for candidate, correct, error in zip(candidates, counts[1:], lead_errors[1:], strict=True):
            keeps_recall = (correct >= MIN_RECALL_RATIO * baseline).all()
            keeps_accuracy = (correct - baseline) @ class_factors >= 0
            if keeps_accuracy and keeps_recall and error <= MAX_LEAD_ERROR:
                return candidate
    return rows, 0


def _preserves_input_weights(rows: Array, rounded_rows: Array) -> bool:
    """Return whether every input's weights satisfy ``MAX_INPUT_WEIGHT_ERROR``.

    Only the differences between classes affect the decision. A single neuron is compared with 0.
    """
    weights, errors = (
        np.ptp(values, axis=0) if len(values) > 1 else abs(values[0])
        for values in (rows[:, 1:], (rounded_rows - rows)[:, 1:])
    )
    return bool((errors <= MAX_INPUT_WEIGHT_ERROR * weights).all())


def _evaluate_layers(setup: LearnerSetup, layers: Array, samples: Samples) -> tuple[Array, Array]:
    """Return each layer's correct count per class, and its RMS lead error against the first."""
    parameters = setup.parameters
    weights, biases = layers[..., 1:].reshape(-1, parameters.feature_count), layers[..., :1]
    correct, squared_errors = np.zeros((len(layers), parameters.class_count)), np.zeros(len(layers))
    margin, near_count = float(min(parameters.margin, 10**300)), 0
    for batch, features in samples.features.iter_batches():
        block_size = BLOCK_ELEMENTS // max(weights.shape) + 1
        for start in range(0, len(features), block_size):
            x = features[start:][:block_size].astype(float)
            t = samples.targets[batch][start:][:block_size]
            u = (weights @ x.T).reshape(len(layers), -1, len(x)) + biases * parameters.one
            if parameters.neuron_count == 1:
                leads, wins_tie = u[:, 0] * (t * 2.0 - 1), t == parameters.tie
            else:
                target_sums = u[:, t, np.arange(len(t))]
                u[:, t, np.arange(len(t))] = -np.inf
                leads, wins_tie = target_sums - u.max(axis=1), t < u.argmax(axis=1)
            is_correct = (leads > 0) | ((leads == 0) & wins_tie)
            correct += is_correct @ np.eye(parameters.class_count)[t]
            near_leads = leads[:, abs(leads[0]) < 2 * margin]
            squared_errors += (((near_leads - near_leads[0]) / (margin or 1)) ** 2).sum(axis=1)
            near_count += near_leads.shape[1]
    return correct, np.sqrt(squared_errors / max(near_count, 1))
