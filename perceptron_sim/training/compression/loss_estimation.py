"""Estimates how much accuracy a compressed network loses on new rows.

Counting errors cannot resolve one point of accuracy on a few hundred rows. So the estimate is the
teacher's calibrated probability of its own class, minus its probability of the compressed network's
class. That has a far lower variance, and gives no credit for a lucky disagreement.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data.dataset import Dataset
from ...data.labels import NO_LABEL
from ...frontends.networks.float_graph import classify_scores
from ...model.code_arrays import Array
from ...model.evaluation import evaluate_circuit
from ...model_file import Classifier
from .distillation_data import Teacher, perturb_rows
from .quantized_network import QuantizedNetwork

_BUDGET_FRACTION = 0.75  # of the permitted loss; the rest covers errors of calibration
_STANDARD_ERRORS = 1.645  # a one-sided 95% confidence bound
_NOISE_SCALE = 0.5
_BATCH_SIZE = 2048


class LossEstimator:
    """Compares networks with ``teacher`` on ``rows``.

    Parameters
    ----------
    validation_count
        This many of the first ``rows`` are the validation rows, which no network trains on.
    sample_count
        Noisy copies extend the validation rows to about this number. They offset the teacher's
        confidence on rows that it was trained on.
    max_loss
        The accuracy that may be lost, as a fraction.
    """

    def __init__(
        self,
        teacher: Teacher,
        rows: Dataset,
        validation_count: int,
        sample_count: int,
        max_loss: float,
        generator: np.random.Generator,
    ) -> None:
        self.max_loss, self._rows, self._validation_count = max_loss, rows, validation_count
        copy_count = max(sample_count // validation_count, 1)
        copies = rows.take(np.tile(np.arange(validation_count), copy_count))
        exact, repeated = np.split(copies.cells, [validation_count])
        noisy = perturb_rows(repeated, rows.cells, _NOISE_SCALE, generator)
        self._copies = replace(copies, cells=np.vstack([exact, noisy]))
        self._samples = [teacher.standardize_rows(b.cells) for b in _iter_batches(self._copies)]
        probabilities = np.hstack([*map(teacher.predict_probabilities, self._samples)])
        self._class_losses = probabilities.max(axis=0) - probabilities
        row_samples = (teacher.standardize_rows(batch.cells) for batch in _iter_batches(rows))
        probabilities = np.hstack([*map(teacher.predict_probabilities, row_samples)])
        self._teacher_classes = probabilities.argmax(axis=0)

    def compute_budget_ratio(self, network: QuantizedNetwork) -> float:
        """Return the estimated loss of ``network``, as a multiple of the highest acceptable one."""
        scores = np.hstack([network.run_forward(samples)[-1].sums for samples in self._samples])
        return self._compute_ratio(classify_scores(scores.T))

    def is_acceptable(self, classifier: Classifier) -> bool:
        """Return whether the integer model meets ``max_loss``, by the estimate and by the labels.

        The labels catch what the calibration misses. On all rows, they must leave a margin of one
        standard error.
        """
        if self._compute_ratio(_predict_classes(classifier, self._copies)) > 1:
            return False
        classes = _predict_classes(classifier, self._rows)
        losses = compute_row_losses(classes, self._teacher_classes, self._rows.targets)
        return bool(losses.mean() + compute_standard_error(losses) <= self.max_loss)

    def _compute_ratio(self, classes: Array) -> float:
        losses = self._class_losses[classes, np.arange(len(classes))]
        row_losses = losses.reshape(-1, self._validation_count).mean(axis=0)
        upper_bound = row_losses.mean() + _STANDARD_ERRORS * compute_standard_error(row_losses)
        return float(upper_bound) / (_BUDGET_FRACTION * self.max_loss)


def compute_row_losses(actual: Array, expected: Array, labels: Array) -> Array:
    """Return, for each labelled row, 1 if only ``expected`` is right, −1 if only ``actual`` is."""
    losses = np.subtract(expected == labels, actual == labels, dtype=float)
    return np.asarray(losses[labels != NO_LABEL])


def compute_standard_error(values: Array) -> float:
    """Return the standard error of the mean of ``values``."""
    return float(values.std()) / math.sqrt(max(len(values) - 1, 1))


def _iter_batches(rows: Dataset) -> Iterator[Dataset]:
    batch_count = math.ceil(len(rows) / _BATCH_SIZE)
    return map(rows.take, np.array_split(np.arange(len(rows)), batch_count))


def _predict_classes(classifier: Classifier, rows: Dataset) -> Array:
    """Return the integer model's class index for each of ``rows``."""
    circuit, encode = classifier.model.circuit, classifier.encoding.encode
    values = (evaluate_circuit(circuit, encode(batch).codes) for batch in _iter_batches(rows))
    return np.concatenate([batch.signals["y"].astype(int) for batch in values])
