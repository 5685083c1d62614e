"""Quantizes an imported network, and measures its simulated circuit on held-out rows."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import bdtr

from ..data.dataset import Dataset
from ..data.labels import NO_LABEL
from ..frontends.networks.convert_result import ConvertResult, summarize_layers
from ..frontends.networks.float_graph import SourceNetwork
from ..frontends.networks.graph_lowering import build_classifier
from ..frontends.networks.graph_quantization import GraphQuantizer
from ..frontends.networks.network_sources import load_conversion_input
from ..frontends.networks.width_search import WidthSearch, compute_disagreement_budget
from ..frontends.sklearn_class_weights import record_class_weights
from ..frontends.sklearn_estimators import FittedClassifier
from ..model.code_arrays import Array
from ..model_file import Classifier
from ..options.convert_options import ConvertOptions
from ..simulation.inference import predict_outputs
from ..support.output_files import OutputTransaction
from .compression.compressor import check_accuracy_loss, compress_network

log = logging.getLogger(__name__)

HELD_OUT_FRACTION = 0.25
MAX_CALIBRATION_CELLS = 1 << 25  # rows times signals
_SIGNIFICANCE_LEVEL = 0.05


def convert_network(source: Any, X: Any, y: Any, options: ConvertOptions) -> ConvertResult:
    """Run ``convert``, whose parameters these are."""
    name, network, rows, weights_files = load_conversion_input(source, X, y, options)
    order = np.random.default_rng(options.seed).permutation(len(rows))
    held_out, training_rows = map(
        rows.take, np.split(order, [round(len(rows) * HELD_OUT_FRACTION)])
    )
    expected = network.predict_indices(held_out.cells)

    with OutputTransaction([source, X, *weights_files]) as files:
        model_path = None if options.output is None else files.create_temporary_file(options.output)

        def simulate_classes(classifier: Classifier) -> Array:
            model, encoding = classifier.model, classifier.encoding
            return predict_outputs(model, encoding, encoding.encode(held_out), options.engine)[:, 0]

        if options.max_loss is None:
            classifier, actual = _narrow_formats(
                network, training_rows, expected, simulate_classes, options
            )
        else:
            classifier = compress_network(network.graph, training_rows, options)
            actual = simulate_classes(classifier)
            check_accuracy_loss(actual, expected, held_out.targets, float(options.max_loss))
        if hasattr(source, "predict"):
            fitted = FittedClassifier(source, type(X) if hasattr(X, "iloc") else None)
            classifier = record_class_weights(classifier, fitted, rows, rows.targets)
        if model_path:
            model_path.write_bytes(classifier.to_text().encode())
    return ConvertResult(
        name=name,
        agreement=float(np.mean(actual == expected)),
        accuracy=_compute_accuracy(actual, held_out),
        source_accuracy=_compute_accuracy(expected, held_out),
        rows=len(rows),
        held_out=len(held_out),
        input_format=str(classifier.encoding.format),
        classes=rows.classes,
        layers=summarize_layers(classifier.model),
        skipped=rows.skipped_lines,
        files=files.targets,
        classifier=classifier,
    )


def _narrow_formats(
    network: SourceNetwork,
    rows: Dataset,
    expected: Array,
    simulate_classes: Callable[[Classifier], Array],
    options: ConvertOptions,
) -> tuple[Classifier, Array]:
    """Return the narrowest model for ``rows``, and its classes on the held-out rows.

    ``expected`` holds the source's classes there. Raises ``ValueError`` if they show that the
    model's agreement is below ``options.min_agreement``.
    """
    graph, min_agreement = network.graph, float(options.min_agreement)
    rows = rows.take(np.arange(min(len(rows), MAX_CALIBRATION_CELLS // graph.signal_count)))
    budget = compute_disagreement_budget(min_agreement, len(expected))
    search = WidthSearch(GraphQuantizer(graph, rows), rows.cells, budget)
    quantized = search.find_narrowest(options.progress)
    classifier = build_classifier(quantized)
    actual = simulate_classes(classifier)
    match_count = int(np.count_nonzero(actual == expected))
    if match_count < options.min_agreement * len(expected):
        shortfall = (
            f"circuit gives the source's class on {match_count:,} of {len(expected):,} held-out "
            f"rows, which is below `min_agreement={min_agreement}`"
        )
        if bdtr(match_count, len(expected), min_agreement) < _SIGNIFICANCE_LEVEL:
            raise ValueError(
                f"the {shortfall}: {search.describe_worst_tensor(quantized.widths)}; "
                "give more rows, or lower `min_agreement`"
            )
        log.warning(f"The {shortfall} by no more than sampling error. More rows reduce that error.")
    return classifier, actual


def _compute_accuracy(classes: Array, rows: Dataset) -> float | None:
    """Return the fraction of the labelled ``rows`` whose target is their entry of ``classes``."""
    is_correct = (classes == rows.targets)[rows.targets != NO_LABEL]
    return float(is_correct.mean()) if len(is_correct) else None
