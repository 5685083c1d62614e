"""Builds the saved model and the scores of a finished training run."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from perceptron_hdl.learner_parameters import WeightRows

from ..logic import refute
from ..model.code_arrays import dequantize_codes_exactly
from ..model.learner_setup import get_output_codes
from ..model_file import Classifier
from ..simulation.command_results import (
    FloatResult,
    Holdout,
    SavedModel,
    Step,
    TrainResult,
    Weights,
)
from ..simulation.core_simulator import CoreState
from ..simulation.inference import classify_on_core, classify_with_model
from ..simulation.samples import Samples
from ..simulation.training_run import TrainingRun
from ..support.threads import run_in_background
from .initialization import PreparedRun
from .scoring import score_learner, score_predictions
from .splitting import DataSplit, compute_truth_table_indices
from .weight_quantization import compute_bit_width, minimize_weight_width

MAX_LISTED_STEPS = 10_000
MAX_PLOTTED_ROWS = 400


def summarize_run(
    name: str, split: DataSplit, prepared: PreparedRun, run: TrainingRun, state: CoreState
) -> TrainResult:
    """Build the saved model from the core's final ``state``, and score it on ``split``."""
    samples, encoded = prepared.all_samples, prepared.encoded
    setup, encoding, table = run.setup, samples.encoding, split.table
    reference_score = run_in_background(lambda: score_learner(run.reference, samples))
    learned = setup.parameters.replace_weights(setup.parameters.split_weights(state.weights))
    final_codes = np.array(learned.initial_weights, object)
    hidden_layers = learned.layer_weights[:-1]
    if table or hidden_layers:
        model = setup.build_model(learned.weight_rows)
    else:
        narrow_codes, shift = minimize_weight_width(setup, final_codes, run.samples)
        model = setup.build_model(narrow_codes.tolist(), shift)
    sample_sets = [samples]
    if split.held_out:
        held_out_rows = encoding.encode(split.held_out)
        sample_sets.append(
            Samples(held_out_rows, split.held_out.targets, encoding, setup.parameters.features)
        )

    outputs = classify_with_model(model, sample_sets, run.engine, run.engine_cache)
    holdout = None
    if split.held_out:
        held_out, core = sample_sets[1], prepared.core_selection.build_core(learned)
        (core_outputs,) = classify_on_core(core, held_out, engine=run.engine)
        holdout = Holdout(
            len(held_out),
            score_predictions(outputs[1], held_out),
            score_predictions(core_outputs, held_out),
            score_learner(run.reference, held_out),
        )
    if table:
        wrong_rows = compute_truth_table_indices(split.rows)[outputs[0] != samples.targets]
        model = replace(model, wrong_rows=tuple(sorted(wrong_rows.tolist())))

    # Convergence proves linear separability. Otherwise it is decided only for a truth table.
    separable, certificate = (True if state.converged and not model.hidden_neurons else None), None
    if table and not state.converged and not model.hidden_neurons:
        certificate = refute(table, pairs=model.has_pairs)
        separable = certificate is None
    saved_codes, saved_unit = get_output_codes(model)
    is_binary = len(encoding.classes) == 2
    return TrainResult(
        name=name,
        converged=state.converged,
        epochs=run.statistics.history[-1].epoch,
        steps=run.statistics.steps,
        mistakes=run.exact.mistakes,
        updates=run.exact.updates,
        margin=float(setup.margin),
        cycles=run.simulator.cycles,
        saturated=state.saturated,
        **vars(Weights.from_layer(dequantize_codes_exactly(final_codes, setup.unit))),
        model=SavedModel(
            **vars(Weights.from_layer(dequantize_codes_exactly(saved_codes, saved_unit))),
            averaged=False,
            bits=model.weight_bits if hidden_layers else compute_bit_width(saved_codes),
        ),
        **vars(score_predictions(outputs[0], samples)),
        float=FloatResult(
            converged=run.float_statistics.converged,
            epochs=run.float_statistics.history[-1].epoch,
            **vars(Weights.from_layer(run.reference.rows)),
            **vars(reference_score.result()),
            history=tuple(run.float_statistics.history),
        ),
        divergence=run.divergence,
        holdout=holdout,
        separable=separable,
        certificate=certificate,
        core=run.core.kind,
        lanes=run.core.lanes,
        input_format=str(encoding.format),
        weight_bits=setup.parameters.weight_bits,
        hidden=0 if hidden_layers else len(model.hidden_neurons),
        layers=tuple(_describe_neurons(rows, setup.unit) for rows in hidden_layers),
        multipliers=run.core.multipliers if hidden_layers else None,
        class_weights=tuple(map(float, model.class_weights)),
        skip_clipped=model.skip_clipped,
        rows=len(samples),
        classes=encoding.classes,
        positive=encoding.classes[1] if is_binary and (encoding.label or not table) else None,
        skipped=split.rows.skipped_lines,
        clipped=encoded.clipped,
        rounded=encoded.rounded,
        history=tuple(run.statistics.history),
        step_table=_build_step_table(run),
        seconds=run.seconds,
        is_truth_table=table is not None,
        examples=split.rows.subsample_rows(MAX_PLOTTED_ROWS),
        classifier=Classifier(model, encoding),
    )


def _describe_neurons(rows: WeightRows, unit: Fraction) -> tuple[Weights, ...]:
    values = dequantize_codes_exactly(np.array(rows, object), unit)
    return tuple(Weights.from_layer(row[None]) for row in values)


def _build_step_table(run: TrainingRun) -> tuple[Step, ...]:
    setup, samples = run.setup, run.samples
    steps: list[Step] = []
    for batch in run.step_log:
        sums = dequantize_codes_exactly(batch.sums, setup.sum_unit)
        weights = dequantize_codes_exactly(batch.weights, setup.unit)
        for index in range(min(len(sums), MAX_LISTED_STEPS - len(steps))):
            epoch, row = divmod(len(steps), len(samples))
            u = sums[index].tolist()
            steps.append(
                Step(
                    **vars(Weights.from_layer(weights[index])),
                    epoch=epoch + 1,
                    x=tuple(samples.decode_inputs(samples.codes[row]).tolist()),
                    u=tuple(u) if len(u) > 1 else u[0],
                    y=int(batch.y[index]),
                    target=int(samples.targets[row]),
                    update=bool(batch.rivals[index] >= 0),
                )
            )
    return tuple(steps)
