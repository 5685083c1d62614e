"""Renders waveforms as text: single bits as levels and buses as values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise
from math import ceil

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ..simulation.waves.waveform import Axis, Track, Waveform, find_entry_slice, select_variables
from ..support.text_formatting import escape_unprintable

_MAX_PANELS = 4  # a span that needs more is compressed into one panel
_MAX_COLUMNS_PER_CYCLE = 20
_MAX_MEASURED_ENTRIES = 1000
_PLOT_LEVELS = "▁▂▃▄▅▆▇"
_ASCII_TRANSLATION = str.maketrans("▁▂▃▄▅▆▇▒│…", "_.,:-=^#|~")
_MULTIPLE_CHANGES = -2  # the entry index of a column that contains several changes


@dataclass(frozen=True)
class _Panel:
    """A ``span`` of axis positions, drawn in ``column_count`` terminal columns."""

    span: range
    column_count: int

    def compute_column_edges(self, axis: Axis) -> np.ndarray:
        """Return the start time of each column on ``axis``, and the end time of the last."""
        columns = np.arange(self.column_count + 1.0)
        return axis.to_times(self.span.start + columns * len(self.span) / self.column_count)


def show_waveform(console: Console, waveform: Waveform, *, signals: Sequence[str] = ()) -> None:
    """Print the tracks of ``waveform`` that match the ``signals`` patterns, or all of them."""
    selected = select_variables([track.variable for track in waveform.tracks], signals)
    tracks = [replace(waveform.tracks[i], variable=variable) for i, variable in selected.items()]
    full_names = [escape_unprintable(track.variable.name) for track in tracks]
    margin = min(max(len(waveform.unit), 1 + max(map(cell_len, full_names))), console.width // 3)
    names = [
        Text(set_cell_size(f" {name}", margin))
        for name in _abbreviate_names(full_names, margin - 1)
    ]

    lines = []
    panels = _split_into_panels(tracks, waveform.span, max(1, console.width - margin - 1))
    for panel in panels:
        rulers = _render_rulers(waveform.axis, panel).items()
        lines += [Text(), *(Text(f"{unit:>{margin}} {ruler}", "dim") for unit, ruler in rulers)]
        scope: tuple[str, ...] = ()
        for name, track in zip(names, tracks, strict=True):
            if track.variable.scope != scope:
                scope = track.variable.scope
                lines.append(Text(escape_unprintable(".".join(scope)), "bold"))
            trace, *captions = _render_track(track, panel)
            lines += [name + " " + trace, *(Text(" " * (margin + 1)) + line for line in captions)]
    is_truncated = any(mark in line.plain[margin:] for line in lines for mark in ("▒", "…", "││"))
    for line in lines[1:]:
        if console.options.ascii_only:
            line.plain = line.plain.translate(_ASCII_TRANSLATION)
        console.print(line, no_wrap=True, overflow="crop")

    notes = list(waveform.notes)
    if is_truncated:
        notes.append("Some values do not fit. Zoom in with --cycles A:B, or make a page with -o.")
    show_notes(console, notes)


def _abbreviate_names(names: Sequence[str], max_width: int) -> list[str]:
    """Fit each name in ``max_width`` columns, keeping the part that makes it unique."""

    def abbreviate_name(name: str) -> str:
        if cell_len(name) <= max_width:
            return name
        prefix_length = max(
            (_count_common_prefix(name, other) for other in names if other != name), default=0
        )
        if cell_len(name[: prefix_length + 1]) >= max_width:
            # Keep the suffix that fits, or start earlier to include the first difference.
            suffix_starts = (n for n in range(len(name) + 1) if cell_len(name[n:]) < max_width)
            name = (
                "…"
                + name[
                    min(
                        next(suffix_starts, prefix_length), max(0, prefix_length - max_width // 4)
                    ) :
                ]
            )
        return (
            name
            if cell_len(name) <= max_width
            else set_cell_size(name, max(0, max_width - 1)) + "…"
        )

    return [abbreviate_name(name) for name in names]


def _count_common_prefix(name: str, other: str) -> int:
    return next(n for n in count() if name[n : n + 1] != other[n : n + 1])


def show_notes(console: Console, notes: Sequence[str]) -> None:
    for note in notes:
        console.print(Text(escape_unprintable(note), "yellow"))


def _split_into_panels(tracks: Sequence[Track], span: range, column_count: int) -> list[_Panel]:
    """Split ``span`` into at most ``_MAX_PANELS`` panels, if that makes the values fit."""
    required_width = min(
        _MAX_COLUMNS_PER_CYCLE, max(_compute_step_width(track, span) for track in tracks)
    )
    if required_width * len(span) > column_count:
        for step_width in range(ceil(required_width), 1, -1):
            panel_count = ceil(len(span) / max(1, column_count // step_width))
            if panel_count <= _MAX_PANELS:
                panel_length = ceil(len(span) / panel_count)
                step_width = column_count // panel_length
                parts = (
                    span[start : start + panel_length]
                    for start in range(0, len(span), panel_length)
                )
                return [_Panel(part, len(part) * step_width) for part in parts]
    return [_Panel(span, column_count // len(span) * len(span) or column_count)]


def _compute_step_width(track: Track, span: range) -> float:
    """Return the columns per axis step that the labels of ``track`` need within ``span``."""
    entries = find_entry_slice(track.times, *track.axis.to_times([span.start, span.stop]))
    indices = range(entries.start, entries.stop)
    if len(indices) > _MAX_MEASURED_ENTRIES:
        return _MAX_COLUMNS_PER_CYCLE
    edges = [
        *np.maximum(span.start, track.axis.to_positions(track.times[entries])).tolist(),
        span.stop,
    ]
    step_widths = (
        (1 if track.variable.width == 1 else 1 + len(_format_value_labels(track, index)[-1]))
        / (end - start)
        for index, (start, end) in zip(indices, pairwise(edges), strict=True)
        if end > start
    )
    return max(step_widths, default=0)


def _render_rulers(axis: Axis, panel: _Panel) -> dict[str, str]:
    """Return a ruler for each unit: axis positions and, for a detected clock, times."""
    span, (factor, time_unit) = panel.span, axis.timescale

    def format_time(position: int) -> str:
        return f"{axis.to_times([position])[0] * factor:.3f}".rstrip("0").rstrip(".")

    formatters: dict[str, Callable[[int], str]] = {axis.unit: str}
    if axis.clock:
        formatters[time_unit] = format_time
    max_label_width = max(len(format_label(span.stop - 1)) for format_label in formatters.values())
    min_step = (max_label_width + 1) * len(span) / panel.column_count
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step >= (min_step if min_step <= 1 else 2 * min_step))
    lines = dict.fromkeys(formatters, "")
    for position in range(-(-span.start // step) * step, span.stop, step):
        column = (position - span.start) * panel.column_count // len(span)
        for unit, format_label in formatters.items():
            if column + len(format_label(position)) <= panel.column_count:
                lines[unit] = lines[unit].ljust(column) + format_label(position)
    return lines


def _find_column_entries(track: Track, panel: _Panel) -> list[int]:
    """Return each column's entry index: -1 before the first entry, or ``_MULTIPLE_CHANGES``."""
    edge_indices = track.times.searchsorted(panel.compute_column_edges(track.axis))
    return list(
        np.where(np.diff(edge_indices) > 1, _MULTIPLE_CHANGES, edge_indices[1:] - 1).tolist()
    )


def _render_track(track: Track, panel: _Panel) -> list[Text]:
    entries = _find_column_entries(track, panel)
    if track.variable.is_analog and entries.count(_MULTIPLE_CHANGES) > panel.column_count // 4:
        return _render_plot(track, panel)
    segments = (_render_segment(track, index, len(list(run))) for index, run in groupby(entries))
    return [Text.assemble(*segments)]


def _render_segment(track: Track, index: int, column_count: int) -> tuple[str, str]:
    if index == _MULTIPLE_CHANGES:
        return "▒" * column_count, "dim"
    value = track.get_value(index) if index >= 0 else None
    if value is None:
        return " " * column_count, ""
    if track.variable.width == 1:
        if isinstance(value, str):
            return value.upper() * column_count, "red"
        return ("▅" if value else "▁") * column_count, "green"
    fitting = (
        label for label in _format_value_labels(track, index) if Text(label).cell_len < column_count
    )
    text = Text("│" + next(fitting, "…"))
    text.truncate(column_count, overflow="crop", pad=True)
    return text.plain, "red" if track.variable.width and isinstance(value, str) else "cyan"


def _format_value_labels(track: Track, index: int) -> list[str]:
    """Return alternative labels for entry ``index`` of ``track``, longest first."""
    value, variable = track.get_value(index), track.variable
    if isinstance(value, float):
        return [f"{value + 0:.{digits}g}" for digits in (6, 3)]
    if isinstance(value, int):
        return [f"{value:#x}" if variable.width > (64 if variable.signed else 32) else str(value)]
    if isinstance(value, str) and variable.width:
        letter = "X" if "x" in value else "Z" if "z" in value else "?"
        return [letter] if len(set(value)) == 1 else [value.upper(), letter]
    return [escape_unprintable(value or "")]


def _render_plot(track: Track, panel: _Panel) -> list[Text]:
    """Plot an analog ``track`` that changes too often for labels, scaled to its range.

    If it spans more than one level within a column, the maxima and the minima get a line each.
    """
    columns = pairwise(panel.compute_column_edges(track.axis))
    parts = (track.values[find_entry_slice(track.times, *edges)] for edges in columns)
    finite = [part[np.isfinite(part)] for part in parts]
    highs = np.array([part.max() if len(part) else np.nan for part in finite])
    lows = np.array([part.min() if len(part) else np.nan for part in finite])
    low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
    scale = (len(_PLOT_LEVELS) - 1) / (high - low or 1)

    def render_line(values: np.ndarray) -> Text:
        levels = np.rint((values - low) * scale)
        return Text("".join(" " if np.isnan(n) else _PLOT_LEVELS[int(n)] for n in levels), "cyan")

    legend = f"{_PLOT_LEVELS[0]} {low:.4g}   {_PLOT_LEVELS[-1]} {high:.4g}"
    if ((highs - lows) * scale > 1).any():
        return [
            render_line(highs),
            render_line(lows),
            Text(f"{legend}   (highest, then lowest)", "dim"),
        ]
    return [render_line((highs + lows) / 2), Text(legend, "dim")]
