"""The entry points of ``convert`` with ``max_loss``: the compression, and its final check."""

import logging

import numpy as np

from ...data.dataset import Dataset
from ...data.labels import NO_LABEL
from ...frontends.networks.float_graph import FloatGraph
from ...frontends.networks.input_quantization import MAX_UNSCALED_BITS, fit_network_encoding
from ...model.code_arrays import Array
from ...model_file import Classifier
from ...options.convert_options import ConvertOptions
from .distillation_data import DenseStack, Teacher, augment_rows
from .fine_tuning import BATCH_SIZE, FineTuner
from .loss_estimation import LossEstimator, compute_row_losses, compute_standard_error
from .penalty_search import PenaltySearch

log = logging.getLogger(__name__)

MAX_LAYER_INPUTS = 1024
MIN_LABELLED_ROWS = 50
_VALIDATION_FRACTION = 0.2
_TRAINING_SAMPLES = 1 << 16
_VALIDATION_SAMPLES = 1 << 14
_MAX_ROWS = 1 << 17
_MAX_CELLS = 1 << 23  # samples times the widest layer's inputs
_STANDARD_ERRORS = 2.326  # a one-sided test at the 1% level


def compress_network(graph: FloatGraph, rows: Dataset, options: ConvertOptions) -> Classifier:
    """Return the smallest model found that loses at most ``options.max_loss`` against ``graph``.

    ``rows`` must be in random order. Raises ``ValueError`` if the network or the labels are
    unsuitable, or if no model is accurate enough.
    """
    assert options.max_loss is not None
    stack = _extract_stack(graph)
    max_samples = _MAX_CELLS // max(weights.shape[1] for weights, _ in stack)
    rows = rows.take(np.arange(min(len(rows), _MAX_ROWS, 2 * max_samples)))
    labelled_count = np.count_nonzero(rows.targets != NO_LABEL)
    if labelled_count < MIN_LABELLED_ROWS:
        raise ValueError(
            f"`max_loss` needs labels on at least {MIN_LABELLED_ROWS} rows besides the held-out "
            f"ones; got {labelled_count}. Give the labels as one more column"
        )
    generator = np.random.default_rng(options.seed)
    teacher = Teacher.from_stack(stack, rows.cells, rows.targets)
    validation_count = round(len(rows) * _VALIDATION_FRACTION)
    training_rows = rows.cells[validation_count:]
    sample_count = max(len(training_rows), min(_TRAINING_SAMPLES, max_samples))
    sample_count -= sample_count % BATCH_SIZE
    tuner = FineTuner(teacher, augment_rows(training_rows, sample_count, generator), generator)
    estimator = LossEstimator(
        teacher,
        rows,
        validation_count,
        min(_VALIDATION_SAMPLES, max_samples),
        float(options.max_loss) / 100,
        generator,
    )
    encoding = fit_network_encoding(rows, MAX_UNSCALED_BITS)
    classifier = PenaltySearch(tuner, estimator, encoding, options.progress).find_smallest()
    if classifier is None:
        raise ValueError(
            f"no circuit was found within `max_loss={float(options.max_loss):g}` on "
            f"{len(rows):,} rows; give more rows, or raise `max_loss`"
        )
    return classifier


def _extract_stack(graph: FloatGraph) -> DenseStack:
    remedy = "drop `max_loss` to keep the weights"
    input_count = max(graph.input_count, *(stage.size for stage in graph.stages))
    if input_count > MAX_LAYER_INPUTS:
        raise ValueError(
            f"`max_loss` takes layers of up to {MAX_LAYER_INPUTS:,} inputs and neurons; "
            f"got {input_count:,}; {remedy}"
        )
    try:
        return graph.extract_dense_stack()
    except ValueError as error:
        raise ValueError(
            f"`max_loss` needs a stack of dense ReLU layers, but {error}; {remedy}"
        ) from None


def check_accuracy_loss(actual: Array, expected: Array, labels: Array, max_loss: float) -> None:
    """Raise ``ValueError`` if the held-out ``labels`` show a loss above ``max_loss`` points.

    ``actual`` holds the circuit's classes, and ``expected`` the source's. An excess within sampling
    error is logged as a warning.
    """
    losses = 100 * compute_row_losses(actual, expected, labels)
    if not len(losses) or losses.mean() <= max_loss:
        return
    excess = (
        f"circuit loses {losses.mean():.2f} points of accuracy on {len(losses):,} held-out rows, "
        f"which is above `max_loss={max_loss:g}`"
    )
    if losses.mean() - max_loss > _STANDARD_ERRORS * compute_standard_error(losses):
        raise ValueError(
            f"the {excess}; give rows that the source was not trained on, or more rows"
        )
    log.warning(f"The {excess} by no more than sampling error. More rows reduce that error.")
