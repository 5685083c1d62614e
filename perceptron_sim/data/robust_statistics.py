"""Estimates of a column's centre and spread that are robust to outliers.

The values alone cannot distinguish a second operating mode from a burst of glitches, so the
targets decide which outliers stay in range. docs/tables.md states the rule.
"""

import numpy as np
from numpy.typing import NDArray

from .rank_statistics import compute_explained_variance, compute_significance

type Column = NDArray[np.float64]

_OUTLIER_THRESHOLD = 20  # median absolute deviations, or about 13 standard deviations
_MAX_MAGNITUDE = 1e300  # differences of such values cannot overflow


def compute_robust_statistics(
    values: Column, targets: NDArray[np.uint8]
) -> tuple[float, float, float]:
    """Return the mean, the standard deviation, and the distance from the median to keep in range.

    Outliers among ``values`` are excluded unless they predict ``targets``.
    """
    values = values.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    distinct, counts = np.unique(values, return_counts=True)
    is_not_mode = values != distinct[counts.argmax()]
    # A dominant mode, such as an idle 0, must not turn the other readings into outliers.
    excludes_mode = (
        is_not_mode.mean() < 2 / 3
        and compute_significance(values[is_not_mode], targets[is_not_mode]) > 1
    )
    included = _find_inliers(values, values[is_not_mode] if excludes_mode else values)
    median = _compute_median(values[included])
    half_range = _compute_distance_quantile(values[included], median, 0.9)
    if not included.all() and _are_outliers_informative(values, targets, included):
        outliers = ~included & _find_inliers(values, values[~included])
        included, half_range = (
            included | outliers,
            _compute_distance_quantile(values[outliers], median, 0.9),
        )
    # Normalize, so that the squares neither overflow nor underflow.
    distances = values[included] - median
    max_distance = float(np.abs(distances).max())
    normalized = distances / (max_distance or 1)
    return (
        median + max_distance * float(normalized.mean()),
        max_distance * float(normalized.std()),
        half_range,
    )


def _are_outliers_informative(
    values: Column, targets: NDArray[np.uint8], inliers: NDArray[np.bool_]
) -> bool:
    """Whether the outliers predict the class better than the inliers, or by being outliers."""
    inlier_significance, outlier_significance = (
        compute_significance(values[rows], targets[rows]) for rows in (inliers, ~inliers)
    )
    outliers_form_class = (
        compute_significance(inliers, targets) > 1
        and compute_explained_variance(inliers, targets) > 0.5
    )
    return outlier_significance > max(1, inlier_significance) or (
        outliers_form_class and inlier_significance < 1
    )


def _find_inliers(values: Column, reference: Column) -> NDArray[np.bool_]:
    median = _compute_median(reference)
    return np.asarray(
        np.abs(values - median)
        <= _OUTLIER_THRESHOLD * _compute_distance_quantile(reference, median, 0.5)
    )


def _compute_median(values: Column) -> float:
    return float(np.sort(values)[len(values) // 2])


def _compute_distance_quantile(values: Column, centre: float, quantile: float) -> float:
    """Return a ``quantile`` of the nonzero distances of ``values`` from ``centre``."""
    distances = np.sort(np.abs(values[values != centre] - centre))
    return float(distances[int(quantile * (len(distances) - 1))]) if len(distances) else 0
