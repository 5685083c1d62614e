"""Rescales ReLU neurons, so that one unit suits all the neurons of a stage."""

from dataclasses import replace

import numpy as np

from ...model.code_arrays import Array
from .float_graph import ClipActivation, DenseStage, FloatGraph, ProductStage


def equalize_neurons(graph: FloatGraph, rows: Array) -> FloatGraph:
    """Return ``graph`` with the same scores, and with ReLU neurons scaled by powers of two.

    ReLU commutes with a positive factor, so a neuron with large values and small outgoing weights,
    as in front of a batch normalization, can trade one for the other. Its factor brings the ratio
    of the two near the median of its stage. ``rows`` of raw values give the magnitudes.
    """
    sums, _ = next(graph.iter_values(rows))
    outgoing_norms = np.zeros(graph.signal_count)
    for stage in graph.stages:
        if isinstance(stage, ProductStage):
            outgoing_norms[stage.inputs] = np.nan  # a product cannot undo a factor
        else:
            outgoing_norms[stage.inputs] += stage.weights.power(2).sum(axis=0)
    with np.errstate(all="ignore"):
        exponents = np.log2(outgoing_norms / np.mean(sums**2, axis=1)) / 4

    factors, stages = np.ones(graph.signal_count), []
    for stage, outputs in zip(graph.stages, graph.signal_slices, strict=True):
        if isinstance(stage, DenseStage):
            if stage.activation == ClipActivation() and np.isfinite(exponents[outputs]).all():
                factors[outputs] = 2 ** np.trunc(exponents[outputs] - np.median(exponents[outputs]))
            weights = stage.weights * factors[outputs, None] * (1 / factors[stage.inputs])
            stage = replace(stage, weights=weights.tocsr(), biases=stage.biases * factors[outputs])
        stages.append(stage)
    return replace(graph, stages=tuple(stages))
