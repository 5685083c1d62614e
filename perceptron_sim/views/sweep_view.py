"""Terminal output of ``sweep``: accuracy by word length, as a table and a scatter plot."""

from rich.console import Console
from rich.text import Text

from ..simulation.command_results import SweepPoint, SweepResult
from .terminal_formatting import (
    build_table,
    format_excluded_rows,
    format_number,
    format_percent,
    show_files,
    show_heading,
)

PLOT_HEIGHT = 12
PLOT_WIDTH = 56


def show_sweep(console: Console, result: SweepResult) -> None:
    _show_narrowest(console, result)
    console.print()
    rows = f"{result.held_out:,} of {result.rows:,} rows"
    if result.folds > 1:
        rows = f"{result.held_out:,} rows, by {result.folds}-fold cross-validation"
    excluded = format_excluded_rows(len(result.skipped))
    show_heading(console, "Held-out accuracy", f" on {rows}{excluded}")
    if result.margin != 0:
        margin = (
            f"a margin of {format_number(result.margin)}" if result.margin else "its default margin"
        )
        console.print(f"Each run learns with {margin}; --margin 0 is the textbook rule.")
    console.print()
    grid = {(point.input_bits, point.weight_bits): point for point in result.points}
    input_bits, weight_bits = (sorted(set(axis)) for axis in zip(*grid, strict=True))

    def format_cell(point: SweepPoint) -> Text:
        text = format_percent(point.accuracy)
        if point == result.narrowest:
            return Text(f"*{text}", "bold green")
        return Text(text, "" if result.preserves_accuracy(point) else "dim")

    table_rows: list[list[str | Text]] = [
        [f"{x}-bit inputs", *(format_cell(grid[x, w]) for w in weight_bits)] for x in input_bits
    ]
    console.print(build_table(["weight bits", *map(str, weight_bits)], table_rows))
    console.print()
    _show_scatter_plot(console, result)
    console.print(
        "\nPairs drawn as o lose under 1 point of accuracy, and at most 10 of any class's recall."
    )


def _show_narrowest(console: Console, result: SweepResult) -> None:
    """Print the recommended widths, the baseline accuracy and the saved model."""
    excluded = format_excluded_rows(len(result.skipped))
    baseline = f"At full width the accuracy is {format_percent(result.baseline)}{excluded}."
    best = result.narrowest
    if best is None:
        console.print(f"{baseline} No pair of widths keeps it; try wider --weight-bits.")
        return
    console.print(
        f"* The narrowest widths that keep the accuracy: {best.input_bits}-bit inputs and "
        f"{best.weight_bits}-bit weights ({format_percent(best.accuracy)}{excluded}).",
        style="bold green",
    )
    console.print(baseline)
    if result.accuracy is None:
        console.print("-o MODEL.json saves a model of those widths.")
    else:
        accuracy = format_percent(result.accuracy)
        console.print(f"Trained on all the rows, it scores {accuracy} on them{excluded}.")
    for advice in result.advice:
        console.print(advice, style="yellow")
    show_files(console, result.files)


def _show_scatter_plot(console: Console, result: SweepResult) -> None:
    """Plot the accuracy of each pair of widths against its size."""
    low, high = (extremum(point.accuracy for point in result.points) for extremum in (min, max))
    max_size = max(point.size for point in result.points)
    canvas = [[Text(" ")] * PLOT_WIDTH for _ in range(PLOT_HEIGHT)]
    for point in sorted(
        result.points,
        key=lambda point: (point == result.narrowest, result.preserves_accuracy(point)),
    ):
        row = round((high - point.accuracy) / (high - low or 1) * (PLOT_HEIGHT - 1))
        mark = Text("o") if result.preserves_accuracy(point) else Text(".", "dim")
        mark = Text("*", "bold green") if point == result.narrowest else mark
        canvas[row][round(point.size / max_size * (PLOT_WIDTH - 1))] = mark
    for row, marks in enumerate(canvas):
        label = {0: format_percent(high), PLOT_HEIGHT - 1: format_percent(low)}.get(row, "")
        console.print(
            Text.assemble((f"{label:>7} |", "dim"), *marks), no_wrap=True, overflow="crop"
        )
    console.print(f"{'+':>9}{'-' * PLOT_WIDTH}", style="dim", no_wrap=True, overflow="crop")
    caption = "size: weights x feature bits x weight bits"
    console.print(f"{'0':>9}{caption:^{PLOT_WIDTH - 8}}{max_size:>8,}", style="dim", no_wrap=True)
