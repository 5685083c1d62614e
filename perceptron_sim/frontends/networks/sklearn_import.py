"""Imports a fitted scikit-learn classifier as a float graph."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ...data.dataset import Dataset
from ...model.code_arrays import Array
from ...model_file import Classifier
from ..sklearn_estimators import FittedClassifier
from .float_graph import Activation, ClipActivation, FloatGraph, SourceNetwork, TableActivation
from .graph_builder import GraphBuilder
from .graph_lowering import build_classifier
from .graph_quantization import MAX_BITS, MIN_BITS, GraphQuantizer

_ACTIVATIONS: dict[str, Activation | None] = {
    "identity": None,
    "relu": ClipActivation(),
    "tanh": TableActivation("tanh", np.tanh),
    "logistic": TableActivation("sigmoid", expit),
}


def import_sklearn_classifier(fitted: FittedClassifier, cells: Array) -> SourceNetwork:
    """Return the network of ``fitted``. Its transformers must be affine on the rows ``cells``."""
    *hidden_layers, output_layer = fitted.extract_layers(cells)

    def build_graph(threshold: float) -> FloatGraph:
        builder = GraphBuilder(cells.shape[1])
        signals = builder.inputs
        for index, (weights, biases) in enumerate(hidden_layers):
            builder.stage_name = f"coefs_[{index}]"
            activation = _ACTIVATIONS[fitted.final_step.activation]
            signals = builder.add_dense(signals, weights, biases, activation)
        builder.stage_name = "output"
        scores = builder.add_dense(signals, output_layer.weights, output_layer.biases - threshold)
        return builder.build_graph(scores)

    graph = build_graph(0.0)
    if fitted.has_threshold:
        graph = build_graph(fitted.find_threshold(cells, graph.compute_scores))
    return SourceNetwork(graph, fitted.class_names, fitted.predict_indices)


def quantize_mlp_classifier(
    fitted: FittedClassifier, rows: Dataset, input_bits: int, weight_bits: int
) -> Classifier:
    """Return ``fitted`` with weights of ``weight_bits``, and all other codes of ``input_bits``."""
    if min(input_bits, weight_bits) < MIN_BITS or max(input_bits, weight_bits) > MAX_BITS:
        raise ValueError(
            f"an MLPClassifier needs input_bits and weight_bits from {MIN_BITS} to {MAX_BITS}; "
            f"got {input_bits} and {weight_bits}"
        )
    source = import_sklearn_classifier(fitted, rows.cells)
    quantizer = GraphQuantizer(source.graph, replace(rows, classes=source.classes))
    widths = quantizer.limit_widths(input_bits)
    widths |= {key: weight_bits for key in widths if key.kind == "weights"}
    return build_classifier(quantizer.quantize_graph(widths))
