"""The data of a report's decision plane: the samples of two inputs and the class regions."""

from math import isqrt

import numpy as np

from ...data.input_encoding import Input
from ...model.backprop_setup import BackpropSetup
from ...model.code_arrays import Array
from ...model.evaluation import compute_outputs, evaluate_circuit, evaluate_float
from ...model.learner_setup import LearnerSetup
from ...model.model import Model
from ...simulation.command_results import ReportData
from ...simulation.learner_trace import list_traced_weights
from ...support.text_formatting import escape_unprintable
from ..decision_thresholds import center_thresholds
from .column_packing import ChunkPacker, encode_column
from .learning_network import get_operand_unit

MAX_SAMPLES = 2000
_MAX_GRID_SIZE = 129  # points per axis
_MAX_GRID_VALUES = 1 << 25  # grid points times neurons


def build_plane_data(report: ReportData, final_model: Model) -> dict[str, object]:
    """Return the features of the samples and of a grid, to which the page applies the weights.

    If some weights are not traced, the page cannot do that, so the features are replaced by the
    sums at the end of the run. For a network that learns, those are the sums of ``final_model``.
    """
    setup, samples, parameters = report.setup, report.samples, report.setup.parameters
    features, bipolar = parameters.features, samples.encoding.bipolar
    has_all_weights = len(list_traced_weights(parameters)) == parameters.weight_count
    sample_indices = _select_sample_indices(samples.targets)
    codes = samples.codes[sample_indices]
    points = samples.decode_inputs(codes)
    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(high > low, high - low, 1) * (0.6 if len(points) <= 4 else 0.08)

    # The page interpolates bilinearly, which is exact for linear and pair features.
    is_network = isinstance(setup, BackpropSetup)
    neuron_count = len(parameters.weight_rows) if is_network else len(features.neurons)
    grid_size = min(_MAX_GRID_SIZE, isqrt(_MAX_GRID_VALUES // neuron_count)) if neuron_count else 2
    grid_x, grid_y = np.linspace(low - padding, high + padding, grid_size).T
    grid = np.column_stack([np.tile(grid_x, grid_size), np.repeat(grid_y, grid_size)])
    grid = (grid + 1) / 2 if bipolar else grid
    if is_network and not has_all_weights:
        tables = _compute_output_sums(final_model, grid, codes)
    else:
        tables = _compute_features(setup, grid, codes)
        if not has_all_weights:
            tables = [np.array(report.weights, float) @ table for table in tables]
    columns = {
        "grid": [encode_column(column) for column in tables[0]],
        "features": [encode_column(column) for column in tables[1]],
        "points": [encode_column(column) for column in points.T],
        "targets": encode_column(samples.targets[sample_indices]),
    }
    ranges = np.column_stack([low - padding, high + padding]).tolist()
    axes = zip(samples.encoding.inputs, ranges, strict=True)
    return {
        "hasAllWeights": has_all_weights,
        "gridSize": grid_size,
        "inputStep": float(np.diff(samples.decode_inputs(np.arange(2)))[0]),
        "sampleCount": len(samples),
        "axes": [
            {**_describe_axis(model_input, bipolar), "range": bounds}
            for model_input, bounds in axes
        ],
        "chunk": ChunkPacker().pack_chunk(columns),
    }


def _compute_features(setup: LearnerSetup, grid: Array, codes: Array) -> list[Array]:
    """Return the real features of ``grid`` and of ``codes``: a row for each, after a row of 1s."""
    features = setup.parameters.features
    model = Model.from_circuit(features)
    signals = evaluate_float(center_thresholds(model, features.neurons), grid, keep=())
    grid_features = signals.stack_columns(features.drivers).astype(float)
    unit = 1 / setup.parameters.one
    if isinstance(setup, BackpropSetup):
        grid_features, unit = grid_features * float(setup.input_gain), get_operand_unit(setup)
    tables = grid_features, compute_outputs(features, codes) * unit
    return [np.vstack([np.ones(len(table)), table.T]) for table in tables]


def _compute_output_sums(model: Model, grid: Array, codes: Array) -> list[Array]:
    """Return the sums of ``grid`` and of ``codes``, with a row for each output neuron."""
    results = evaluate_float(model, grid), evaluate_circuit(model.circuit, codes)
    return [
        np.array([result.sums[node.name] for node in model.output_nodes], float)
        for result in results
    ]


def _select_sample_indices(targets: np.ndarray) -> np.ndarray:
    """Select evenly spaced rows of each class, so that rare classes stay visible."""
    if len(targets) <= MAX_SAMPLES:
        return np.arange(len(targets))
    class_rows = [np.flatnonzero(targets == target) for target in np.unique(targets)]
    max_per_class = MAX_SAMPLES // len(class_rows)
    return np.sort(np.concatenate([rows[:: -(-len(rows) // max_per_class)] for rows in class_rows]))


def _describe_axis(model_input: Input, bipolar: bool) -> dict[str, object]:
    """Describe the axis on which the circuit's input x has the raw value ``center + scale * x``."""
    center, scale = model_input.centre, model_input.scale
    if bipolar and model_input.scaled:
        center, scale = center + scale / 2, scale / 2
    return {"name": escape_unprintable(model_input.name), "center": center, "scale": scale}
