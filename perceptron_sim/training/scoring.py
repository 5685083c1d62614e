"""Scores predictions against their targets, and holds the acceptance test of tuning."""

import numpy as np

from ..model.class_weights import ClassWeights
from ..model.code_arrays import Array
from ..model.software_learners import SoftwareLearner
from ..simulation.command_results import Score
from ..simulation.samples import Samples

MIN_ERROR_REDUCTION = 0.1  # as a fraction of the baseline's errors
ROWS_PER_WEIGHT = 2  # a linear classifier can fit this many random rows for each weight
AMPLE_ROWS_PER_WEIGHT = 50  # with this many, overfitting is unlikely to halve the errors


def score_predictions(y: Array, samples: Samples) -> Score:
    """Return the accuracy and the confusion matrix of the predicted classes ``y``."""
    class_count = len(samples.encoding.classes)
    flat_indices = class_count * samples.targets.astype(np.intp) + y
    confusion = np.bincount(flat_indices, minlength=class_count**2).reshape(class_count, -1)
    return Score(float(confusion.trace() / len(y)), tuple(map(tuple, confusion.tolist())))


def score_learner(learner: SoftwareLearner, samples: Samples) -> Score:
    """Score the current weights of ``learner`` on ``samples``, without updating them."""
    return score_predictions(samples.classify_with(learner), samples)


def apply_class_weights(score: Score, class_weights: ClassWeights) -> Score:
    """Return ``score`` with each row counted by its class's weight, relative to the largest."""
    if not class_weights:
        return score
    confusion = np.array(score.confusion) * np.c_[np.array(class_weights, float)]
    confusion /= float(max(class_weights))
    return Score(float(confusion.trace() / confusion.sum()), tuple(map(tuple, confusion.tolist())))


def has_constant_output(score: Score) -> bool:
    """Return whether every row was given the same class."""
    return bool(np.count_nonzero(np.sum(score.confusion, axis=0)) == 1)


def count_errors(score: Score) -> int:
    return int(np.sum(score.confusion) - np.trace(score.confusion))


def compute_balanced_accuracy(score: Score) -> float:
    """Return the mean recall over the classes."""
    return float(np.mean(np.diag(score.confusion) / np.sum(score.confusion, axis=1).clip(1)))


def compute_required_reduction(baseline: Score, weight_count: int) -> float:
    """Return how many errors an improvement on ``baseline`` must remove."""
    error_count = count_errors(baseline)
    reduction = max(MIN_ERROR_REDUCTION * error_count, ROWS_PER_WEIGHT * weight_count)
    if error_count and np.sum(baseline.confusion) >= AMPLE_ROWS_PER_WEIGHT * weight_count:
        return min(reduction, error_count / 2)
    return reduction


def is_improvement(score: Score, baseline: Score, weight_count: int) -> bool:
    """Return whether ``score`` has enough fewer errors, and no lower balanced accuracy."""
    reduction = count_errors(baseline) - count_errors(score)
    if reduction < compute_required_reduction(baseline, weight_count):
        return False
    return compute_balanced_accuracy(score) >= compute_balanced_accuracy(baseline)
