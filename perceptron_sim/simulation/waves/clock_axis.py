"""The axis of a VCD: clock detection, and the numbering of cycles."""

import re
from collections.abc import Sequence
from math import inf, ulp

import numpy as np

from ...support.text_formatting import escape_unprintable, format_count
from .trace_variables import PERIOD_NS
from .vcd_file import SignalHistory, VcdFile
from .vcd_header import Declaration
from .waveform import Axis, select_variables

_CLOCK_NAME = re.compile(r"clk|clock", re.IGNORECASE)
_CLOCK_CONTROL_NAME = re.compile(
    r"(clk|clock)_?(e$|en|ce|sel|rst|reset|lock|valid|ok)", re.IGNORECASE
)


def build_axis(vcd: VcdFile, start_time: float, clock: str | None) -> tuple[Axis, list[str]]:
    """Return the axis of ``vcd``, and notes that tell the user how it was derived.

    Cycle 0 begins at ``start_time``, and each later rising edge begins the next cycle. ``clock`` is
    a signal pattern, or None to detect the clock by name. Without a clock the axis measures time.
    """
    if vcd.header.is_own_trace and clock is None:
        cycles = range(int(start_time // PERIOD_NS), int(vcd.last_time // PERIOD_NS))
        return Axis.from_cycles(cycles), []

    # A truncated file may lack some changes of its last timestamp, so that one is excluded.
    stop_time = vcd.last_time if vcd.truncated else vcd.last_time + max(1, ulp(vcd.last_time))
    factor, unit = timescale = vcd.header.timescale
    dump_gaps = np.array(vcd.dump_gaps).reshape(-1, 2)
    candidates = _find_clock_candidates(vcd.header.declarations, clock)
    histories = vcd.read_histories(candidates, -inf, stop_time)
    # $dumpon restates the clock's level, which is not an edge.
    restart_times = np.append(dump_gaps[:, 1], start_time)
    edges_by_path = {
        candidate.variable.path: _find_rising_edges(history, restart_times)
        for candidate, history in zip(candidates, histories, strict=True)
    }
    clock_path = max(edges_by_path, key=lambda path: len(edges_by_path[path]), default="")
    edges = edges_by_path.get(clock_path, np.zeros(0))

    if clock is not None and not len(edges):
        raise ValueError(f"`clock` signal {escape_unprintable(clock)} never rises")
    if clock is None and len(edges) < 2:  # a name alone is not enough evidence of a clock
        bounds = np.array([start_time, stop_time])
        note = f"No clock was found, so --cycles counts {unit}. --clock NAME selects one."
        return Axis(bounds, bounds * factor, unit, timescale), [note]

    cycle_counts, is_gap_counted = _count_cycles_between_edges(edges, dump_gaps[:, 0])
    periods = np.diff(edges) / cycle_counts
    typical_period = np.median(periods) if len(periods) else (stop_time - start_time) / 2
    edge_cycles = np.append(1, cycle_counts).cumsum()
    stop_position = edge_cycles[-1] + (stop_time - edges[-1]) / typical_period
    times = np.concatenate([[start_time], edges, [stop_time]])
    positions = np.concatenate([[0], edge_cycles, [stop_position]])
    # The axis is piecewise linear, so only the edges at which the period changes are stored.
    is_period_change = np.diff(periods, prepend=edges[0] - start_time) != 0
    is_breakpoint = np.concatenate([[True], is_period_change, [True, True]])
    axis = Axis(times[is_breakpoint], positions[is_breakpoint], "cycle", timescale, clock_path)

    notes = [f"Cycles are those of {clock_path}."]
    if is_gap_counted.any():
        notes.append(
            f"{_describe_gaps(dump_gaps[is_gap_counted], timescale)} Cycle numbers assume that the "
            "clock kept its period there."
        )
    if not is_gap_counted.all():
        notes.append(
            f"{_describe_gaps(dump_gaps[~is_gap_counted], timescale)} The clock's edges there are "
            "unknown, so later cycle numbers may differ from the simulator's."
        )
    return axis, notes


def _find_clock_candidates(
    declarations: Sequence[Declaration], pattern: str | None
) -> list[Declaration]:
    """Return the one-bit signals that match ``pattern`` or, if it is None, have a clock's name."""
    variables = [declaration.variable for declaration in declarations]
    if pattern is None:
        indices = [
            index
            for index, variable in enumerate(variables)
            if _CLOCK_NAME.search(variable.name) and not _CLOCK_CONTROL_NAME.search(variable.name)
        ]
    else:
        indices = list(select_variables(variables, [pattern]))
    candidates: dict[int, Declaration] = {}
    for index in indices:
        if variables[index].width == 1:
            candidates.setdefault(declarations[index].signal, declarations[index])
    if pattern is not None and not candidates:
        raise ValueError(f"`clock` signal {escape_unprintable(pattern)} is not one bit wide")
    return list(candidates.values())


def _find_rising_edges(history: SignalHistory, excluded_times: np.ndarray) -> np.ndarray:
    """Return the times at which a signal changes to 1, or to VHDL's weak H, from another level."""
    is_high = history.values == 1
    if history.values.dtype == object:
        is_high |= history.values == "h"
    was_high = np.append(False, is_high[:-1])
    edges: np.ndarray = history.times[is_high & ~was_high]
    return edges[~np.isin(edges, excluded_times)]


def _count_cycles_between_edges(
    edges: np.ndarray, gap_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cycle count between consecutive ``edges``, and which gaps those counts include.

    The count is 1, except across a ``$dumpoff`` gap. There it is extrapolated if the nearest
    recorded periods before and after the gap agree, and the gap spans a whole number of them.
    """
    durations = np.diff(edges)
    cycle_counts = np.ones(len(durations))
    is_gap_counted = np.zeros(len(gap_starts), bool)
    gap_intervals = edges.searchsorted(gap_starts, "right") - 1
    recorded_intervals = np.flatnonzero(~np.isin(np.arange(len(durations)), gap_intervals))
    for gap_index, interval in enumerate(gap_intervals):
        following = recorded_intervals.searchsorted(interval)
        periods = set(durations[recorded_intervals[max(0, following - 1) : following + 1]])
        if len(periods) != 1 or not 0 <= interval < len(durations):
            continue
        cycle_count, remainder = divmod(durations[interval], periods.pop())
        if remainder == 0:
            cycle_counts[interval], is_gap_counted[gap_index] = cycle_count, True
    return cycle_counts, is_gap_counted


def _describe_gaps(gaps: np.ndarray, timescale: tuple[int, str]) -> str:
    factor, unit = timescale
    start, stop = gaps[0] * factor
    end = "the end" if stop == inf else f"{stop:,.15g} {unit}"
    others = f", and in {format_count(len(gaps) - 1, 'later gap')}" if len(gaps) > 1 else ""
    return f"$dumpoff paused the dump from {start:,.15g} {unit} to {end}{others}."
