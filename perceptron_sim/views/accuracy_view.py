"""Prints a trained model's accuracy and its confusion matrix."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.text import Text

from ..simulation.command_results import Score, TrainResult
from ..support.text_formatting import format_count
from .terminal_formatting import build_table, format_excluded_rows, format_percent

MAX_MATRIX_CLASSES = 12
MAX_LISTED_CONFUSIONS = 10


def show_accuracy(console: Console, result: TrainResult) -> None:
    """Print the accuracy of ``result`` on any held-out rows, and then on the training rows."""
    excluded = format_excluded_rows(len(result.skipped))

    def format_scores(rows: str, score: Score, reference: Score) -> str:
        return (
            f"Accuracy on {rows}: {format_percent(score.accuracy)} "
            f"(float reference {format_percent(reference.accuracy)}){excluded}."
        )

    holdout = result.holdout
    if holdout:
        rows = format_count(holdout.rows, "held-out row")
        console.print(format_scores(rows, holdout.circuit, holdout.float), style="bold")
    training_scores = format_scores("the training rows", result, result.float)
    console.print(training_scores, style=None if holdout else "bold")


def show_confusion(console: Console, result: TrainResult) -> None:
    """Print the saved model's confusion matrix, on the held-out rows if ``result`` has any."""
    classes, holdout = result.classes, result.holdout
    if holdout:
        console.print("On the held-out rows:")
    if len(classes) > MAX_MATRIX_CLASSES:
        _show_largest_confusions(console, classes, holdout.circuit if holdout else result)
    elif holdout and len(classes) == 2:
        _show_matrices(console, classes, {"circuit y": holdout.circuit, "float y": holdout.float})
    else:
        _show_matrices(console, classes, {"y": holdout.circuit if holdout else result})


def _show_matrices(console: Console, classes: Sequence[str], scores: dict[str, Score]) -> None:
    """Print confusion matrices side by side. ``scores`` is keyed by the name of the output."""

    def format_cell(score: Score, target: int, y: int) -> Text:
        count = score.confusion[target][y]
        return Text(f"{count:,}", "green" if y == target else "" if count else "dim")

    indices = range(len(classes))
    other_headers = ["y = 1"] if len(classes) == 2 else [str(y) for y in indices[1:]]
    headers = [header for output in scores for header in (f"{output} = 0", *other_headers)]
    rows: list[list[str | Text]] = [
        [
            _format_class_label(target, name),
            *(format_cell(score, target, y) for score in scores.values() for y in indices),
        ]
        for target, name in enumerate(classes)
    ]
    console.print(build_table(["true class", *headers], rows, label_column_count=1))


def _format_class_label(index: int, name: str) -> str:
    if name == str(index):
        return name
    return f"{index} {name}" if name[:1].isalpha() else f"{index} ({name})"


def _show_largest_confusions(console: Console, classes: Sequence[str], score: Score) -> None:
    errors = np.where(np.eye(len(classes), dtype=bool), 0, score.confusion)
    largest = np.argsort(-errors, axis=None, kind="stable")[:MAX_LISTED_CONFUSIONS]
    cells = (divmod(index, len(classes)) for index in largest.tolist())
    rows = [
        [classes[target], classes[y], f"{errors[target, y]:,}"]
        for target, y in cells
        if errors[target, y]
    ]
    if rows:
        console.print(build_table(["true class", "predicted", "rows"], rows, label_column_count=2))
        console.print("These are the most frequent errors; --json has the whole confusion matrix.")
