"""Searches a fixed list of settings for one that trains better than the first run did.

Each candidate is trained on the integer model, which computes the same weights as the core.
docs/learning.md states the list and the acceptance test.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil

import numpy as np

from perceptron_hdl import LOGIC, Format
from perceptron_hdl.feature_maps import MAX_SAMPLE_BITS

from ..data.input_scaling import choose_input_format
from ..model.backprop_learners import create_integer_learner
from ..simulation.command_results import Score, TrainResult
from ..simulation.samples import compute_batch_size
from ..simulation.training_run import TrainingRun
from .initialization import (
    PreparedRun,
    RunSettings,
    compute_class_weights,
    find_unclipped_rows,
    prepare_run,
)
from .input_formats import DEFAULT_INPUT_BITS
from .scoring import (
    apply_class_weights,
    compute_required_reduction,
    count_errors,
    has_constant_output,
    is_improvement,
    score_learner,
)
from .splitting import DataSplit

MIN_NORM_GROWTH = 1.1  # the growth of the weights' norm in the second half of an unfinished run
MAX_CHECKPOINTS = 100


def has_clipping(result: TrainResult, run: TrainingRun) -> bool:
    """Return whether enough values were clipped to account for an improvement."""
    return result.clipped >= compute_required_reduction(result, run.exact.weights.size)


def can_skip_clipped(result: TrainResult, run: TrainingRun) -> bool:
    """Return whether there is clipping, and every class has a row without any."""
    if not has_clipping(result, run) or run.samples.encoding.format.width < 2:
        return False
    targets = run.samples.targets[find_unclipped_rows(run.samples)]
    return bool(np.bincount(targets, minlength=len(result.classes)).all())


def is_underfit(result: TrainResult, run: TrainingRun) -> bool:
    """Return whether the weights were still growing, or the float reference did better."""
    return run.weight_norm_growth > MIN_NORM_GROWTH or is_improvement(
        result.float, result, run.exact.weights.size
    )


@dataclass(frozen=True)
class Candidate:
    """Changes to the first run's settings. An option that the user gave is never changed.

    Attributes
    ----------
    condition
        Takes the first run, and returns whether this candidate is worth evaluating.
    margin_factor
        Multiplies the default margin.
    input_bits
        The input width, if it changes.
    extends_range
        Whether half of the input bits are integer bits.
    skip_clipped
        Whether a row with an input at either end of its format is only classified.
    """

    condition: Callable[[TrainResult, TrainingRun], bool]
    margin_factor: Fraction = Fraction(1)
    input_bits: int | None = None
    extends_range: bool = False
    skip_clipped: bool = False

    def apply_to(self, settings: RunSettings) -> RunSettings:
        """Return ``settings`` with the changes that the user's options permit."""
        options = settings.options
        if self.skip_clipped and options.skip_clipped is None:
            options = replace(options, skip_clipped=True)
        return replace(
            settings,
            options=options,
            encoding=replace(settings.encoding, format=self._select_format(settings)),
            margin_factor=self.margin_factor if options.margin is None else Fraction(1),
        )

    def _select_format(self, settings: RunSettings) -> Format:
        options, encoding = settings.options, settings.encoding
        # Wider inputs need wider weights, so a fixed weight width also fixes the input format.
        is_fixed = options.weight_bits or options.weight_format or not encoding.clips
        if self.input_bits is None or is_fixed or encoding.format == LOGIC:
            return encoding.format
        width = options.input_bits or self.input_bits
        if width * len(encoding.inputs) > MAX_SAMPLE_BITS:
            return encoding.format
        if self.extends_range and width > DEFAULT_INPUT_BITS:
            return Format(True, width // 2, width - width // 2)
        return choose_input_format(width)


# In order of hardware cost, as a later candidate must improve on the best earlier one.
CANDIDATES = (
    Candidate(can_skip_clipped, skip_clipped=True),
    Candidate(is_underfit, margin_factor=Fraction(1, 8)),
    Candidate(is_underfit, margin_factor=Fraction(1, 64)),
    Candidate(is_underfit, margin_factor=Fraction(0)),
    Candidate(is_underfit, input_bits=16),
    Candidate(is_underfit, input_bits=16, margin_factor=Fraction(0)),
    Candidate(has_clipping, input_bits=16, extends_range=True, margin_factor=Fraction(0)),
    Candidate(is_underfit, input_bits=24, margin_factor=Fraction(0)),
)


def find_better_settings(
    split: DataSplit, settings: RunSettings, result: TrainResult, run: TrainingRun
) -> RunSettings | None:
    """Return the settings of the last accepted candidate, or None if none is accepted.

    ``result`` and ``run`` describe the first run, which used ``settings``. If that run stays the
    best and has a constant output, the result has balanced class weights.
    """
    weight_count, class_weights = run.exact.weights.size, run.setup.parameters.class_weights
    best_settings: RunSettings | None = None
    best_score = apply_class_weights(result, class_weights)
    evaluated = [settings]
    for candidate in CANDIDATES:
        if count_errors(best_score) < compute_required_reduction(best_score, weight_count):
            break
        trial = candidate.apply_to(settings)
        if trial in evaluated or not candidate.condition(result, run):
            continue
        evaluated.append(trial)
        # A small margin makes the weights oscillate, so the last epoch may not be the best.
        checkpoints = _score_epochs(prepare_run(split, trial))
        epochs, score = max(
            ((epochs, apply_class_weights(score, class_weights)) for epochs, score in checkpoints),
            key=lambda checkpoint: (checkpoint[1].accuracy, checkpoint[0]),
        )
        if is_improvement(score, best_score, weight_count):
            best_settings = replace(trial, options=replace(trial.options, epochs=epochs))
            best_score = score
    is_unweighted = best_settings is None and settings.options.class_weight is None
    if (
        is_unweighted
        and has_constant_output(result)
        and compute_class_weights("balanced", run.samples)
    ):
        return replace(settings, options=replace(settings.options, class_weight="balanced"))
    return best_settings


def _score_epochs(prepared: PreparedRun) -> Iterator[tuple[int, Score]]:
    """Train the integer model, and yield evenly spaced epoch counts with the score on all rows."""
    parameters, samples = prepared.setup.parameters, prepared.training_samples
    learner = create_integer_learner(parameters)
    batch_size = compute_batch_size(parameters.feature_count)
    max_epochs = prepared.settings.options.epochs
    stride = ceil(max_epochs / MAX_CHECKPOINTS)
    for epochs in (*range(stride, max_epochs, stride), max_epochs):
        previous_updates = learner.updates
        while step_count := min(batch_size, epochs * len(samples) - learner.steps):
            samples.run_training_steps(learner, step_count)
        yield epochs, score_learner(learner, prepared.all_samples)
        if learner.updates == previous_updates:
            return
