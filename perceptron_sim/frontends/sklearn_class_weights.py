"""Records the ``class_weight`` of a scikit-learn classifier in its model, for a learner to keep."""

import logging
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..data.dataset import Dataset
from ..data.labels import NO_LABEL
from ..model.class_weights import ClassWeights, format_class_weights, resolve_class_weights
from ..model.code_arrays import Array
from ..model_file import Classifier
from .sklearn_estimators import FittedClassifier

log = logging.getLogger(__name__)

LOGIT_PER_SCORE = 2.5  # the approximate slope, for a score that was fitted to targets of ±1
EM_ITERATIONS = 200
MAX_ESTIMATION_ROWS = 20_000
MIN_WEIGHT = 1e-6  # relative to the largest; scikit-learn also accepts 0


def record_class_weights(
    classifier: Classifier, fitted: FittedClassifier, rows: Dataset, targets: Array | None
) -> Classifier:
    """Return ``classifier`` with the class weights of ``fitted``.

    An estimator does not store the row counts behind ``"balanced"``. They are counted in
    the class indices ``targets``, or estimated from ``rows`` if there are none.
    """
    step = fitted.final_step
    if hasattr(step, "classifier_"):  # a CircuitClassifier has recorded them
        return classifier
    option, classes = getattr(step, "class_weight", None), fitted.class_names
    if getattr(getattr(step, "estimator", None), "class_weight", None) == "balanced":
        option = "balanced"  # each class against the rest
    if option is None:
        return classifier
    if option != "balanced":
        weights = np.array([option.get(label, 1) for label in step.classes_], float)
        class_weights = _convert_weights(weights, classes)
    elif hasattr(step, "class_weight_"):
        class_weights = _convert_weights(step.class_weight_, classes)
    elif targets is not None and (is_labelled := targets != NO_LABEL).any():
        row_counts = np.bincount(targets[is_labelled], minlength=len(classes))
        class_weights = resolve_class_weights("balanced", classes, row_counts.tolist())
    else:
        cells = rows.cells[:: -(-len(rows) // MAX_ESTIMATION_ROWS)]
        estimated_counts = _estimate_row_counts(_compute_logits(fitted, cells))
        class_weights = resolve_class_weights("balanced", classes, estimated_counts.tolist())
        estimate = format_class_weights(class_weights) or "equal"
        log.info(
            f"The balanced class weights are estimated as {estimate}. "
            "Give the labels y for the exact weights, which only an exported learner uses."
        )
    return replace(classifier, model=replace(classifier.model, class_weights=class_weights))


def _convert_weights(weights: Array, classes: tuple[str, ...]) -> ClassWeights:
    positive_weights = weights.clip(MIN_WEIGHT * weights.max())
    return resolve_class_weights(tuple(map(Fraction, positive_weights.tolist())), classes)


def _compute_logits(fitted: FittedClassifier, cells: Array) -> Array:
    """Return the approximate log-likelihood of each class for each row of ``cells``."""
    [(weights, biases)] = fitted.extract_layers(cells)
    scores: Array = cells @ weights.T + biases
    if not hasattr(fitted.final_step, "predict_proba"):
        scores *= LOGIT_PER_SCORE
    return np.c_[np.zeros(len(scores)), scores] if len(weights) == 1 else scores


def _estimate_row_counts(logits: Array) -> Array:
    """Estimate each class's row count by expectation-maximization, from equal-prior ``logits``."""
    likelihoods = np.exp(logits - logits.max(axis=1, keepdims=True))
    counts = np.ones(logits.shape[1])
    for _ in range(EM_ITERATIONS):
        counts = (counts * ((1 / (likelihoods @ counts)) @ likelihoods)).clip(1)
    return counts
