"""Measures held-out accuracy against the widths of the inputs and the weights."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from perceptron_hdl.learner_parameters import count_output_neurons

from ..data.dataset import Dataset
from ..data.input_scaling import fit_encoding
from ..logic import TruthTable
from ..model.code_arrays import Array
from ..model.quantization import quantize_output_layer
from ..model_file import Classifier
from ..options.command_options import SweepOptions
from ..options.option_groups import TrainingOptions
from ..simulation.command_results import Score, SweepPoint, SweepResult, TrainResult
from ..simulation.engine_cache import EngineCache
from ..simulation.inference import classify_with_model
from ..simulation.samples import Samples
from .fitting import fit_dataset, fit_split
from .initialization import select_training_core
from .scoring import score_predictions
from .splitting import DataSplit, split_dataset
from .worker_pool import run_jobs

FOLD_COUNT = 4
# With fewer rows, one fold is too small to resolve one percentage point of accuracy.
MIN_SINGLE_FOLD_ROWS = 4000


def compare_widths(dataset: Dataset, table: TruthTable | None, sweep: SweepOptions) -> SweepResult:
    """Train once for each input width, and score the saved weights at each weight width."""
    options, input_widths, weight_widths = sweep.training, sweep.input_bits, sweep.weight_bits
    fold_count = 1
    if options.holdout is None:
        fold_count = FOLD_COUNT if len(dataset) < MIN_SINGLE_FOLD_ROWS else 1
        options = replace(options, holdout=Fraction(1, FOLD_COUNT))
    splits = [split_dataset(dataset, options, table, fold) for fold in range(fold_count)]
    targets = np.concatenate([split.held_out.targets for split in splits if split.held_out])
    class_sizes = np.bincount(targets, minlength=len(dataset.classes)).clip(1)

    def compute_accuracy_and_recall(correct: Array) -> tuple[float, tuple[float, ...]]:
        return int(correct.sum()) / len(targets), tuple((correct / class_sizes).tolist())

    encoding = fit_encoding(dataset)
    if encoding.format.width == 1:  # logic columns have no other width
        input_widths = (1,)
    select_training_core(encoding, options)  # rejects invalid options before any job starts
    jobs = [
        partial(_count_correct, splits, replace(options, input_bits=width), weight_widths)
        for width in input_widths
    ]
    neuron_count, hidden_count = count_output_neurons(len(dataset.classes)), options.hidden or 0
    points: list[SweepPoint] = []
    with closing(run_jobs(jobs, sweep.executor)) as job_results:
        for input_bits, counts in zip(input_widths, job_results, strict=True):
            *rounded_counts, baseline_counts = counts
            feature_bits = hidden_count or len(encoding.inputs) * input_bits
            for weight_bits, correct in zip(weight_widths, rounded_counts, strict=True):
                size = neuron_count * feature_bits * weight_bits + hidden_count * input_bits
                accuracy, recall = compute_accuracy_and_recall(correct)
                points.append(SweepPoint(input_bits, weight_bits, accuracy, recall, size))
            if sweep.progress:
                sweep.progress(len(points), len(input_widths) * len(weight_widths))
    margin = None if options.margin is None else float(options.margin)
    baseline = compute_accuracy_and_recall(baseline_counts)
    result = SweepResult(
        tuple(points), *baseline, None, len(dataset), len(targets), fold_count, margin
    )
    accurate_points = filter(result.preserves_accuracy, points)
    narrowest = min(accurate_points, key=lambda point: (point.size, -point.accuracy), default=None)
    return replace(result, narrowest=narrowest)


def fit_sweep_point(
    dataset: Dataset, options: TrainingOptions, point: SweepPoint
) -> tuple[Classifier, Score]:
    """Train on all of ``dataset`` at the widths of ``point``. Return the model and its score."""
    result = fit_dataset(dataset, replace(options, holdout=None, input_bits=point.input_bits))
    classifier = _quantize_classifier(result, point.weight_bits)
    return classifier, _score_classifiers([classifier], dataset, options)[0]


def _count_correct(
    splits: list[DataSplit], options: TrainingOptions, weight_widths: Sequence[int]
) -> Array:
    """Count the correct held-out rows of each class, summed over ``splits``.

    The result has a row for each of the ascending ``weight_widths``, and a last row for the
    weights as saved.
    """
    correct = np.zeros((len(weight_widths) + 1, len(splits[0].rows.classes)), int)
    engine_cache = EngineCache()
    for split in splits:
        assert split.held_out
        result = fit_split(replace(split, held_out=None), options, engine_cache=engine_cache)
        widths = [width for width in weight_widths if width < result.model.bits]
        classifiers = [
            *(_quantize_classifier(result, width) for width in widths),
            result.classifier,
        ]
        scores = _score_classifiers(classifiers, split.held_out, options, engine_cache)
        counts = [np.diag(score.confusion) for score in scores]
        # The remaining widths hold the saved weights exactly, so they have the same score.
        correct += counts + counts[-1:] * (len(correct) - len(counts))
    return correct


def _quantize_classifier(result: TrainResult, weight_bits: int) -> Classifier:
    classifier = result.classifier
    if weight_bits >= result.model.bits:
        return classifier
    return replace(classifier, model=quantize_output_layer(classifier.model, weight_bits))


def _score_classifiers(
    classifiers: list[Classifier],
    dataset: Dataset,
    options: TrainingOptions,
    engine_cache: EngineCache | None = None,
) -> list[Score]:
    """Simulate and score ``classifiers``, which differ only in their output layer's weights."""
    encoding, features = classifiers[0].encoding, classifiers[0].model.features
    samples = Samples(encoding.encode(dataset), dataset.targets, encoding, features)
    outputs = (
        classify_with_model(classifier.model, [samples], options.engine, engine_cache)
        for classifier in classifiers
    )
    return [score_predictions(y, samples) for [y] in outputs]
