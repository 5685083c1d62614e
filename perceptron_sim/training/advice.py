"""Suggests changes of options after a run that misclassifies training rows."""

from collections.abc import Iterator, Sequence

from ..logic import TruthTable, refute
from ..simulation.command_results import TrainResult
from ..simulation.training_run import TrainingRun
from ..support.text_formatting import escape_unprintable, format_count
from .hidden_selection import MAX_TAPS
from .scoring import is_improvement

LARGE_INPUT_MAGNITUDE = 8  # an update then moves the sum 64 times as far as it moves the bias
FAST_GROWTH_FACTOR = 1.3  # the growth of the weights' norm in the second half of a run
HIGH_ACCURACY = 0.95
MAX_LISTED_CLASSES = 3
MAGNITUDE_SAMPLE_ROWS = 4096


def generate_advice(
    result: TrainResult, run: TrainingRun, table: TruthTable | None
) -> Iterator[str]:
    """Yield one line for each problem of the run. ``table`` is its truth table, if any."""
    if result.layers:
        yield from _generate_backprop_advice(result, table)
        return
    if result.saturated:
        yield (
            f"A weight saturated at {result.weight_bits} bits. "
            "Without `weight_bits` and `weight_format`, none can."
        )
    if result.converged and result.accuracy == 1:
        return
    parameters = run.setup.parameters
    has_narrow_weights = result.saturated or parameters.step.denominator > 1
    if table:
        yield from _generate_truth_table_advice(
            result, table, has_narrow_weights, parameters.learns_bias
        )
    if parameters.learns_bias and not round(parameters.step * parameters.one):
        yield "The bias cannot move, as the rate rounds to 0; use more fraction bits."
    if not result.hidden:
        yield from _generate_input_advice(result, run, has_narrow_weights)
    if not table:
        is_growing = run.weight_norm_growth > FAST_GROWTH_FACTOR
        if result.margin and is_growing and result.accuracy < HIGH_ACCURACY:
            yield (
                "The weights are still growing, so more `epochs`, a smaller `margin` or wider "
                "inputs may help."
            )
        yield from describe_low_recall_classes(
            result.classes, result.confusion, result.float.confusion
        )
        yield from _generate_class_weight_advice(result)


def _generate_class_weight_advice(result: TrainResult) -> Iterator[str]:
    row_counts = [sum(row) for row in result.confusion]
    misses_rare_class = any(
        2 * result.confusion[index][index] < count < max(row_counts) / 2
        for index, count in enumerate(row_counts)
    )
    if misses_rare_class and not result.class_weights:
        yield "`class_weight=balanced` finds more of a rare class, with more false alarms."


def _generate_backprop_advice(result: TrainResult, table: TruthTable | None) -> Iterator[str]:
    if result.saturated:
        yield (
            f"A weight saturated at {result.weight_bits} bits. "
            "A lower `rate` or more `weight_bits` may help."
        )
    if table and result.accuracy < 1:
        yield "Larger `layers`, more `epochs` or another `seed` may help."
    if not table:
        yield from describe_low_recall_classes(
            result.classes, result.confusion, result.float.confusion
        )
        yield from _generate_class_weight_advice(result)


def _generate_truth_table_advice(
    result: TrainResult, table: TruthTable, has_narrow_weights: bool, learns_bias: bool
) -> Iterator[str]:
    if result.hidden:
        yield "More `hidden` neurons or more `epochs` may help. `gate` builds a network for it."
    elif result.certificate:
        if not result.classifier.model.has_pairs and not refute(table, pairs=True):
            yield "With `features=pairs`, one neuron can learn it."
        if table.input_count <= MAX_TAPS:
            yield f"With `hidden={4 << table.input_count}`, hidden neurons make it learnable."
        yield "`gate` builds a network for it."
    elif has_narrow_weights:
        yield (
            "One neuron can compute this function, but more epochs may not help with weights "
            "this narrow: drop `weight_format` and `weight_bits`."
        )
    elif learns_bias:
        yield "One neuron can compute this function, so more epochs will help: raise `epochs`."
    else:
        yield (
            "One neuron can compute this function, but perhaps not with this threshold: "
            "change or drop `threshold`, or raise `epochs`."
        )


def describe_low_recall_classes(
    classes: Sequence[str],
    confusion: Sequence[Sequence[int]],
    float_confusion: Sequence[Sequence[int]] = (),
) -> Iterator[str]:
    """Yield a line for each class whose recall on the training rows is below 0.5."""
    low_recall = [index for index, row in enumerate(confusion) if 2 * row[index] < sum(row)]
    for target in low_recall[:MAX_LISTED_CLASSES]:
        correct_count, row_count = confusion[target][target], sum(confusion[target])
        recalled = f"only {correct_count:,}" if correct_count else "none"
        reference = ""
        if float_confusion:
            reference = f" (float reference {float_confusion[target][target]:,})"
        yield (
            f"The saved model finds {recalled} of the {format_count(row_count, 'training row')} "
            f"of class {escape_unprintable(classes[target])}{reference}."
        )
    unlisted = [escape_unprintable(classes[target]) for target in low_recall[MAX_LISTED_CLASSES:]]
    if unlisted:
        yield f"It also finds under half of {', '.join(unlisted)}."


def _generate_input_advice(
    result: TrainResult, run: TrainingRun, has_narrow_weights: bool
) -> Iterator[str]:
    samples = run.samples
    if samples.encoding.clips:
        if not has_narrow_weights and is_improvement(result.float, result, run.exact.weights.size):
            yield "The float reference does clearly better: `sweep` shows if more input bits help."
        return
    values = samples.decode_inputs(samples.codes[:MAGNITUDE_SAMPLE_ROWS])
    if (magnitude := abs(values).mean(axis=0).max()) > LARGE_INPUT_MAGNITUDE:
        yield (
            f"The bias is a weight on the constant 1, so beside inputs of about {magnitude:.0f} it "
            "moves very slowly. Drop `input_format` to have the columns scaled, or divide them "
            "by a power of two and use a format with fraction bits, such as UQ1.7."
        )
