"""Trains a model on a dataset: the first run, tuning, and the final run."""

import logging
from dataclasses import replace
from fractions import Fraction
from functools import partial

from ..data.dataset import Dataset
from ..model.class_weights import format_class_weights
from ..options.option_groups import TrainingOptions
from ..simulation.command_results import ReportData, TrainResult
from ..simulation.engine_cache import EngineCache
from ..simulation.trace_recording import Recording
from ..simulation.training_run import ProgressCallback, TrainingRun
from ..support.text_formatting import format_count
from .advice import generate_advice
from .initialization import PreparedRun, RunSettings, prepare_run
from .input_formats import fit_initial_encoding
from .run_summary import MAX_LISTED_STEPS, summarize_run
from .scoring import compute_balanced_accuracy, count_errors
from .splitting import DataSplit, split_dataset
from .tuning import find_better_settings

log = logging.getLogger(__name__)

MIN_RATE_FACTOR = Fraction(1, 256)  # for the model of a run whose margin was tuned to 0


def fit_dataset(dataset: Dataset, options: TrainingOptions) -> TrainResult:
    """Split ``dataset`` as ``options`` specify, and train on the simulated core."""
    return fit_split(split_dataset(dataset, options, None), options)


def fit_split(
    split: DataSplit,
    options: TrainingOptions,
    *,
    name: str = "arrays",
    recording: Recording | None = None,
    progress: ProgressCallback | None = None,
    engine_cache: EngineCache | None = None,
) -> TrainResult:
    """Train on the rows of ``split`` in their order, and score its held-out rows.

    If tuning finds better settings, the core trains again from the start. With an
    ``engine_cache``, which the runs of a sweep share, there are no notices and no advice.
    """
    run_core = partial(_run_core, name, split, progress, engine_cache)
    settings = RunSettings(options, fit_initial_encoding(split, options))
    is_tunable, is_verbose = options.tune and not split.table, engine_cache is None
    # A second run overwrites the trace of the first. A pipe cannot be rewound, so it receives
    # only the trace of the final run.
    defers_trace = is_tunable and recording is not None and recording.is_piped
    result, run = run_core(prepare_run(split, settings), None if defers_trace else recording)

    tuned = find_better_settings(split, settings, result, run) if is_tunable else None
    if tuned:
        first_result = result
        result, run = run_core(prepare_run(split, tuned), recording)
        if is_verbose:
            log.info(_describe_tuning(first_result, result, len(run.samples)))
        if tuned.margin_factor != 1 and not options.layers:
            # An exported learner has no best epoch to stop at. A lower rate keeps it steady.
            rate = run.setup.rate * max(tuned.margin_factor, MIN_RATE_FACTOR)
            model = replace(result.classifier.model, rate=rate)
            result = replace(result, classifier=replace(result.classifier, model=model))
    elif defers_trace:
        result, run = run_core(prepare_run(split, settings), recording)
    advice = generate_advice(result, run, split.table) if is_verbose else ()
    return replace(result, advice=tuple(advice))


def _describe_tuning(first: TrainResult, final: TrainResult, trained_row_count: int) -> str:
    """Return the notice that lists the settings in which the ``final`` run differs."""
    if final.class_weights and not first.class_weights:
        return (
            "The first run gave every row the same class. Tuning chose balanced class weights "
            f"({format_class_weights(final.classifier.model.class_weights)}), for a balanced "
            f"accuracy of {compute_balanced_accuracy(final):.1%}. `tune=False` keeps the first run."
        )
    changes = []
    if final.input_format != first.input_format:
        changes.append(f"{final.input_format} inputs")
    if final.skip_clipped and not first.skip_clipped:
        skipped_rows = format_count(final.rows - trained_row_count, "row")
        changes.append(f"no update from {skipped_rows} with a clipped value (`skip_clipped`)")
    changes.append(f"a margin of {final.margin:g}")
    return (
        f"The first run misclassified {format_count(count_errors(first), 'row')}. Tuning chose "
        f"{', '.join(changes)} and {format_count(final.epochs, 'epoch')}, which misclassify "
        f"{count_errors(final):,}. `tune=False` keeps the first run."
    )


def _run_core(
    name: str,
    split: DataSplit,
    progress: ProgressCallback | None,
    engine_cache: EngineCache | None,
    prepared: PreparedRun,
    recording: Recording | None,
) -> tuple[TrainResult, TrainingRun]:
    """Simulate one training run on the core, and summarize it."""
    options, setup, samples = prepared.settings.options, prepared.setup, prepared.training_samples
    # Runs that differ only in their margin can share a core that takes it on a port.
    parameters = replace(setup.parameters, margin_port=bool(engine_cache))
    core = prepared.core_selection.build_core(parameters)
    logged_steps = MAX_LISTED_STEPS if options.steps else 0
    run = TrainingRun(
        setup, core, samples, options.epochs, options.engine, recording, logged_steps, engine_cache
    )
    result = summarize_run(name, split, prepared, run, run.run_to_completion(progress))
    if recording and recording.recorder:
        story = ReportData(
            name,
            setup,
            samples,
            recording.recorder.build_waveform(),
            run.statistics,
            run.float_statistics,
            run.divergence,
            core.kind,
            run.exact.rows,
        )
        result = replace(result, story=story)
    return result, run
