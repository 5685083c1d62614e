"""Sentinel values: numbers such as −9999 that data loggers write in place of a missing reading."""

import logging
import math
import re

import numpy as np
from numpy.typing import NDArray

from ..support.text_formatting import format_count, format_option_value
from .cell_parsing import format_number, quote_text
from .labels import NO_LABEL
from .row_blocks import compute_column_ranges

log = logging.getLogger(__name__)

_ALL_NINES = re.compile(r"-?99+(\.9+)?")
_MIN_DISTANCE = 5  # from the other values, in multiples of their range
_SIGNIFICANCE_LEVEL = 0.01


def find_sentinels(
    column_names: tuple[str, ...], cells: NDArray[np.float64], targets: NDArray[np.uint8]
) -> dict[int, tuple[float, ...]]:
    """Detect the sentinel values in ``cells``, and return them by column index.

    A candidate is written only with nines and lies far outside the column's other values. It is a
    sentinel unless the class depends on it, as on the full-scale reading of a saturated sensor.
    """
    labelled = targets != NO_LABEL
    sentinels: dict[int, tuple[float, ...]] = {}
    for column_index, extremes in enumerate(compute_column_ranges(cells)):
        if not any(map(is_all_nines, extremes)):
            continue
        column = cells[:, column_index]
        for value in _find_candidates(column):
            has_value = column[labelled] == value
            if _is_class_dependent(value, has_value, targets[labelled]):
                log.info(
                    f"Column {quote_text(column_names[column_index])} holds {format_number(value)} "
                    f"in {format_count(int(has_value.sum()), 'row')}. The class depends on it, so "
                    "it counts as a reading; to skip those rows, add "
                    f"{format_option_value('missing', format_number(value))}."
                )
            else:
                sentinels[column_index] = (*sentinels.get(column_index, ()), value)
    return sentinels


def is_all_nines(value: float) -> bool:
    """Whether ``value`` is written only with nines, from ±99 up."""
    return bool(_ALL_NINES.fullmatch(format_number(value)))


def _find_candidates(column: NDArray[np.float64]) -> list[float]:
    """Return the all-nines values that are far from the others, or the only negative ones."""
    distinct = np.unique(column[np.isfinite(column)])
    nines = sorted(filter(is_all_nines, {*distinct[:2].tolist(), *distinct[-2:].tolist()}))
    readings = np.setdiff1d(distinct, nines)
    if len(readings) < 2:
        return []
    low, high = float(readings[0]), float(readings[-1])
    return [
        value
        for value in nines
        if max(low - value, value - high) > _MIN_DISTANCE * (high - low) or value < 0 <= low
    ]


def _is_class_dependent(
    value: float, has_value: NDArray[np.bool_], targets: NDArray[np.uint8]
) -> bool:
    """Whether the rows in the mask ``has_value`` dominate a class or are concentrated in one."""
    class_sizes = np.bincount(targets)
    match_counts = np.bincount(targets[has_value], minlength=len(class_sizes))
    # These two rules cover tables that are too small for the significance test.
    largest_share = (match_counts / class_sizes.clip(1)).max()
    if largest_share == 1 or (largest_share > 0.5 and value > 0):
        return True
    # One-sided Fisher exact test for each class, with the Bonferroni correction.
    total_matches = int(match_counts.sum())
    p_value = min(
        _compute_hypergeometric_tail(len(targets), class_size, total_matches, match_count)
        for class_size, match_count in zip(class_sizes.tolist(), match_counts.tolist(), strict=True)
    )
    return p_value * len(class_sizes) < _SIGNIFICANCE_LEVEL


def _compute_hypergeometric_tail(
    row_count: int, class_size: int, draw_count: int, hit_count: int
) -> float:
    """Return the probability that ``draw_count`` random rows hold ``hit_count`` of a class or more.

    The result is 1 if ``hit_count`` does not exceed its expected value.
    """
    if hit_count * row_count <= class_size * draw_count:
        return 1.0
    other_count = row_count - class_size
    first_term = math.exp(
        _compute_log_binomial(class_size, hit_count)
        + _compute_log_binomial(other_count, draw_count - hit_count)
        - _compute_log_binomial(row_count, draw_count)
    )
    k = np.arange(hit_count, min(class_size, draw_count), dtype=np.float64)
    ratios = (class_size - k) * (draw_count - k) / ((k + 1) * (other_count - draw_count + k + 1))
    return first_term * (1 + float(np.cumprod(ratios).sum()))


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
