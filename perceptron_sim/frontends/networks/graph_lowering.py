"""Converts a quantized graph to the layers of a ``Model``."""

from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from perceptron_hdl.feature_maps import make_input_names

from ...model.code_arrays import Array
from ...model.layers import (
    INPUT,
    AffineLayer,
    ArgmaxLayer,
    ClipLayer,
    DenseLayer,
    GatherLayer,
    Layer,
    MultiplyLayer,
    PerceptronLayer,
    RequantizeLayer,
    TableLayer,
)
from ...model.model import Model
from ...model_file import Classifier
from .float_graph import ClipActivation, DenseStage, ProductStage
from .graph_quantization import QuantizedGraph, QuantizedStage


def build_classifier(quantized: QuantizedGraph) -> Classifier:
    """Return the model that computes the same scores as ``quantized``, with its class as ``y``."""
    graph, encoding = quantized.graph, quantized.encoding
    layers: list[Layer] = []
    result_names = [INPUT]  # of the inputs, and of the last layer of each stage
    starts = np.array([0, *(outputs.start for outputs in graph.signal_slices)])

    def select_signals(name: str, signals: Array) -> str:
        """Return the name of a layer that holds ``signals``, and add a gather if none does."""
        owners = np.searchsorted(starts, signals, "right") - 1
        used: list[int] = np.unique(owners).tolist() or [0]
        available = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in used])
        sources = tuple(result_names[index] for index in used)
        if len(used) == 1 and np.array_equal(signals, available):
            return sources[0]
        indices = _to_integers(np.searchsorted(available, signals))
        layers.append(GatherLayer(name, indices=indices, sources=sources))
        return name

    for number, (stage, codes) in enumerate(zip(graph.stages, quantized.stages, strict=True), 1):
        if isinstance(stage, ProductStage):
            name = f"product{number}"
            sides = zip(("left", "right"), stage.inputs, strict=True)
            sources = tuple(select_signals(f"{name}_{side}", signals) for side, signals in sides)
            layers.append(MultiplyLayer(name, sources=sources))
            layers.append(AffineLayer(f"{name}_offset", (1,), _to_parameter(codes.offsets)))
        else:
            name = f"dense{number}" if codes.lows is not None else "u"
            source = select_signals(f"{name}_inputs", stage.inputs)
            is_preceding = source == (layers[-1].name if layers else INPUT)
            layers += _build_dense_layers(name, codes, () if is_preceding else (source,))
        if codes.lows is not None and codes.highs is not None:
            shifts = _to_parameter(np.log2(codes.unit / codes.sum_units))
            limits = _to_parameter(codes.lows), _to_parameter(codes.highs)
            layers.append(RequantizeLayer(f"{name}_code", shifts, *limits))
        if isinstance(stage, DenseStage) and stage.activation:
            layers.append(_build_activation(f"{stage.activation.name}{number}", stage, codes))
        result_names.append(layers[-1].name)
    formats = (encoding.format,) * graph.input_count
    return Classifier(Model(make_input_names(graph.input_count), formats, (*layers,)), encoding)


def _build_dense_layers(name: str, codes: QuantizedStage, sources: tuple[str, ...]) -> list[Layer]:
    """Return the dense layer of a stage. That of the last stage also decides the class."""
    assert codes.weights is not None
    matrix, biases = codes.weights.copy(), _to_integers(codes.offsets)
    keywords: dict[str, Any] = {"weight_units": (Fraction(codes.weight_unit),), "sources": sources}
    is_output = codes.lows is None
    if is_output or matrix.nnz * 2 > np.prod(matrix.shape):
        weights = tuple(map(_to_integers, matrix.toarray()))
    else:
        matrix.eliminate_zeros()
        rows = [slice(*bounds) for bounds in pairwise(matrix.indptr)]
        weights = tuple(_to_integers(matrix.data[row]) for row in rows)
        keywords["taps"] = tuple(_to_integers(matrix.indices[row]) for row in rows)
    if not is_output:
        return [DenseLayer(name, weights, biases, **keywords)]
    if len(biases) == 1:
        return [PerceptronLayer("y", weights, biases, **keywords)]
    names = tuple(f"{name}{index}" for index in range(len(biases)))
    return [DenseLayer(name, weights, biases, signal_names=names, **keywords), ArgmaxLayer("y")]


def _build_activation(name: str, stage: DenseStage, codes: QuantizedStage) -> Layer:
    if isinstance(stage.activation, ClipActivation):
        bounds = stage.activation.low, stage.activation.high
        return ClipLayer(name, *(Fraction(x) if np.isfinite(x) else None for x in bounds))
    assert codes.lows is not None and codes.entries is not None
    entries = _to_integers(codes.entries)
    return TableLayer(name, int(codes.lows[0]), entries, Fraction(codes.entry_unit))


def _to_integers(values: Array) -> tuple[int, ...]:
    return tuple(map(int, values.tolist()))


def _to_parameter(values: Array) -> tuple[int, ...]:
    """Return a per-element parameter, as one value if all elements have the same."""
    return _to_integers(values[:1] if (values == values[0]).all() else values)
