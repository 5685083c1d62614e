"""Rank statistics that measure the association between a column's values and the class."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def compute_explained_variance(values: NDArray[Any], groups: NDArray[np.integer]) -> float:
    """Return the fraction of the variance of the ranks of ``values`` that ``groups`` explains."""
    if not len(values):
        return 0
    ranks = np.searchsorted(np.sort(values), values).astype(float)
    ranks -= ranks.mean()
    between_groups = np.bincount(groups, ranks) ** 2 / np.bincount(groups).clip(1)
    return float(between_groups.sum() / (ranks @ ranks or 1))


def compute_significance(values: NDArray[Any], groups: NDArray[np.integer]) -> float:
    """Return the Kruskal–Wallis statistic, divided by its approximate critical value at 1%."""
    degrees_of_freedom = max(1, int(np.count_nonzero(np.bincount(groups))) - 1)
    critical_value = degrees_of_freedom + 4 * math.sqrt(2 * degrees_of_freedom)
    return len(values) * compute_explained_variance(values, groups) / critical_value
