"""In-memory recording of a run's value changes, with bounded memory use."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .trace_variables import PERIOD_NS, Variable, find_change_indices
from .waveform import MAX_CHANGES, Axis, Track, Waveform, merge_adjacent_ranges


@dataclass(frozen=True, eq=False)
class _Batch:
    """For each variable, the offsets in ``cycles`` at which it changes, and its new values."""

    cycles: range
    offsets: list[np.ndarray]
    values: list[np.ndarray]

    @cached_property
    def size(self) -> int:
        return 2 * len(self.cycles) + sum(map(len, self.offsets))


class WaveformRecorder:
    """A trace sink that stores up to ``max_changes`` value changes.

    Of a longer run it retains whole batches: the first ones, the last two, and those around the
    cycle passed to ``retain_cycle``.
    """

    def __init__(self, variables: Sequence[Variable], max_changes: int = MAX_CHANGES) -> None:
        self._variables, self._remaining_changes = list(variables), max_changes
        self._retained_batches: list[_Batch] = []
        self._recent_batches: deque[_Batch] = deque(maxlen=2)
        self._retained_cycle = -1

    def retain_cycle(self, cycle: int) -> None:
        """Retain the batches around ``cycle``. Call this before writing the batch that has it."""
        self._retained_cycle = cycle

    def write(self, first_cycle: int, columns: Sequence[np.ndarray]) -> None:
        """Append one value per cycle for each variable, starting at ``first_cycle``."""
        if not (cycles := range(first_cycle, first_cycle + len(columns[0]))):
            return
        offsets = [find_change_indices(column).astype(np.int32) for column in columns]
        values = [column[indices] for column, indices in zip(columns, offsets, strict=True)]
        self._recent_batches.append(_Batch(cycles, offsets, values))
        if self._remaining_changes > 0 or any(
            self._retained_cycle in batch.cycles for batch in self._recent_batches
        ):
            self._retained_batches += self._recent_batches
            self._remaining_changes -= self._recent_batches[-1].size

    def build_waveform(self) -> Waveform:
        """Return the retained changes, with the clock signal that a VCD of the run has."""
        batches = sorted(
            {*self._retained_batches, *self._recent_batches}, key=lambda batch: batch.cycles.start
        )
        intervals = merge_adjacent_ranges([batch.cycles for batch in batches])
        span = range(intervals[0].start, intervals[-1].stop)
        axis = Axis.from_cycles(span)
        half_cycles = np.concatenate(
            [np.arange(2 * interval.start, 2 * interval.stop) for interval in intervals]
        )
        clock = Variable(self._variables[0].scope[:1], "clk", 1)
        tracks = [
            Track(clock, axis, half_cycles * (PERIOD_NS / 2), (~half_cycles & 1).astype(np.uint8))
        ]
        for index, variable in enumerate(self._variables):
            cycles = np.concatenate(
                [batch.offsets[index] + float(batch.cycles.start) for batch in batches]
            )
            values = np.concatenate([batch.values[index] for batch in batches])
            change_indices = find_change_indices(values)
            tracks.append(
                Track(
                    variable,
                    axis,
                    cycles[change_indices] * PERIOD_NS,
                    _to_unsigned(variable, values[change_indices]),
                )
            )
        return Waveform(tuple(tracks), axis, span, intervals)


def _to_unsigned(variable: Variable, values: np.ndarray) -> np.ndarray:
    """Return bit vector ``values`` as unsigned integers. Reals are returned unchanged."""
    if not variable.width:
        return values
    mask = (1 << variable.width) - 1
    masked = values.astype(object if variable.width > 63 else np.int64) & mask
    return np.asarray(masked, np.min_scalar_type(mask))
