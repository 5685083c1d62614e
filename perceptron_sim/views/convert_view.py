"""The layers of a converted network with their widths, and its accuracy beside the source's."""

from dataclasses import astuple

from rich.console import Console

from ..frontends.networks.convert_result import ConvertResult
from .terminal_formatting import (
    build_table,
    format_excluded_rows,
    format_percent,
    show_files,
    show_heading,
)

_HEADERS = ("layer", "operation", "size", "weights", "weight bits", "table bits", "output bits")


def show_convert(console: Console, result: ConvertResult) -> None:
    show_heading(console, result.name, f" as a circuit with {result.input_format} inputs")
    console.print()
    columns = [
        [header, *map(_format_cell, values)]
        for header, *values in zip(_HEADERS, *map(astuple, result.layers), strict=True)
        if any(value is not None for value in values)
    ]
    headers, *rows = zip(*columns, strict=True)
    console.print(build_table(headers, rows, label_column_count=2))
    console.print()
    if result.agreement is not None:
        _show_scores(console, result, result.agreement)
    if not result.files:
        console.print("-o MODEL.json saves the model.")
    show_files(console, result.files)


def _show_scores(console: Console, result: ConvertResult, agreement: float) -> None:
    excluded = format_excluded_rows(len(result.skipped))
    suffix = f" on {result.held_out:,} held-out rows of {result.rows:,}{excluded}"
    show_heading(console, "Simulated", suffix)
    scores = [["agreement with the source", format_percent(agreement)]]
    if result.accuracy is not None and result.source_accuracy is not None:
        scores.append(["accuracy", format_percent(result.accuracy)])
        scores.append(["the source's accuracy", format_percent(result.source_accuracy)])
    console.print(build_table(["", ""], scores, label_column_count=1))
    console.print()


def _format_cell(value: str | int | None) -> str:
    return f"{value:,}" if isinstance(value, int) else value or ""
