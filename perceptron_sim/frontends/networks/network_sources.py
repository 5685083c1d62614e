"""Loads the network and the rows that ``convert`` was given, whatever their types."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from ...data.dataset import Dataset
from ...options.convert_options import ConvertOptions
from ..sklearn_estimators import FittedClassifier
from .float_graph import SourceNetwork
from .network_rows import assign_classes, read_network_rows
from .sklearn_import import import_sklearn_classifier

MIN_ROWS = 50


class ConversionInput(NamedTuple):
    """A ``network`` with its complete ``rows``, and the ``weights_files`` that were read."""

    name: str
    network: SourceNetwork
    rows: Dataset
    weights_files: list[Path]


def load_conversion_input(source: Any, X: Any, y: Any, options: ConvertOptions) -> ConversionInput:
    """Load ``source``, a path, an ``onnx.ModelProto`` or an estimator, and the rows ``X``."""
    is_path = isinstance(source, str | os.PathLike)
    name = Path(source).name if is_path else type(source).__name__
    weights_files: list[Path] = []
    if is_path or hasattr(source, "opset_import"):
        from .onnx_file import load_onnx_model
        from .onnx_import import import_onnx_model

        if is_path:
            source, weights_files = load_onnx_model(source)
        network = import_onnx_model(source)
        rows, labels = read_network_rows(X, y, options, network.graph.input_count)
        _check_row_count(rows, options)
    elif hasattr(source, "predict"):
        fitted = FittedClassifier(source, type(X) if hasattr(X, "iloc") else None)
        rows, labels = read_network_rows(X, y, options, source.n_features_in_, fitted.feature_names)
        _check_row_count(rows, options)
        network = import_sklearn_classifier(fitted, rows.cells)
    else:
        raise ValueError(
            f"source must be a path, an onnx.ModelProto or a fitted estimator; got {name}"
        )
    rows = assign_classes(rows, labels, network.graph.class_count, network.classes)
    return ConversionInput(name, network, rows, weights_files)


def _check_row_count(rows: Dataset, options: ConvertOptions) -> None:
    """Raise ``ValueError`` unless ``rows`` can resolve the permitted disagreement."""
    required_count = max(math.ceil(1 / (1 - options.min_agreement)), MIN_ROWS)
    if len(rows) < required_count:
        raise ValueError(
            f"too few rows to measure agreement: `min_agreement={float(options.min_agreement)}` "
            f"needs {required_count:,} complete rows; got {len(rows):,}"
        )
