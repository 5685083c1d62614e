"""The training trace of ``train --steps``, with one row per sample."""

import numpy as np
from rich.console import Console
from rich.text import Text

from ..model.formula_names import get_feature_factors
from ..simulation.command_results import Step, TrainResult
from ..support.text_formatting import escape_unprintable, format_weight_label
from .terminal_formatting import format_number


def get_weight_labels(result: TrainResult) -> list[str]:
    """Return the labels of one neuron's weights in ``result``, excluding the bias."""
    if result.hidden:
        return [f"w{number}" for number in range(1, result.hidden + 1)]
    return list(map(format_weight_label, get_feature_factors(result.classifier.model.features)))


def show_step_table(console: Console, result: TrainResult) -> None:
    steps, is_multiclass = result.step_table, len(result.classes) > 2
    neuron_suffixes = [f"[{k}]" for k in range(len(result.classes))] if is_multiclass else [""]
    names = map(escape_unprintable, result.classifier.encoding.names)
    weights = [name + k for k in neuron_suffixes for name in (*get_weight_labels(result), "b")]
    headers = ["epoch", *names, *(f"u{k}" for k in neuron_suffixes), "y", "target", *weights]
    rows = list(map(_format_step, steps))
    widths = [max(map(len, column)) for column in zip(headers, *rows, strict=True)]

    def format_line(cells: list[str]) -> str:
        return (
            "".join(f"{cell:>{width + 2}}" for cell, width in zip(cells, widths, strict=True))
            + "\n"
        )

    # Plain text keeps rows unwrapped, and is much faster than a Rich table for 10,000 rows.
    text = Text.assemble((format_line(headers), "dim"))
    for step, cells in zip(steps, rows, strict=True):
        text.append(format_line(cells), "bold" if step.update else None)
    console.print(text, soft_wrap=True, end="")
    console.print("u and y come before the sample's update, and the weights after it.")
    if len(steps) < result.steps:
        console.print(f"These are the first {len(steps):,} of {result.steps:,} samples.")


def _format_step(step: Step) -> list[str]:
    layer = np.column_stack([np.atleast_2d(step.weights), np.atleast_1d(step.bias)])
    values = [step.epoch, *step.x, *np.atleast_1d(step.u), step.y, step.target, *layer.flat]
    return list(map(format_number, values))
