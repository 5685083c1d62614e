"""Selects a layer of fixed hidden neurons from the seed and the training rows.

A neuron has weights of ±1 on up to three inputs. Its threshold is its own sum on a random row, so
its boundary passes through the data. The first round of selection takes random neurons. Each later
round takes the random candidates that best explain the residual of the neurons selected so far.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from perceptron_hdl.learner_parameters import count_output_neurons

from ..model.code_arrays import Array
from ..model.layers import BipolarLayer, PerceptronLayer
from ..model.learning_rule import RuleConstants
from ..model.model import Model
from ..model.software_learners import SoftwareLearner

MAX_TAPS = 3
TAP_COUNTS = (1, 2, 2, 3)  # a candidate's fan-in is drawn uniformly from these
RANDOM_FRACTION = 0.25
SELECTION_ROUNDS = 12
CANDIDATES_PER_NEURON = 8
MAX_CANDIDATES = 4096
ROWS_PER_ROUND = 16000
CORRELATION_ROWS = 2000
BLOCK_NEURONS = 32  # small enough for the intermediate sums to stay in the CPU cache
# Limits of the short training run that measures the residual in each round.
TRIAL_STEPS, TRIAL_EPOCHS, TRIAL_MARGIN = 5000, 10, 8


class SparseNeurons(NamedTuple):
    """Input indices, signs and thresholds, with one row per neuron. A sign of 0 disables a tap."""

    taps: Array
    signs: Array
    thresholds: Array

    def take(self, indices: Array | slice) -> SparseNeurons:
        return SparseNeurons(*(array[indices] for array in self))

    def concatenate(self, others: SparseNeurons) -> SparseNeurons:
        return SparseNeurons(*map(np.concatenate, zip(self, others, strict=True)))

    def compute_levels(self, columns: Array) -> Array:
        """Return the ±1 outputs, one row per neuron. ``columns`` has one row per input."""
        levels = np.empty((len(self.taps), columns.shape[1]), np.int8)
        for start in range(0, len(levels), BLOCK_NEURONS):
            block = slice(start, start + BLOCK_NEURONS)
            taps, signs, thresholds = self.take(block)
            terms = columns[taps.T] * signs.T[..., None].astype(columns.dtype)
            levels[block] = terms.sum(0, columns.dtype) > thresholds[:, None]
        return 2 * levels - 1


class NeuronSampler:
    """Samples random neurons for the input ``codes``, which have one row per sample.

    A neuron's other inputs tend to be correlated with its first, and half of the neurons take their
    difference. On images this yields edge detectors, without knowledge of the pixel layout.
    """

    def __init__(self, codes: Array, rng: np.random.Generator) -> None:
        self._codes, self._rng = codes, rng
        x = codes[rng.permutation(len(codes))[:CORRELATION_ROWS]].astype(np.float32)
        x -= x.mean(axis=0)
        x /= np.linalg.norm(x, axis=0).clip(1e-9)
        # Rounding makes the sort order independent of CPU-specific floating-point error.
        self._correlations = (x.T @ x).round(3)
        similarity = abs(self._correlations)
        np.fill_diagonal(similarity, -1)
        self._nearest = np.argsort(-similarity, axis=1, kind="stable")
        self._sum_type = np.int16 if codes.itemsize == 1 else np.int64

    def get_columns(self, rows: Array) -> Array:
        """Return the codes of ``rows`` in the layout of :meth:`SparseNeurons.compute_levels`."""
        return self._codes[rows].T.astype(self._sum_type, order="C")

    def sample_neurons(self, count: int) -> SparseNeurons:
        rng, (row_count, input_count) = self._rng, self._codes.shape
        first_taps = rng.integers(input_count, size=(count, 1))
        other_count = max(input_count - 1, 1)
        max_rank = np.exp(rng.uniform(np.log(min(4, other_count)), np.log(other_count), (count, 1)))
        ranks = (rng.random((count, MAX_TAPS - 1)) * max_rank).astype(int)
        taps = np.hstack([first_taps, self._nearest[first_taps, ranks]])

        difference_signs = np.where(self._correlations[first_taps, taps] < 0, -1, 1) * [1, -1, 1]
        signs = np.where(
            rng.random((count, 1)) < 0.5, difference_signs, rng.choice([-1, 1], taps.shape)
        )
        signs *= np.arange(MAX_TAPS) < rng.choice(TAP_COUNTS, (count, 1))
        for tap in range(1, MAX_TAPS):
            signs[(taps[:, :tap] == taps[:, tap, None]).any(axis=1), tap] = 0
        sums = (self._codes[rng.integers(row_count, size=(count, 1)), taps] * signs).sum(axis=1)
        return SparseNeurons(taps, signs, sums.astype(self._sum_type))


def select_hidden_layer(
    inputs: Model, codes: Array, targets: Array, class_count: int, neuron_count: int, seed: int
) -> Model:
    """Return ``inputs`` followed by ``neuron_count`` hidden neurons, fitted to ``codes``."""
    rng = np.random.default_rng([seed, neuron_count])
    sampler, round_sizes = NeuronSampler(codes, rng), _compute_round_sizes(neuron_count)
    selected = sampler.sample_neurons(round_sizes[0])
    weights = np.zeros((count_output_neurons(class_count), neuron_count + 1), np.int64)
    for size in round_sizes[1:]:
        rows = rng.permutation(len(codes))[:ROWS_PER_ROUND]
        columns = sampler.get_columns(rows)
        causes_update, residual = _compute_residual(
            weights, selected.compute_levels(columns).T.copy(), targets[rows], class_count
        )
        candidates = sampler.sample_neurons(
            min(max(CANDIDATES_PER_NEURON * size, 64), MAX_CANDIDATES)
        )
        if causes_update.any():
            levels = candidates.compute_levels(columns.compress(causes_update, axis=1))
            candidates = candidates.take(_select_by_matching_pursuit(levels, residual, size))
        selected = selected.concatenate(candidates.take(slice(size)))

    is_used = selected.signs != 0
    hidden_layer = PerceptronLayer(
        "hidden",
        weights=tuple(
            tuple(row[mask].tolist()) for row, mask in zip(selected.signs, is_used, strict=True)
        ),
        biases=tuple(-threshold for threshold in selected.thresholds.tolist()),
        taps=tuple(
            tuple(row[mask].tolist()) for row, mask in zip(selected.taps, is_used, strict=True)
        ),
        signal_names=tuple(f"h{index + 1}" for index in range(neuron_count)),
    )
    return inputs.append_layers(hidden_layer, BipolarLayer("hidden_levels"))


def _compute_round_sizes(count: int) -> list[int]:
    """Return how many of the ``count`` neurons each round selects."""
    boundaries = np.linspace(max(RANDOM_FRACTION * count, 1), count, SELECTION_ROUNDS + 1)
    ends = boundaries.round().astype(int)
    return [size for size in np.diff(ends, prepend=0).tolist() if size]


def _compute_residual(
    weights: Array, levels: Array, targets: Array, class_count: int
) -> tuple[Array, Array]:
    """Continue training ``weights`` in place, on the ``levels`` of the selected neurons.

    Return a mask of the rows that still cause an update, and for each of those rows the direction
    of its update on each class's sum.
    """
    weight_count = levels.shape[1] + 1
    limit, margin = 1 << 40, TRIAL_MARGIN * weight_count
    learner = SoftwareLearner(
        [weights[:, :weight_count]], RuleConstants(1, 1, 1, -limit, limit, margin, 0, True)
    )
    for _ in range(min(max(TRIAL_STEPS // len(levels), 1), TRIAL_EPOCHS)):
        decisions = learner.learn_rows(levels, targets)
    weights[:, :weight_count], causes_update = learner.rows, decisions.updates
    one_hot = np.eye(class_count)
    return causes_update, one_hot[targets[causes_update]] - one_hot[decisions.rivals[causes_update]]


def _select_by_matching_pursuit(levels: Array, residual: Array, count: int) -> Array:
    """Return the indices of ``count`` rows of ``levels``, by matching pursuit on ``residual``.

    All the products are of small integers, so the selection is the same on every CPU.
    """
    x, row_count = levels.astype(np.float32), levels.shape[1]
    totals = x.sum(axis=1, dtype=float)
    covariances = (
        x @ residual.astype(np.float32) - np.outer(totals, residual.sum(axis=0)) / row_count
    )
    squared_norms = np.maximum(row_count - totals**2 / row_count, 1e-3)
    ranking = np.argsort(-(covariances**2).sum(axis=1) / squared_norms, kind="stable")
    shortlist = ranking[: 4 * count + 32]
    x, totals, covariances, squared_norms = (
        array[shortlist] for array in (x, totals, covariances, squared_norms)
    )
    gram = x @ x.T - np.outer(totals, totals) / row_count
    selected: list[int] = []
    for _ in range(count):
        scores = (covariances**2).sum(axis=1) / squared_norms
        scores[selected] = -inf
        best = int(scores.argmax())
        selected.append(best)
        covariances -= np.outer(gram[best] / squared_norms[best], covariances[best])
    return shortlist[selected]
