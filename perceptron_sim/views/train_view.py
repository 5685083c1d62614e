"""Terminal output of ``train``.

On a truth table, it follows the run from its epochs to convergence. On data, it starts with the
accuracy, the confusion matrix and the files, and the details of the run come after them.
"""

from rich.console import Console
from rich.text import Text

from ..model.class_weights import format_class_weights
from ..model.formula_names import get_formula_names
from ..model.learner_setup import get_tie
from ..simulation.command_results import TrainResult, Weights
from ..support.text_formatting import escape_unprintable, format_count
from .accuracy_view import show_accuracy, show_confusion
from .certificate_view import show_certificate
from .gate_view import describe_input_format
from .step_table import get_weight_labels, show_step_table
from .terminal_formatting import (
    build_table,
    format_divergence,
    format_excluded_rows,
    format_number,
    format_percent,
    select_visible_rows,
    show_files,
    show_heading,
)

MAX_TRUTH_TABLE_EPOCH_ROWS = 12
MAX_DATA_EPOCH_ROWS = 6
MAX_WEIGHT_ROWS = 36
MAX_CLASS_COLUMNS = 6
MAX_LISTED_LINES = 10


def show_train(console: Console, result: TrainResult) -> None:
    _show_dataset(console, result)
    if result.is_truth_table:
        _show_truth_table_run(console, result)
    else:
        _show_data_run(console, result)


def _show_truth_table_run(console: Console, result: TrainResult) -> None:
    _show_learner(console, result)
    _show_history(console, result, MAX_TRUTH_TABLE_EPOCH_ROWS)
    _show_run_totals(console, result)
    if result.divergence:
        console.print(format_divergence(result.divergence))
    _show_weights(console, result)
    console.print()
    show_accuracy(console, result)
    if result.certificate:
        console.print("\nMore epochs will not help.")
        model, encoding = result.classifier.model, result.classifier.encoding
        show_certificate(console, result.certificate, encoding, pairs=model.has_pairs)
    _show_advice_and_files(console, result)


def _show_data_run(console: Console, result: TrainResult) -> None:
    show_accuracy(console, result)
    console.print()
    show_confusion(console, result)
    if result.advice or result.files:
        console.print()
    _show_advice_and_files(console, result)
    console.print()
    _show_learner(console, result)
    _show_history(console, result, MAX_DATA_EPOCH_ROWS)
    _show_run_totals(console, result)
    if result.divergence and _has_different_scores(result):
        step, cause = result.divergence.step, result.divergence.cause
        console.print(f"It diverges from the float reference at step {step:,} ({cause}).")
    if result.holdout:
        accuracy = format_percent(result.holdout.chip.accuracy)
        excluded = format_excluded_rows(len(result.skipped))
        console.print(
            f"With learning off, the core itself scores {accuracy} on the held-out rows{excluded}."
        )
    _show_weights(console, result)


def _has_different_scores(result: TrainResult) -> bool:
    """Return whether the training or the held-out accuracy differs from the float reference's."""
    holdout = result.holdout
    if holdout and holdout.circuit.accuracy != holdout.float.accuracy:
        return True
    return result.accuracy != result.float.accuracy


def _show_advice_and_files(console: Console, result: TrainResult) -> None:
    for advice in result.advice:
        console.print(advice, style="yellow")
    show_files(console, result.files)


def _show_dataset(console: Console, result: TrainResult) -> None:
    encoding = result.classifier.encoding
    input_format = describe_input_format(encoding)
    size = f"{format_count(result.rows, 'row')} of {format_count(len(encoding.inputs), 'input')}"
    size += f" (scaled to {input_format})" if encoding.scaled else f" ({input_format})"
    if len(result.classes) > 2:
        size += f", {len(result.classes)} classes"
        size += f" of {encoding.label}" if encoding.label else ""
    show_heading(console, result.name, f": {size}")
    if result.positive is not None:
        label = f"{encoding.label} = " if encoding.label else ""
        console.print(escape_unprintable(f"Positive class (y = 1): {label}{result.positive}."))
    if result.skipped:
        lines = ", ".join(map(str, result.skipped[:MAX_LISTED_LINES]))
        unlisted_count = len(result.skipped) - MAX_LISTED_LINES
        console.print(
            f"Skipped {format_count(len(result.skipped), 'row')} with a missing value, on "
            f"{'lines' if len(result.skipped) > 1 else 'line'} {lines}"
            + (f" and {unlisted_count:,} more, which --json lists." if unlisted_count > 0 else "."),
            style="yellow",
        )


def _show_learner(console: Console, result: TrainResult) -> None:
    """Print the core and the settings of the learning rule."""
    model, encoding = result.classifier.model, result.classifier.encoding
    core = f"the {result.core} core"
    if result.multipliers:
        core += f" with {format_count(result.multipliers, 'multiplier')}"
    elif result.core == "folded":
        core += f" with {format_count(result.lanes, 'lane')}"
    console.print(f"Learning on {core}, with {result.weight_bits}-bit weights.")
    if result.layers:
        sizes = " and ".join(f"{len(layer):,}" for layer in result.layers)
        rate = format_number(float(model.rate or 0))
        console.print(f"{sizes} hidden ReLU neurons learn by backpropagation, at the rate {rate}.")
    if result.hidden:
        console.print(f"The features are {format_count(result.hidden, 'fixed hidden neuron')}.")
    if result.margin:
        alternative = "" if result.layers else "; --margin 0 is the textbook rule"
        console.print(f"The margin is {format_number(result.margin)}{alternative}.")
    if model.class_weights:
        console.print(f"The class weights are {format_class_weights(model.class_weights)}.")
    if model.skip_clipped:
        console.print("A row with an input at either end of its range causes no update.")
    if get_tie(model):
        console.print("A sum of exactly 0 gives y = 1.")
    if result.clipped:
        values = format_count(result.clipped, "extreme value")
        console.print(f"Clipped {values} to the input range.")
    if result.rounded:
        values = format_count(result.rounded, "value")
        console.print(f"Rounded {values} to the nearest {describe_input_format(encoding)} code.")


def _show_history(console: Console, result: TrainResult, max_epoch_rows: int) -> None:
    console.print()
    if result.step_table:
        show_step_table(console, result)
    else:
        show_epochs(console, result, max_epoch_rows)
    console.print()


def show_epochs(
    console: Console, result: TrainResult, max_rows: int = MAX_TRUTH_TABLE_EPOCH_ROWS
) -> None:
    """Print the statistics of the first and last epochs of ``result``, ``max_rows`` in all."""
    history = result.history
    has_weights = all(epoch.weights for epoch in history) and len(result.classes) == 2
    count_fields = ["epoch", "mistakes", "updates"] if result.margin else ["epoch", "mistakes"]
    headers = [*count_fields, "criterion"]
    if has_weights:
        headers += [*get_weight_labels(result), "b"]

    def format_row(index: int | None) -> list[str]:
        if index is None:
            return ["…"]
        epoch = history[index]
        weights = [*(epoch.weights or ()), epoch.bias or 0] if has_weights else []
        return [
            *(f"{getattr(epoch, name):,}" for name in count_fields),
            *(format_number(value, 4) for value in (epoch.criterion, *weights)),
        ]

    rows = map(format_row, select_visible_rows(len(history), max_rows))
    console.print(build_table(headers, rows))


def _show_run_totals(console: Console, result: TrainResult) -> None:
    epochs = format_count(result.epochs, "epoch")
    if result.converged:
        status = Text(f"Converged {'after' if result.margin else 'in'} {epochs}", "bold green")
    elif result.is_truth_table:
        status = Text(f"Not converged after {epochs}", "bold yellow")
    else:  # data is rarely separable, so this is the normal end of a run
        status = Text(f"Trained for {epochs}")
    totals = [format_count(result.mistakes, "mistake")]
    if result.margin:
        totals.append(format_count(result.updates, "update"))
    totals.append(format_count(result.cycles, "clock cycle"))
    console.print(Text.assemble(status, f": {', '.join(totals)}."))
    models = "the integer model" + ("" if result.divergence else " and the float reference")
    console.print(f"The circuit decided all {result.steps:,} samples as {models} did.")


def _show_weights(console: Console, result: TrainResult) -> None:
    saved, class_count = result.model, len(result.classes)
    if result.layers:
        console.print(
            f"The saved model has the core's own weights, in the {saved.bits} bits that its "
            "multipliers use."
        )
        return
    is_rounded = (saved.weights, saved.bias) != (result.weights, result.bias)
    if class_count == 2:
        sources: dict[str, Weights] = {"circuit": result, "float": result.float}
        if is_rounded:
            sources["saved"] = saved
        headers = ["weight", *sources]
        columns = [(*source.weights, source.bias) for source in sources.values()]
    else:
        headers = ["saved weight", *result.classes]
        columns = [(*weights, b) for weights, b in zip(saved.weights, saved.bias, strict=True)]
    features = result.classifier.model.features
    formula_names = get_formula_names(features, result.classifier.encoding.names, "·")
    names = [*(formula_names[name] for name in features.drivers), "bias"]

    if class_count <= MAX_CLASS_COLUMNS and result.hidden < MAX_WEIGHT_ROWS:
        rows = (
            ["…"]
            if index is None
            else [names[index], *(format_number(column[index]) for column in columns)]
            for index in select_visible_rows(len(names), MAX_WEIGHT_ROWS)
        )
        console.print()
        console.print(build_table(headers, rows, label_column_count=1))
    if is_rounded:
        console.print(
            f"The saved weights are the core's own, rounded to {format_count(saved.bits, 'bit')}: "
            "the fewest that keep its accuracy."
        )
