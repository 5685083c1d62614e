"""The samples that the compressed network trains on, labelled with the source's probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.labels import NO_LABEL
from ...model.code_arrays import Array
from .quantized_network import compute_probabilities

type DenseStack = Sequence[tuple[Array, Array]]

_NOISE_SCALE = 0.7
_MAX_LABEL_SMOOTHING = 0.02
_SMOOTHED_LABEL_COUNT = 10


def compute_activations(stack: DenseStack, samples: Array) -> list[Array]:
    """Return ``samples``, the outputs of each ReLU layer of ``stack``, and its scores."""
    activations = [samples]
    for index, (weights, biases) in enumerate(stack, 1):
        sums = weights @ activations[-1] + biases[:, None]
        activations.append(np.maximum(sums, 0) if index < len(stack) else sums)
    return activations


def fit_score_scale(scores: Array, labels: Array) -> float:
    """Return the factor on ``scores`` that best calibrates their probabilities to ``labels``.

    The labels are smoothed, so the factor is finite even if the source classifies all correctly.
    """
    smoothing = min(_SMOOTHED_LABEL_COUNT / len(labels), _MAX_LABEL_SMOOTHING)

    def compute_cross_entropy(scale: float) -> float:
        logarithms = np.log(compute_probabilities(scores * scale))
        label_term = logarithms[labels, np.arange(len(labels))].mean()
        return -float((1 - smoothing) * label_term + smoothing * logarithms.mean())

    spread = float(np.ptp(scores, axis=0).mean() if len(scores) > 1 else abs(scores).mean()) or 1.0
    return float(min(np.geomspace(0.25, 32, 50) / spread, key=compute_cross_entropy))


def perturb_rows(
    rows: Array, population: Array, noise_scale: float, generator: np.random.Generator
) -> Array:
    """Return ``rows`` plus noise that has the correlations of the rows of ``population``.

    A row's noise is the difference between two of those, times a factor from 0 to ``noise_scale``.
    Each column stays within the population's range, and a column of integers stays one.
    """
    first, second = generator.integers(len(population), size=(2, len(rows)))
    noisy = population[first]
    noisy -= population[second]
    noisy *= generator.uniform(0, noise_scale, (len(rows), 1))
    noisy += rows
    for column in np.flatnonzero((population == np.rint(population)).all(axis=0)):
        noisy[:, column] = np.floor(noisy[:, column] + generator.random(len(rows)))
    return np.asarray(noisy.clip(population.min(axis=0), population.max(axis=0), out=noisy))


def augment_rows(rows: Array, row_count: int, generator: np.random.Generator) -> Array:
    """Return ``row_count`` shuffled rows: those of ``rows``, and as many noisy copies as needed."""
    originals = rows[generator.integers(len(rows), size=max(row_count - len(rows), 0))]
    augmented = np.vstack([rows, perturb_rows(originals, rows, _NOISE_SCALE, generator)])
    generator.shuffle(augmented)
    return augmented[:row_count]


@dataclass(frozen=True, eq=False)
class Teacher:
    """The source as a ``stack`` on standardized columns, whose scores are calibrated logits.

    A column is standardized by subtracting its entry of ``means`` and dividing by ``deviations``.
    """

    stack: DenseStack
    means: Array
    deviations: Array

    @classmethod
    def from_stack(cls, stack: DenseStack, rows: Array, labels: Array) -> Teacher:
        """Fit ``stack``, which takes raw values, to ``rows`` and their ``labels``."""
        means, deviations = rows.mean(axis=0), rows.std(axis=0)
        deviations[np.ptp(rows, axis=0) == 0] = 1
        scores = compute_activations(stack, rows[labels != NO_LABEL].T)[-1]
        scale = fit_score_scale(scores, labels[labels != NO_LABEL])
        layers = list(stack)
        weights, biases = layers[0]
        layers[0] = weights * deviations, biases + weights @ means
        weights, biases = layers[-1]
        if len(weights) > 1:  # The softmax ignores a common term; the median leaves the least.
            weights, biases = weights - np.median(weights, axis=0), biases - np.median(biases)
        layers[-1] = weights * scale, biases * scale
        return cls(layers, means, deviations)

    def standardize_rows(self, rows: Array) -> Array:
        """Return raw ``rows`` as float32 samples, with a row for each column of the data."""
        return np.ascontiguousarray(((rows - self.means) / self.deviations).T, np.float32)

    def predict_probabilities(self, samples: Array) -> Array:
        """Return a row of probabilities for each class, on standardized ``samples``."""
        scores = compute_activations(self.stack, samples)[-1]
        return compute_probabilities(scores).astype(np.float32)
