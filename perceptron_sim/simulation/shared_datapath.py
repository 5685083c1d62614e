# amaranth: UnusedElaboratable=no
"""Classifies rows on a datapath whose weights are inputs, so that many models share one engine."""

from functools import partial

import numpy as np
from amaranth.hdl import Module, Signal, signed

from perceptron_hdl import LearnerParameters, MultiplyAccumulate, Network, Range, Threshold
from perceptron_hdl.argmax import build_argmax

from ..model.code_arrays import Array
from ..model.software_learners import IntegerLearner
from .core_harness import slice_codes
from .engine import InputFeed, SignalTap, SimulationBench
from .engine_cache import EngineCache
from .model_checks import check_columns
from .samples import Samples

WEIGHT_DTYPES = (np.int16, np.int32, np.int64)


def classify_on_datapath(
    parameters: LearnerParameters, samples: Samples, engine: str, engine_cache: EngineCache
) -> Array:
    """Return each sample's ``y`` under the initial weights, checked against the integer model."""
    dtype = next(dtype for dtype in WEIGHT_DTYPES if parameters.weight_bits <= np.iinfo(dtype).bits)
    weights = np.array(parameters.initial_weights, dtype).ravel()
    sizes = parameters.neuron_count, samples.codes.itemsize, weights.itemsize
    cache_key = parameters.features, parameters.one, parameters.tie, *sizes
    simulator = engine_cache.start_engine(
        cache_key, partial(_build_bench, parameters, *sizes[1:]), engine
    )
    model, y = IntegerLearner(parameters), np.zeros(len(samples), np.uint8)
    labels = ["y", *(f"the sum of neuron {n}" for n in range(parameters.neuron_count))]
    for batch, features in samples.features.iter_batches(weights.nbytes):
        rows, expected = samples.codes[batch], model.classify_rows(features)
        stimulus = [rows, np.tile(weights, (len(rows), 1))]
        columns = simulator.run(stimulus, [len(rows)], len(rows)).records[0]
        check_columns(labels, columns, [expected.y, *expected.sums.T], rows, batch.start)
        y[batch] = columns[0]
    return y


def _build_bench(
    parameters: LearnerParameters, code_bytes: int, weight_bytes: int
) -> SimulationBench:
    m, feature_count, weight_bits = Module(), parameters.feature_count, 8 * weight_bytes
    m.submodules.features = features = Network(parameters.features)
    row = Signal(parameters.input_count * 8 * code_bytes)
    wires = slice_codes(row, parameters.input_count, parameters.features.format.width)
    m.d.comb += [x.eq(wire) for x, wire in zip(features.x, wires, strict=True)]

    packed_weights, sums = Signal(parameters.neuron_count * (feature_count + 1) * weight_bits), []
    weights = iter(
        slice_codes(packed_weights, parameters.neuron_count * (feature_count + 1), weight_bits)
    )
    for neuron in range(parameters.neuron_count):
        m.submodules[f"mac{neuron}"] = mac = MultiplyAccumulate(
            count=feature_count,
            x_range=parameters.feature_range,
            w_range=Range.from_shape(signed(weight_bits)),
            one=parameters.one,
        )
        m.d.comb += [x.eq(phi) for x, phi in zip(mac.x, features.outputs, strict=True)]
        m.d.comb += [w.eq(next(weights)) for w in (mac.b, *mac.w)]
        sums.append(mac.u)
    if len(sums) > 1:
        y = build_argmax(m, sums, "y_")[0]
    else:
        m.submodules.threshold = threshold = Threshold(shape=sums[0].shape(), level=-parameters.tie)
        m.d.comb += threshold.u.eq(sums[0])
        y = threshold.y
    return SimulationBench(m, [InputFeed(row), InputFeed(packed_weights)], [SignalTap([y, *sums])])
