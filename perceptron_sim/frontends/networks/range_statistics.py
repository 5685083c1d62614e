"""Estimates the range that each signal will have on new rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...model.code_arrays import Array

_MIN_HEADROOM = 1 / 8


@dataclass(frozen=True, eq=False)
class RangeStatistics:
    """The extremes and the first two moments of each signal, over ``row_count`` rows."""

    row_count: int
    lows: Array
    highs: Array
    means: Array
    variances: Array

    @classmethod
    def from_values(cls, values: Array) -> Self:
        """Measure ``values``, which has a row for each signal and a column for each sample."""
        with np.errstate(all="ignore"):
            return cls(values.shape[1], values.min(1), values.max(1), values.mean(1), values.var(1))

    def merge(self, other: Self) -> Self:
        """Return the statistics of the rows of both."""
        row_count = self.row_count + other.row_count
        fraction, shifts = other.row_count / row_count, other.means - self.means
        variances = (self.variances + fraction * shifts**2) * (1 - fraction)
        return type(self)(
            row_count,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.means + fraction * shifts,
            variances + fraction * other.variances,
        )

    def estimate_limits(self) -> Array:
        """Return a row of lower limits and a row of upper limits that new rows rarely exceed.

        Each extreme moves away from the mean: further if there are few rows, and further if it is
        many standard deviations out, which indicates a heavy tail.
        """
        extremes = np.array([self.lows, self.highs])
        extents = np.where(self.lows < self.highs, extremes - self.means, 0)
        deviations = np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        headroom = 2 * np.abs(extents) / deviations / np.sqrt(self.row_count)
        return np.asarray(extremes + extents * headroom.clip(_MIN_HEADROOM))
