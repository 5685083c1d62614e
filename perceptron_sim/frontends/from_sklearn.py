"""Builds a circuit of given widths from a fitted scikit-learn classifier."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.array_input import get_frame_header, load_unlabelled_array
from ..data.dataset import Dataset
from ..model.code_arrays import Array
from ..model.exact_numbers import validate_integer
from ..model_file import Classifier
from .linear_import import LinearSource, count_mismatches, import_linear_classifier
from .sklearn_class_weights import record_class_weights
from .sklearn_estimators import FittedClassifier

log = logging.getLogger(__name__)


def from_sklearn(
    estimator: Any, X: Any, y: Any = None, *, input_bits: int = 16, weight_bits: int = 16
) -> Classifier:
    """Build the circuit of a fitted linear classifier or ``MLPClassifier``.

    Parameters
    ----------
    estimator
        A classifier with ``coef_`` and ``intercept_``, a ``OneVsRestClassifier`` of those, or an
        ``MLPClassifier``. It may be inside a pipeline, a search or a threshold classifier.
        A final ``CircuitClassifier`` keeps its own circuit and widths.
    X
        Representative input rows of ``estimator``. They determine the scaling of each input.
    y
        The labels that ``estimator`` was fitted on. With ``class_weight="balanced"``, they give the
        class weights that an exported learner keeps, which are otherwise estimated from ``X``.
    input_bits, weight_bits
        The widths of the input codes and of the weight codes. Hidden activations are as wide as
        the inputs. To search for the narrowest widths instead, use ``convert``.

    Returns
    -------
    Classifier
        A design for ``predict``, ``export`` and the other commands. It takes rows like ``X``.
    """
    input_bits = validate_integer(input_bits, "input_bits")
    weight_bits = validate_integer(weight_bits, "weight_bits")
    if weight_bits < 2:
        raise ValueError(f"weight_bits must be at least 2; got {weight_bits}")
    fitted = FittedClassifier(estimator, type(X) if hasattr(X, "iloc") else None)
    rows = _load_rows(estimator, X)
    if hasattr(fitted.final_step, "classifier_") and not fitted.has_threshold:
        matrix, offset = fitted.fit_affine_map(rows.cells)
        classifier = _fold_scalers(fitted.final_step.classifier_, rows, matrix, offset)
    elif hasattr(fitted.final_step, "coefs_"):
        from .networks.sklearn_import import quantize_mlp_classifier  # it imports SciPy

        classifier = quantize_mlp_classifier(fitted, rows, input_bits, weight_bits)
    else:
        [(weights, biases)] = fitted.extract_layers(rows.cells)
        if fitted.has_threshold:
            biases = -np.array([fitted.find_threshold(rows.cells, lambda x: x @ weights.T)])
        source = LinearSource(weights, biases, fitted.class_names, fitted.predict_indices)
        classifier = import_linear_classifier(
            source, rows, input_bits=input_bits, weight_bits=weight_bits
        )
    codes = classifier.encoding.encode(rows).codes
    if mismatch_count := count_mismatches(
        classifier.model, codes, fitted.predict_indices(rows.cells)
    ):
        log.warning(
            f"rounding changes {mismatch_count:,} of {len(rows):,} decisions on X; "
            "increase input_bits or weight_bits"
        )
    targets = None if y is None else fitted.find_class_indices(y)
    return record_class_weights(classifier, fitted, rows, targets)


def _load_rows(estimator: Any, X: Any) -> Dataset:
    """Return the complete rows of ``X``, with the columns in the estimator's order."""
    names = list(getattr(estimator, "feature_names_in_", ()))
    if names and get_frame_header(X):
        if missing := [name for name in names if name not in get_frame_header(X)]:
            raise ValueError(
                f"X lacks the column {missing[0]!r}, which the estimator was fitted on"
            )
        X = X[names]
    rows = load_unlabelled_array(X)
    rows = rows.filter_rows(rows.find_complete_rows())
    column_count = getattr(estimator, "n_features_in_", len(rows.columns))
    if column_count != len(rows.columns) or not len(rows):
        raise ValueError(
            f"X needs complete rows of {column_count} columns, as the estimator was fitted on"
        )
    return replace(rows, columns=tuple(names) or rows.columns)


def _fold_scalers(
    classifier: Classifier, rows: Dataset, matrix: Array, offset: Array
) -> Classifier:
    """Fold the diagonal map ``matrix`` and ``offset`` into the encoding of ``classifier``."""
    gains = np.diag(matrix)
    if not np.array_equal(matrix, np.diag(gains)) or (gains <= 0).any():
        raise ValueError("only scalers that keep the columns can precede a CircuitClassifier")
    columns = zip(classifier.encoding.inputs, rows.cells.T, strict=True)
    inputs = tuple(
        replace(
            column,
            column=rows.columns[index],
            centre=float((column.centre - offset[index]) / gains[index]),
            scale=float(column.scale / gains[index]),
            span=(float(values.min()), float(values.max())),
            whole=bool((values == np.rint(values)).all()),
        )
        for index, (column, values) in enumerate(columns)
    )
    return replace(classifier, encoding=replace(classifier.encoding, inputs=inputs))
