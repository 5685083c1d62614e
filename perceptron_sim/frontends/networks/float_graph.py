"""A trained network in floating point: a list of dense and product stages on scalar signals.

Signals are numbered consecutively: the inputs, then the outputs of each stage. An array of values
has a row for each signal and a column for each sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy.sparse import csr_array

from ...model.code_arrays import Array

MAX_SIGNALS = 1 << 16
MAX_WEIGHTS = 1 << 18
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class ClipActivation:
    """``min(max(x, low), high)``. The defaults give ReLU."""

    low: float = 0.0
    high: float = np.inf

    @property
    def name(self) -> str:
        return "relu" if self == ClipActivation() else "clip"

    def __call__(self, x: Array) -> Array:
        return x.clip(self.low, self.high)


@dataclass(frozen=True)
class TableActivation:
    """Any elementwise ``function``. The circuit implements it as a lookup table."""

    name: str
    function: Callable[[Array], Array]

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.function(x)


type Activation = ClipActivation | TableActivation


@dataclass(frozen=True, eq=False)
class DenseStage:
    """``activation(weights @ signals[inputs] + biases)``.

    Attributes
    ----------
    name
        The name of the source's node or layer, for messages.
    inputs
        The signal number of each column of ``weights``.
    weights
        A sparse matrix with a row for each output.
    """

    name: str
    inputs: Array
    weights: csr_array
    biases: Array
    activation: Activation | None = None

    @property
    def size(self) -> int:
        return len(self.biases)


@dataclass(frozen=True, eq=False)
class ProductStage:
    """The elementwise product of the two rows of signal numbers in ``inputs``."""

    name: str
    inputs: Array

    @property
    def size(self) -> int:
        return int(self.inputs.shape[1])


type Stage = DenseStage | ProductStage


@dataclass(frozen=True, eq=False)
class FloatGraph:
    """A classifier whose last stage is dense, has no activation, and gives the scores.

    The class is the index of the highest score. A single score gives class 1 if it is positive.
    """

    input_count: int
    stages: tuple[Stage, ...]

    @cached_property
    def signal_slices(self) -> tuple[slice, ...]:
        """The signal numbers of each stage's outputs."""
        ends = accumulate((stage.size for stage in self.stages), initial=self.input_count)
        return tuple(slice(start, stop) for start, stop in pairwise(ends))

    @property
    def signal_count(self) -> int:
        return int(self.signal_slices[-1].stop)

    @property
    def class_count(self) -> int:
        return max(self.stages[-1].size, 2)

    def iter_values(self, rows: Array) -> Iterator[tuple[Array, Array]]:
        """For each batch of ``rows``, yield every signal before and after its activation."""
        batch_size = max(_BATCH_CELLS // self.signal_count, 1)
        for start in range(0, len(rows), batch_size):
            batch = rows[start : start + batch_size]
            sums, values = np.empty((2, self.signal_count, len(batch)))
            sums[: self.input_count] = values[: self.input_count] = batch.T
            for stage, outputs in zip(self.stages, self.signal_slices, strict=True):
                with np.errstate(all="ignore"):
                    if isinstance(stage, ProductStage):
                        sums[outputs] = values[outputs] = values[stage.inputs].prod(axis=0)
                        continue
                    result = densify_if_faster(stage.weights) @ values[stage.inputs]
                    sums[outputs] = result = result + stage.biases[:, None]
                    values[outputs] = stage.activation(result) if stage.activation else result
            yield sums, values

    def compute_scores(self, rows: Array) -> Array:
        """Return a row of scores for each of ``rows``, which hold raw input values."""
        outputs = self.signal_slices[-1]
        return np.vstack([values[outputs].T.copy() for _, values in self.iter_values(rows)])

    def extract_dense_stack(self) -> list[tuple[Array, Array]]:
        """Return ``(weights[neuron, input], biases)`` for each layer of a plain ReLU network.

        All affine steps are folded in, so the first layer takes raw values. ReLU follows every
        layer but the last. Raises ``ValueError`` if the network has any other structure.
        """
        layers: list[tuple[Array, Array]] = []
        # Each signal that is an affine function of the last ReLU layer, with the offset last.
        forms = dict(enumerate(np.eye(self.input_count, self.input_count + 1)))
        for stage, outputs in zip(self.stages, self.signal_slices, strict=True):
            if isinstance(stage, ProductStage):
                raise ValueError(f"layer {stage.name!r} multiplies two signals")
            if stage.activation not in (None, ClipActivation()):
                raise ValueError(f"layer {stage.name!r} has an activation other than ReLU")
            if not forms.keys() >= set(stage.inputs.tolist()):
                raise ValueError(f"layer {stage.name!r} has a skip connection")
            operands = np.array([forms[signal] for signal in stage.inputs.tolist()])
            matrix = stage.weights @ operands.reshape(-1, len(next(iter(forms.values()))))
            matrix[:, -1] += stage.biases
            if stage.activation or stage is self.stages[-1]:
                layers.append((matrix[:, :-1], matrix[:, -1]))
                forms, matrix = {}, np.eye(stage.size, stage.size + 1)
            forms |= enumerate(matrix, outputs.start)
        return layers


def densify_if_faster(weights: csr_array) -> Array | csr_array:
    """Return ``weights`` as a dense array for BLAS, unless they are mostly zeros."""
    is_sparse = weights.nnz * 8 < weights.shape[0] * weights.shape[1]
    return weights if is_sparse else weights.toarray()


def expand_binary_scores(scores: Array) -> Array:
    """Return a column for each class: a single column of ``scores`` gets a 0 in front."""
    return np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores


def classify_scores(scores: Array) -> Array:
    """Return the class index for each row of ``scores``."""
    return np.asarray(expand_binary_scores(scores).argmax(axis=1))


@dataclass(frozen=True, eq=False)
class SourceNetwork:
    """An imported network.

    Attributes
    ----------
    classes
        The class names by index, or empty if the source has none.
    predict_indices
        Returns the source's class index for each row of raw values.
    """

    graph: FloatGraph
    classes: tuple[str, ...]
    predict_indices: Callable[[Array], Array]
