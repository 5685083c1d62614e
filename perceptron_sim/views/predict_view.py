"""Terminal output of ``predict``: the accuracy and counts, then the outputs of the rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Console

from ..simulation.command_results import PredictResult
from ..support.text_formatting import escape_unprintable, format_count
from .gate_table import format_bits, group_bit_columns
from .terminal_formatting import (
    build_table,
    format_excluded_rows,
    format_percent,
    select_visible_rows,
    show_files,
)

MAX_ROWS = 24
MISSING_VALUE_TEXT = "(a value is missing)"

type CellFormatter = Callable[[Any], list[str]]


def show_predict(console: Console, result: PredictResult) -> None:
    outputs = result.outputs
    if result.clocked:  # only a blank row has no output, and it is not a clock cycle
        outputs = [y for y in outputs if y is not None]
    if result.accuracy is not None:
        excluded = format_excluded_rows(result.unscored, "a missing value or an unknown label")
        accuracy = format_percent(result.accuracy)
        console.print(f"Accuracy against the file's labels: {accuracy}{excluded}.", style="bold")
    total = format_count(len(outputs), "clock cycle" if result.clocked else "row")
    console.print(escape_unprintable(f"{total} through the circuit{_format_class_counts(result)}."))
    for count, noun, predicate in (
        (outputs.count(None), "row", "had a missing value, and got no result"),
        (result.out_of_range, "row", "had an input outside its training range"),
        (result.clipped, "value", "had to be clipped to the input range"),
        (result.rounded, "value", "had to be rounded to the nearest code"),
        (result.unseen, "cell", "held a category that training never saw"),
    ):
        if count:
            console.print(f"{format_count(count, noun)} {predicate}.", style="yellow")
    if result.files:
        show_files(console, result.files)
    else:
        console.print()
        _show_rows(console, result, outputs)


def _show_rows(console: Console, result: PredictResult, outputs: Sequence[Any]) -> None:
    indices = select_visible_rows(len(outputs), MAX_ROWS)
    build_columns = _build_bit_columns if len(result.output_names) > 1 else _build_class_columns
    headers, format_cells = build_columns(result)
    index_header, first_index = ("cycle", 0) if result.clocked else ("row", 1)
    rows = (
        ["…"] if index is None else [f"{index + first_index:,}", *format_cells(outputs[index])]
        for index in indices
    )
    console.print(build_table([index_header, *headers], rows))
    if None in indices:
        console.print("-o OUT.csv writes every row.")


def _has_class_outputs(result: PredictResult) -> bool:
    """Return whether the circuit has one output, and each of its values is a class index."""
    if len(result.output_names) > 1:
        return False
    return set(result.outputs) <= {None, *range(len(result.classes))}


def _build_class_columns(result: PredictResult) -> tuple[list[str], CellFormatter]:
    has_class_names = result.classes != ("0", "1") and _has_class_outputs(result)

    def format_cells(y: int | None) -> list[str]:
        if y is None:
            return ["", MISSING_VALUE_TEXT]
        return [str(y), result.classes[y] if has_class_names else ""]

    return [result.output_names[0], "class" if has_class_names else ""], format_cells


def _build_bit_columns(result: PredictResult) -> tuple[list[str], CellFormatter]:
    groups = group_bit_columns(result.output_names, result.signed_buses)

    def format_cells(y: list[int] | None) -> list[str]:
        if y is None:
            return [""] * len(groups) + [MISSING_VALUE_TEXT]
        bits = dict(zip(result.output_names, y, strict=True))
        return [
            format_bits([bits[name] for name in members], is_signed=header in result.signed_buses)
            for header, members in groups.items()
        ]

    return [*groups, ""], format_cells


def _format_class_counts(result: PredictResult) -> str:
    """Return a clause with the row count of each class, or "" if the outputs are not classes."""
    if not _has_class_outputs(result):
        return ""
    names = list(enumerate(result.classes))
    if result.classes == ("0", "1"):
        names = [(y, f"{result.output_names[0]} = {y}") for y in (0, 1)]
    if len(names) == 2:  # the positive class comes first
        names.reverse()
    counts = Counter(result.outputs)
    *parts, last = (f"{counts[y]:,} gave {name}" for y, name in names)
    return f": {', '.join(parts)} and {last}"
