"""Reads the weights of fitted scikit-learn classifiers, with their transformers folded in."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from perceptron_hdl.learner_parameters import MAX_CLASSES, count_output_neurons

from ..model.code_arrays import Array

# In standard deviations. A small step stays inside the range of a scaler that clips.
_FINITE_DIFFERENCE_STEP = 1e-3
_LINEARITY_TOLERANCE = 1e-6
_BISECTION_STEPS = 40


class FloatLayer(NamedTuple):
    """A dense layer, with a row of ``weights`` for each neuron."""

    weights: Array
    biases: Array


class FittedClassifier:
    """A scikit-learn classifier, which may be nested in pipelines, searches and thresholds.

    Parameters
    ----------
    estimator
        The fitted estimator.
    frame_type
        The type of data frame that its transformers need, if they need one.

    Attributes
    ----------
    final_step
        The innermost estimator, which holds the weights.
    """

    def __init__(self, estimator: Any, frame_type: Any = None) -> None:
        self._estimator, self._frame_type = estimator, frame_type
        self._transformers, self.final_step, self.has_threshold = _unwrap_estimator(estimator)
        _validate_classifier(self.final_step)
        self.feature_names = list(getattr(estimator, "feature_names_in_", ()))
        self._classes = np.asarray(getattr(self.final_step, "classes_", (0, 1)))
        self.class_names = tuple(map(str, self._classes))

    def predict_indices(self, cells: Array) -> Array:
        """Return the estimator's class index for each row of ``cells``."""
        if not hasattr(self.final_step, "predict"):
            [(weights, biases)] = self.extract_layers(cells)
            return np.asarray(cells @ weights[0] + biases[0] > 0)
        with _ignore_feature_name_warning():
            labels = self._estimator.predict(self._restore_container(cells))
        return np.asarray(np.argmax(np.c_[labels] == self._classes, axis=1))

    def find_class_indices(self, labels: Any) -> Array:
        """Return the index of each of ``labels`` among the estimator's classes."""
        matches = np.reshape(labels, (-1, 1)) == self._classes
        if not matches.any(axis=1).all():
            raise ValueError("y has a label that the estimator was not fitted on")
        return np.asarray(matches.argmax(axis=1))

    def fit_affine_map(
        self, cells: Array, inner_steps: tuple[Any, ...] = ()
    ) -> tuple[Array, Array]:
        """Return the matrix and the offset of the transformers, followed by ``inner_steps``."""
        transformers = [*self._transformers, *inner_steps]
        _reject_imputers(transformers)
        with _ignore_feature_name_warning():
            return _fit_affine_map(transformers, cells, self._restore_container)

    def extract_layers(self, cells: Array) -> list[FloatLayer]:
        """Return the dense layers on raw rows like ``cells``, without any decision threshold."""
        if not _is_one_vs_rest(self.final_step):
            return _read_layers(self.final_step, *self.fit_affine_map(cells))
        neurons = []
        for binary_estimator in self.final_step.estimators_:
            inner_steps, final_step, has_threshold = _unwrap_estimator(binary_estimator)
            _validate_classifier(final_step)
            if has_threshold or not hasattr(final_step, "coef_"):
                raise ValueError("OneVsRestClassifier must consist of plain linear classifiers")
            neurons += _read_layers(final_step, *self.fit_affine_map(cells, (*inner_steps,)))
        return [FloatLayer(*map(np.concatenate, zip(*neurons, strict=True)))]

    def find_threshold(self, cells: Array, compute_scores: Callable[[Array], Array]) -> float:
        """Return the score above which a binary estimator predicts class 1.

        A threshold may apply to any monotonic function of the score, such as a probability. So it
        is found by bisection, between the two rows of ``cells`` that are nearest to it.
        """
        scores, is_positive = compute_scores(cells).ravel(), self.predict_indices(cells) == 1
        if is_positive.all() or not is_positive.any():
            raise ValueError("X needs rows on both sides of the classifier's decision threshold")
        low = cells[np.where(is_positive, -np.inf, scores).argmax()]
        high = cells[np.where(is_positive, scores, np.inf).argmin()]
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            low, high = (low, middle) if self.predict_indices(middle[None])[0] else (middle, high)
        return float(compute_scores(low[None]).item())

    def _restore_container(self, cells: Array) -> Any:
        if self._frame_type and self.feature_names:
            return self._frame_type(cells, columns=self.feature_names)
        return cells


def _unwrap_estimator(estimator: Any) -> tuple[list[Any], Any, bool]:
    """Return the transformers, the final step, and whether a wrapper sets a decision threshold."""
    if hasattr(estimator, "best_estimator_"):
        return _unwrap_estimator(estimator.best_estimator_)
    if hasattr(estimator, "response_method") and hasattr(estimator, "estimator"):
        # FixedThresholdClassifier or TunedThresholdClassifierCV
        return *_unwrap_estimator(getattr(estimator, "estimator_", estimator.estimator))[:2], True
    if not hasattr(estimator, "steps"):
        return [], estimator, False
    *outer_steps, last_step = (step for _, step in estimator.steps)
    inner_steps, final_step, has_threshold = _unwrap_estimator(last_step)
    transformers = [step for step in outer_steps if step not in (None, "passthrough")]
    return transformers + inner_steps, final_step, has_threshold


def _is_one_vs_rest(estimator: Any) -> bool:
    return hasattr(estimator, "label_binarizer_") and hasattr(estimator, "estimators_")


def _validate_classifier(estimator: Any) -> None:
    """Raise ``ValueError`` unless ``estimator`` predicts the argmax of dense layers."""
    name, class_count = type(estimator).__name__, len(getattr(estimator, "classes_", (0, 1)))
    if hasattr(estimator, "classifier_"):
        return
    if _is_one_vs_rest(estimator):
        is_multilabel = estimator.multilabel_
    elif hasattr(estimator, "coefs_"):
        is_multilabel = estimator.out_activation_ == "logistic" and estimator.n_outputs_ > 1
    elif hasattr(estimator, "coef_") and hasattr(estimator, "intercept_"):
        neuron_count = len(np.atleast_2d(_to_dense(estimator.coef_)))
        is_multilabel = neuron_count != count_output_neurons(class_count)
    else:
        raise ValueError(
            f"{name} has no coef_ and intercept_; give a fitted linear classifier or MLPClassifier"
        )
    if hasattr(estimator, "predict") and not hasattr(estimator, "classes_"):
        raise ValueError(f"{name} is a regressor; give a classifier")
    if class_count > MAX_CLASSES:
        raise ValueError(f"{name} has {class_count:,} classes; the limit is {MAX_CLASSES}")
    if class_count > 2 and hasattr(estimator, "decision_function_shape"):
        raise ValueError(
            f"{name} votes between pairs of classes, but a circuit selects the highest sum; "
            "use LinearSVC"
        )
    if is_multilabel:
        raise ValueError(f"{name} is a multilabel classifier, but a circuit outputs one class")


def _read_layers(estimator: Any, matrix: Array, offset: Array) -> list[FloatLayer]:
    """Return the layers of ``estimator``, with the input map ``x @ matrix + offset`` folded in."""
    if hasattr(estimator, "coefs_"):
        pairs = zip(estimator.coefs_, estimator.intercepts_, strict=True)
        first, *rest = (FloatLayer(_to_dense(w).T, _to_dense(b)) for w, b in pairs)
    else:
        weights, rest = np.atleast_2d(_to_dense(estimator.coef_)), []
        first = FloatLayer(weights, np.ravel(estimator.intercept_))
    if first.weights.shape[1] != matrix.shape[1]:
        raise ValueError(f"X needs rows of {first.weights.shape[1]} columns, one for each weight")
    return [FloatLayer(first.weights @ matrix.T, first.weights @ offset + first.biases), *rest]


def _reject_imputers(transformers: list[Any]) -> None:
    """Raise ``ValueError`` for an imputer, which passes the linearity check on complete rows."""
    for transformer in transformers:
        parameters = transformer.get_params() if hasattr(transformer, "get_params") else ()
        if any(name.endswith("missing_values") for name in parameters):
            raise ValueError(
                f"{type(transformer).__name__} fills in missing values, which a circuit cannot "
                "do; give the steps after it, with X transformed up to there"
            )


@contextmanager
def _ignore_feature_name_warning() -> Iterator[None]:
    """Suppress the warning of an estimator that was fitted on a data frame and gets an array."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def _fit_affine_map(
    transformers: list[Any], cells: Array, restore_container: Callable[[Array], Any]
) -> tuple[Array, Array]:
    """Return the matrix and the offset of the composed ``transformers``, by finite differences.

    Raises ``ValueError`` if a transformer is not affine on ``cells``.
    """
    matrix, offset = np.eye(cells.shape[1]), np.zeros(cells.shape[1])
    if not transformers:
        return matrix, offset
    centre, deviations = cells.mean(axis=0), cells.std(axis=0)
    steps = _FINITE_DIFFERENCE_STEP * np.where(deviations, deviations, 1)
    steps = centre + steps - centre  # the steps that float64 represents, which matters far from 0
    transformed = restore_container(np.vstack([centre, centre + np.diag(steps), cells]))
    for transformer in transformers:
        transformed = transformer.transform(transformed)
        mapped_centre, mapped_steps, mapped_cells = np.split(
            _to_dense(transformed), [1, 1 + len(centre)]
        )
        matrix = (mapped_steps - mapped_centre) / steps[:, None]
        offset = mapped_centre[0] - centre @ matrix
        tolerance = _LINEARITY_TOLERANCE * np.abs(mapped_cells).max(axis=0).clip(1)
        if not (np.abs(cells @ matrix + offset - mapped_cells) <= tolerance).all():
            raise ValueError(
                f"{type(transformer).__name__} is not linear on X, so it cannot be folded into "
                "the weights; give the steps after it, with X transformed up to there"
            )
    return matrix, offset


def _to_dense(values: Any) -> Array:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
