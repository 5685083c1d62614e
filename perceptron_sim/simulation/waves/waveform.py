"""The waveform data model, which the VCD reader and the recorder both produce."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from math import isnan
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...support.result_repr import EXCLUDE_FROM_JSON, add_repr_methods
from ...support.text_formatting import escape_unprintable
from .trace_variables import PERIOD_NS, Variable

MAX_CHANGES = 60_000_000  # per waveform; up to about 1 GB of memory
SIGN_SUFFIXES = {":s": True, ":u": False}

type Value = int | float | str | None
"""A bit vector as an integer, a real, a string (text, or bits with X or Z), or None if missing."""


@dataclass(frozen=True, eq=False)
class Axis:
    """A piecewise-linear map between simulation times and positions.

    Positions count ``unit``, which is cycles or, without a clock, a unit of time. ``times`` and
    ``positions`` are the breakpoints. ``timescale`` is the unit of ``times``, such as ``(10,
    "ps")``. ``clock`` is the path of the signal whose edges were counted, if any.
    """

    times: np.ndarray
    positions: np.ndarray
    unit: str = "cycle"
    timescale: tuple[int, str] = (1, "ns")
    clock: str = ""

    @classmethod
    def from_cycles(cls, cycles: range) -> Self:
        """Return the axis of a trace with a fixed clock period of ``PERIOD_NS``."""
        positions = np.array([cycles.start, cycles.stop], float)
        return cls(positions * PERIOD_NS, positions)

    def to_positions(self, times: ArrayLike) -> np.ndarray:
        """Convert ``times`` to positions. The start of a cycle gives exactly its number."""
        positions = np.interp(np.asarray(times), self.times, self.positions)
        nearest = np.rint(positions)
        return np.where(self.to_times(nearest) == times, nearest, _round_fraction(positions, 9))

    def to_times(self, positions: ArrayLike) -> np.ndarray:
        return _round_fraction(np.interp(np.asarray(positions), self.positions, self.times), 3)


def _round_fraction(values: np.ndarray, digits: int) -> np.ndarray:
    """Round to ``digits`` decimals, so that interpolation error moves no change off its edge."""
    integer_parts = np.floor(values)
    return np.asarray(integer_parts + (values - integer_parts).round(digits))


@dataclass(frozen=True, eq=False)
class Track:
    """A signal that takes ``values[i]`` at ``times[i]`` and holds it until the next entry.

    NaN marks a missing real. Bit vectors are unsigned integers, or strings if they contain X or Z.
    """

    variable: Variable
    axis: Axis
    times: np.ndarray
    values: np.ndarray

    @cached_property
    def at(self) -> np.ndarray:
        """The axis position of each entry."""
        return self.axis.to_positions(self.times)

    def get_value(self, index: int) -> Value:
        """Return the value of entry ``index``, with its sign applied."""
        value: Value = self.values.item(index)
        if isinstance(value, int) and self.variable.signed and value >> (self.variable.width - 1):
            return value - (1 << self.variable.width)
        return None if isinstance(value, float) and isnan(value) else value

    def to_floats(self) -> np.ndarray:
        """Return all values as floats, with signs applied. ``values`` must have a numeric dtype."""
        if self.variable.signed and 0 < self.variable.width <= 64:
            unused_bits = 64 - self.variable.width
            return ((self.values.astype(np.int64) << unused_bits) >> unused_bits).astype(float)
        return self.values.astype(float, copy=False)

    def slice_time(self, start: float, stop: float) -> Track:
        """Return the track restricted to the times in [``start``, ``stop``)."""
        window = find_entry_slice(self.times, start, stop, is_event=self.variable.is_event)
        times = np.maximum(self.times[window], start)
        return replace(self, times=times, values=self.values[window])


@dataclass(frozen=True, eq=False)
class Waveform:
    """Tracks over a ``span`` of one axis. Their values are defined only within ``intervals``."""

    tracks: tuple[Track, ...]
    axis: Axis
    span: range
    intervals: tuple[range, ...]
    notes: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return self.axis.unit


@add_repr_methods("file", "start", "stop", "unit")
@dataclass(frozen=True)
class ViewResult:
    """The result of ``view``: ``signals`` over the range [``start``, ``stop``), in ``unit``."""

    file: str
    signals: tuple[str, ...]
    start: int
    stop: int
    unit: str
    truncated: bool
    page: str | None
    waveform: Waveform = field(metadata=EXCLUDE_FROM_JSON)


def select_variables(variables: Sequence[Variable], patterns: Sequence[str]) -> dict[int, Variable]:
    """Return the ``variables`` that match ``patterns``, keyed by index, in pattern order.

    A pattern matches consecutive components of a dotted path, and may contain ``*`` and ``?``. The
    suffix ``:s`` or ``:u`` makes the matching buses signed or unsigned. One string may hold several
    comma-separated patterns. Empty ``patterns`` select all variables.
    """
    selected: dict[int, Variable] = {} if patterns else dict(enumerate(variables))
    for pattern in (part.strip() for text in patterns for part in text.split(",")):
        signed = SIGN_SUFFIXES.get(pattern[-2:])
        name = pattern if signed is None else pattern[:-2]
        glob = f"*.{name.replace('[', '[[]')}.*"
        matches = {
            index: variable
            for index, variable in enumerate(variables)
            if fnmatchcase(f".{variable.path}.", glob)
        }
        if not matches:
            names = list(dict.fromkeys(variable.name for variable in variables))
            suggestions = ", ".join(get_close_matches(name, names) or names[:5])
            raise ValueError(escape_unprintable(f"no signal is named '{name}'; try {suggestions}"))
        for index, variable in matches.items():
            overrides_sign = signed is not None and variable.width > 1
            selected[index] = replace(variable, signed=bool(signed)) if overrides_sign else variable
    return selected


def find_entry_slice(
    times: np.ndarray, start: float, stop: float, *, is_event: bool = False
) -> slice:
    """Return the slice from the entry that holds at ``start`` to the last one before ``stop``.

    An event holds no value, so with ``is_event`` an entry before ``start`` is excluded.
    """
    if is_event:
        return slice(times.searchsorted(start), times.searchsorted(stop))
    return slice(max(0, int(times.searchsorted(start, "right")) - 1), times.searchsorted(stop))


def merge_adjacent_ranges(ranges: Sequence[range]) -> tuple[range, ...]:
    """Merge each of the sorted ``ranges`` with its predecessor if they are adjacent."""
    merged: list[range] = []
    for interval in ranges:
        if merged and merged[-1].stop == interval.start:
            merged[-1] = range(merged[-1].start, interval.stop)
        else:
            merged.append(interval)
    return tuple(merged)


def pluralize_unit(unit: str) -> str:
    return f"{unit}s" if unit in ("cycle", "epoch") else unit
