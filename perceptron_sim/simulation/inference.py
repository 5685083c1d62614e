# amaranth: UnusedElaboratable=no
"""Simulated inference with fixed weights. Each row is checked against the integer model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from perceptron_hdl import LOGIC, Learner, LearnerParameters, learning_core

from ..data.cell_parsing import format_list
from ..data.input_encoding import EncodedRows, Encoding
from ..model.backprop_learners import create_integer_learner
from ..model.backprop_setup import MAX_DEFAULT_RATE, configure_backprop, extract_backprop_network
from ..model.code_arrays import Array
from ..model.learner_setup import get_tie
from ..model.model import Model
from ..model_file import Classifier
from .core_simulator import CoreSimulator
from .engine_cache import EngineCache
from .fixed_circuit import simulate_outputs
from .model_checks import check_results
from .samples import Samples
from .shared_datapath import classify_on_datapath

MAX_FIXED_WEIGHTS = 512
FOLDED_CORE_LANES = 16


def classify_on_core(core: Learner, *sample_sets: Samples, engine: str = "compiled") -> list[Array]:
    """Return ``y`` for each of ``sample_sets``, from ``core`` with learning disabled."""
    codes = np.concatenate([samples.codes for samples in sample_sets])
    targets = np.concatenate([samples.targets for samples in sample_sets])
    simulator = CoreSimulator(core, codes, targets, epochs=1, learn=False, engine=engine)
    integer_model, y, start = (
        create_integer_learner(core.parameters),
        np.zeros(len(codes), np.uint8),
        0,
    )

    def locate_sample(index: int) -> tuple[int, Array]:
        return simulator.find_result_cycle(start + index), codes[start + index]

    for _, features in chain.from_iterable(s.features.iter_batches() for s in sample_sets):
        results, batch = simulator.run_samples(len(features)), slice(start, start + len(features))
        check_results(results, integer_model.classify_rows(features), targets[batch], locate_sample)
        y[batch], start = results.y, batch.stop
    return _split_by_set(y, sample_sets)


def classify_with_model(
    model: Model,
    sample_sets: Sequence[Samples],
    engine: str = "compiled",
    engine_cache: EngineCache | None = None,
) -> list[Array]:
    """Return the simulated ``y`` of a classifier for each of ``sample_sets``.

    A fixed circuit takes about a millisecond per weight to build. So a large model runs on a folded
    core, and with an ``engine_cache`` many models share one datapath whose weights are inputs.
    """
    if core := build_inference_core(model):
        return classify_on_core(core, *sample_sets, engine=engine)
    if engine_cache and model.weight_bits <= 64:
        parameters = _get_learner_parameters(model)
        return [classify_on_datapath(parameters, s, engine, engine_cache) for s in sample_sets]
    codes = np.concatenate([samples.codes for samples in sample_sets])
    return _split_by_set(simulate_outputs(model.circuit, codes, engine)[:, 0], sample_sets)


def predict_outputs(
    model: Model, encoding: Encoding, rows: EncodedRows, engine: str = "compiled"
) -> Array:
    """Return a column for each simulated output of any ``model``."""
    if len(rows.codes) and (core := build_inference_core(model)):
        targets = np.zeros(len(rows.codes), np.uint8)
        samples = Samples(rows, targets, encoding, core.parameters.features)
        return classify_on_core(core, samples, engine=engine)[0][:, None]
    return simulate_outputs(model.circuit, rows.codes, engine)


def predict_row(
    classifier: Classifier, values: Sequence[Any], named_values: Mapping[str, Any]
) -> Any:
    """Return the simulated output, or a tuple of them, for raw values by position or name."""
    from ..data.prediction_input import load_prediction_rows

    circuit, encoding = classifier.model.circuit, classifier.encoding
    if circuit.registers:
        raise ValueError("a circuit with registers needs a row for each clock cycle; use predict")
    columns = encoding.columns
    if len(values) > len(columns) or named_values.keys() != set(columns[len(values) :]):
        raise TypeError(f"give one value for each input: {format_list(columns)}")
    row = [*values, *(named_values[name] for name in columns[len(values) :])]
    rows = load_prediction_rows([row], encoding)
    if not rows.complete.all():
        raise ValueError("a value is missing, so there is no output")
    encoded = encoding.encode(rows.dataset)
    if encoded.rounded and encoding.format == LOGIC:
        raise ValueError("a logic input is 0 or 1; for other values, give an input_format")
    outputs = tuple(predict_outputs(classifier.model, encoding, encoded)[0].tolist())
    return outputs[0] if len(outputs) == 1 else outputs


def build_inference_core(model: Model) -> Learner | None:
    """Return a folded core that computes a large ``model``, or None if it is small or none can."""
    weight_count = sum(len(node.weights) for node in model.weighted_nodes)
    if (
        weight_count <= MAX_FIXED_WEIGHTS
        or not model.output_nodes
        or len(model.circuit.outputs) > 1
    ):
        return None
    try:
        if network := extract_backprop_network(model):
            return learning_core(configure_backprop(network, MAX_DEFAULT_RATE).parameters)
        parameters = _get_learner_parameters(model)
        if parameters.build_fixed_circuit(parameters.initial_weights).nodes != model.circuit.nodes:
            return None
        lanes = None if model.hidden_neurons else min(FOLDED_CORE_LANES, parameters.input_count)
        return learning_core(parameters, "folded", lanes)
    except ValueError:  # the folded core does not support this output layer or feature map
        return None


def _split_by_set(y: Array, sample_sets: Sequence[Samples]) -> list[Array]:
    return np.split(y, np.cumsum([len(samples) for samples in sample_sets[:-1]], dtype=int))


def _get_learner_parameters(model: Model) -> LearnerParameters:
    """Return the parameters of a learner whose initial weights are the model's output layer."""
    rows = tuple(map(model.get_weight_codes, model.output_nodes))
    one = int(model.get_one_code(model.output_nodes[0]))
    weight_bits = max(model.weight_bits, 2)
    return LearnerParameters(model.features, one, rows, weight_bits, tie=get_tie(model))
