"""Builds a ``FloatGraph`` stage by stage, and merges the affine stages where that saves weights."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from perceptron_hdl.feature_maps import MAX_INPUTS
from perceptron_hdl.learner_parameters import MAX_CLASSES

from ...data.cell_parsing import quote_text
from ...model.code_arrays import Array
from .float_graph import (
    MAX_SIGNALS,
    MAX_WEIGHTS,
    Activation,
    DenseStage,
    FloatGraph,
    ProductStage,
    Stage,
)

MAX_STAGES = 1024
# Before merging, each bias, scaling and activation is a stage of its own.
_UNMERGED_SIZE_FACTOR = 4


def check_network_size(
    weight_count: int = 0, signal_count: int = 0, *, is_merged: bool = False
) -> None:
    """Raise ``ValueError`` if a count exceeds its limit, which is higher unless ``is_merged``."""
    factor = 1 if is_merged else _UNMERGED_SIZE_FACTOR
    for count, limit, noun in (
        (weight_count, MAX_WEIGHTS, "weights"),
        (signal_count, MAX_SIGNALS, "signals"),
    ):
        if count > limit * factor:
            raise ValueError(f"the network has {count:,} {noun} or more; the limit is {limit:,}")


class GraphBuilder:
    """Collects stages. Each ``add_`` method takes and returns arrays of signal numbers.

    Attributes
    ----------
    inputs
        The signal numbers of the network's inputs.
    stage_name
        The name that new stages get. An importer sets it to the name of the source's node.
    """

    def __init__(self, input_count: int) -> None:
        if not 1 <= input_count <= MAX_INPUTS:
            raise ValueError(f"a network has 1 to {MAX_INPUTS:,} inputs; got {input_count:,}")
        self.inputs = np.arange(input_count)
        self.stage_name = "input"
        self._stages: dict[int, Stage] = {}  # by the number of the first output
        self._signal_count, self._weight_count = input_count, 0

    def add_dense(
        self,
        inputs: Array,
        weights: Array | csr_array,
        biases: Array | float = 0.0,
        activation: Activation | None = None,
    ) -> Array:
        """Add ``activation(weights @ inputs + biases)``, and return a vector of its outputs."""
        matrix = csr_array(weights, dtype=np.float64)
        offsets = np.broadcast_to(biases, matrix.shape[:1]).astype(np.float64)
        if not (np.isfinite(matrix.data).all() and np.isfinite(offsets).all()):
            raise ValueError(f"layer {quote_text(self.stage_name)} has a NaN or infinite weight")
        self._weight_count += matrix.nnz
        stage = DenseStage(self.stage_name, inputs.ravel(), matrix, offsets, activation)
        return self._append_stage(_normalize_inputs(stage))

    def add_activation(self, x: Array, activation: Activation | None) -> Array:
        """Add an elementwise ``activation`` of ``x``. The result has the shape of ``x``."""
        return self.add_dense(x, eye_array(x.size), 0.0, activation).reshape(x.shape)

    def add_weighted_sum(
        self, terms: list[tuple[Array, Array | float]], offset: Array | float = 0.0
    ) -> Array:
        """Add ``offset + Σ gain·x`` for the ``(x, gain)`` pairs in ``terms``, with broadcasting."""
        parts = [offset, *(part for term in terms for part in term)]
        shape = np.broadcast_shapes(*map(np.shape, parts))
        size = int(np.prod(shape))
        check_network_size(signal_count=size)
        offsets, *columns = (np.broadcast_to(part, shape).ravel() for part in parts)
        weights = hstack([eye_array(size, format="csr") * gains for gains in columns[1::2]])
        return self.add_dense(np.concatenate(columns[::2]), weights, offsets).reshape(shape)

    def add_product(self, left: Array, right: Array) -> Array:
        """Add the elementwise product of ``left`` and ``right``, with broadcasting."""
        check_network_size(signal_count=int(np.prod(np.broadcast_shapes(left.shape, right.shape))))
        # Only a dense stage can undo the scaling of the inputs.
        operands = np.broadcast_arrays(
            *(
                self.add_activation(x, None) if x.min() < len(self.inputs) else x
                for x in (left, right)
            )
        )
        outputs = self._append_stage(ProductStage(self.stage_name, np.reshape(operands, (2, -1))))
        return outputs.reshape(operands[0].shape)

    def build_graph(self, scores: Array) -> FloatGraph:
        """Return the simplified graph. Two ``scores`` are replaced by their difference."""
        if not 1 <= scores.size <= MAX_CLASSES:
            raise ValueError(f"a network has 1 to {MAX_CLASSES} outputs; got {scores.size:,}")
        weights = np.array([[-1.0, 1.0]]) if scores.size == 2 else np.eye(scores.size)
        self.add_dense(scores, weights)
        while self._inline_affine_stages():
            pass
        graph = self._remove_unused_signals()
        dense_stages = (stage for stage in graph.stages if isinstance(stage, DenseStage))
        weight_count = sum(stage.weights.nnz for stage in dense_stages)
        check_network_size(weight_count, graph.signal_count, is_merged=True)
        if not graph.stages[-1].inputs.size:
            raise ValueError("the network's output does not depend on its inputs")
        return graph

    def _append_stage(self, stage: Stage) -> Array:
        start = self._signal_count
        self._stages[start] = stage
        self._signal_count += stage.size
        check_network_size(self._weight_count, self._signal_count)
        if len(self._stages) > MAX_STAGES:
            raise ValueError(f"the network has more than the limit of {MAX_STAGES:,} operations")
        return np.arange(start, self._signal_count)

    def _inline_affine_stages(self) -> bool:
        """Merge stages into their consumers if that adds no weights. Return whether any was."""
        stage_count = len(self._stages)
        for start in list(self._stages)[:-1]:
            stage = self._stages[start]
            if isinstance(stage, ProductStage) or stage.activation:
                continue
            consumers = {
                key: other
                for key, other in self._stages.items()
                if key > start
                and ((other.inputs >= start) & (other.inputs < start + stage.size)).any()
            }
            dense = {key: item for key, item in consumers.items() if isinstance(item, DenseStage)}
            if len(dense) < len(consumers):
                continue
            merged = {key: _substitute_stage(item, stage, start) for key, item in dense.items()}
            added_count = sum(merged[key].weights.nnz - dense[key].weights.nnz for key in dense)
            if added_count <= stage.weights.nnz:
                self._stages |= merged
                del self._stages[start]
        return len(self._stages) < stage_count

    def _remove_unused_signals(self) -> FloatGraph:
        """Return the fan-in cone of the last stage, with its signals numbered consecutively."""
        is_used = np.zeros(self._signal_count, bool)
        is_used[self.inputs] = is_used[max(self._stages) :] = True
        stages: list[Stage] = []
        for start, stage in reversed(self._stages.items()):
            rows = np.flatnonzero(is_used[start : start + stage.size])
            if not len(rows):
                continue
            if isinstance(stage, ProductStage):
                stage = replace(stage, inputs=stage.inputs[:, rows])
            else:
                stage = replace(stage, weights=stage.weights[rows], biases=stage.biases[rows])
                stage = _normalize_inputs(stage)
            is_used[stage.inputs] = True
            stages.append(stage)
        numbers = is_used.cumsum() - 1
        renumbered = (replace(stage, inputs=numbers[stage.inputs]) for stage in reversed(stages))
        return FloatGraph(len(self.inputs), tuple(renumbered))


def _normalize_inputs(stage: DenseStage) -> DenseStage:
    """Return ``stage`` with sorted, distinct inputs, each of which has a nonzero weight."""
    entries = stage.weights.tocoo()
    is_nonzero = entries.data != 0
    inputs, columns = np.unique(stage.inputs[entries.col[is_nonzero]], return_inverse=True)
    coordinates = entries.row[is_nonzero], columns
    weights = csr_array((entries.data[is_nonzero], coordinates), shape=(stage.size, len(inputs)))
    return replace(stage, inputs=inputs, weights=weights)


def _substitute_stage(consumer: DenseStage, producer: DenseStage, start: int) -> DenseStage:
    """Replace the outputs of ``producer``, numbered from ``start``, with its affine function."""
    is_produced = (consumer.inputs >= start) & (consumer.inputs < start + producer.size)
    rows, factors = consumer.inputs[is_produced] - start, consumer.weights[:, is_produced]
    merged = DenseStage(
        producer.name if producer.weights.nnz >= consumer.weights.nnz else consumer.name,
        np.r_[consumer.inputs[~is_produced], producer.inputs],
        hstack([consumer.weights[:, ~is_produced], factors @ producer.weights[rows]], "csr"),
        consumer.biases + factors @ producer.biases[rows],
        consumer.activation,
    )
    return _normalize_inputs(merged)
