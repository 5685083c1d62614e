"""The encoded samples of a run, and a cache of their features."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from perceptron_hdl import Circuit

from ..data.input_encoding import EncodedRows, Encoding
from ..model.code_arrays import Array, slice_cyclic_rows
from ..model.evaluation import IntegerModel, compute_float_outputs
from ..model.learning_rule import Decisions
from ..model.software_learners import SoftwareLearner

BATCH_STEPS = 1 << 15
BATCH_CELLS = 1 << 23
MAX_CACHED_FEATURE_BYTES = 1 << 30


def compute_batch_size(cells_per_row: int) -> int:
    """Return the rows per batch. Batches bound the memory use and the latency of Ctrl-C."""
    return max(min(BATCH_STEPS, BATCH_CELLS // cells_per_row), 1)


class FeatureCache:
    """The features ``compute(rows)``, cached if they fit in memory and recomputed otherwise."""

    def __init__(self, compute: Callable[[Array], Array], rows: Array, circuit: Circuit) -> None:
        self._compute, self._rows, self._cached = compute, rows, None
        self._batch_size = compute_batch_size(len(circuit.outputs))
        if circuit.drivers == circuit.inputs:
            self._cached = rows
            return
        first_row = compute(rows[:1])
        if len(rows) * first_row.nbytes <= MAX_CACHED_FEATURE_BYTES:
            # np.full commits all pages in one call, which releases the GIL.
            self._cached = np.full((len(rows), first_row.shape[1]), 0, first_row.dtype)
            # Each NumPy call computes one feature, so one-byte features favour longer batches.
            batch_size = self._batch_size * (3 if first_row.itemsize == 1 else 1)
            for start in range(0, len(rows), batch_size):
                self._cached[start : start + batch_size] = compute(rows[start : start + batch_size])

    def get_window(self, first: int, count: int) -> Array:
        """Return the features of ``count`` steps from step ``first``, wrapping at each epoch."""
        if self._cached is None:
            return self._compute(slice_cyclic_rows(self._rows, first, count))
        return slice_cyclic_rows(self._cached, first, count)

    def iter_batches(self, cells_per_row: int = 1) -> Iterator[tuple[slice, Array]]:
        """Yield the row slice and the features of each batch of one epoch.

        ``cells_per_row`` is the caller's own memory use, which also limits the batch size.
        """
        batch_size = min(self._batch_size, compute_batch_size(cells_per_row))
        for start in range(0, len(self._rows), batch_size):
            count = min(batch_size, len(self._rows) - start)
            yield slice(start, start + count), self.get_window(start, count)


class Samples:
    """Rows in epoch order, for a learner with the feature map ``circuit``.

    Attributes
    ----------
    codes, values
        The integer inputs of the circuit, and the real inputs of the float reference.
    features, float_features
        The features of ``codes``, and those of ``values``.
    """

    def __init__(
        self, encoded: EncodedRows, targets: Array, encoding: Encoding, circuit: Circuit
    ) -> None:
        self.codes, self.values, self.targets = encoded.codes, encoded.values, targets
        self.encoding, self._circuit = encoding, circuit

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array) -> Samples:
        """Return the samples that the index array ``rows`` selects."""
        part = EncodedRows(self.values[rows], self.codes[rows], clipped=0, rounded=0)
        return Samples(part, self.targets[rows], self.encoding, self._circuit)

    @cached_property
    def features(self) -> FeatureCache:
        return FeatureCache(
            IntegerModel(self._circuit, ()).compute_outputs, self.codes, self._circuit
        )

    @cached_property
    def float_features(self) -> FeatureCache:
        circuit = self._circuit
        if not circuit.neurons:
            return FeatureCache(partial(compute_float_outputs, circuit), self.values, circuit)
        batch_size, unit = compute_batch_size(8 * len(circuit.inputs)), float(circuit.format.unit)
        parts = (slice(start, start + batch_size) for start in range(0, len(self), batch_size))
        if all(np.array_equal(self.codes[part] * unit, self.values[part]) for part in parts):
            return self.features  # without input rounding, the hidden neurons agree
        return FeatureCache(partial(_compute_float_levels, circuit), self.values, circuit)

    def run_training_steps(
        self, learner: SoftwareLearner, count: int, recorded_weights: int = 0
    ) -> Decisions:
        """Run the next ``count`` steps of ``learner``.

        After each step, the first ``recorded_weights`` weights of each neuron are recorded.
        """
        features = self._get_features(learner).get_window(learner.steps, count)
        return learner.learn_rows(
            features, slice_cyclic_rows(self.targets, learner.steps, count), recorded_weights
        )

    def classify_with(self, learner: SoftwareLearner) -> Array:
        """Return the class that ``learner`` gives each row, with learning off."""
        batches = self._get_features(learner).iter_batches()
        return np.concatenate([learner.classify_rows(x).y for _, x in batches])

    def _get_features(self, learner: SoftwareLearner) -> FeatureCache:
        return self.float_features if learner.weights.dtype == float else self.features

    def decode_inputs(self, codes: Array) -> Array:
        """Return the real values of the input ``codes``."""
        if self.encoding.bipolar:
            return codes * 2.0 - 1
        return codes * float(self.encoding.format.unit)


def _compute_float_levels(hidden_layer: Circuit, values: Array) -> Array:
    return compute_float_outputs(hidden_layer, values).astype(np.int8)
