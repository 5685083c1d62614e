"""Finds narrow widths for a graph's tensors that keep its class on new rows."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from ...data.cell_parsing import quote_text
from ...model.code_arrays import Array
from .float_graph import FloatGraph, expand_binary_scores
from .graph_quantization import (
    MAX_BITS,
    MIN_BITS,
    GraphQuantizer,
    QuantizedGraph,
    TensorKey,
    Widths,
)

_MAX_SEARCH_ROWS, _MAX_SEARCH_CELLS, _MIN_SEARCH_ROWS = 2048, 1 << 21, 256
_MIN_DENSITY_ROWS = 8
_MIN_RELATIVE_DENSITY = 0.75  # in leads per row and per median lead
_TIE_TOLERANCE = 1e-9  # relative to the largest score
_START_EXTRA_BITS = 2
_VALIDATION_RISK = 0.05
_BUDGET_FRACTIONS = 0.4, 0.8  # the least and the most of the permitted disagreement to use


def compute_disagreement_budget(min_agreement: float, validation_count: int) -> float:
    """Return the expected disagreement to aim for, which leaves a safety margin.

    It is the rate at which 19 of 20 validation sets of ``validation_count`` rows would meet
    ``min_agreement``, limited to between 40% and 80% of the permitted rate.

    """
    permitted_rate = 1 - min_agreement
    permitted_count = math.floor(permitted_rate * validation_count + 1e-9)
    rate = betaincinv(permitted_count + 1, validation_count - permitted_count, _VALIDATION_RISK)
    return float(np.clip(rate, *np.multiply(_BUDGET_FRACTIONS, permitted_rate)))


class DisagreementEstimator:
    """Estimates the fraction of new rows on which a quantized graph changes the class.

    A count of changed rows is too noisy to optimize: with 1,000 rows it is below 10. A row changes
    class if the error of its lead over a rival class exceeds that lead. So the expected fraction
    is the density of leads near zero times half the mean absolute error, which every row informs.

    Parameters
    ----------
    graph, rows
        The float graph, and rows of raw values.
    budget
        The disagreement of interest. It selects the leads that the density is measured on.
    """

    def __init__(self, graph: FloatGraph, rows: Array, budget: float) -> None:
        scores = expand_binary_scores(graph.compute_scores(rows))
        ranking = np.argsort(-scores, axis=1, kind="stable")
        ranked = np.take_along_axis(scores, ranking, axis=1)
        leads = ranked[:, :1] - ranked[:, 1:]
        untied_leads = np.where(leads > _TIE_TOLERANCE * np.abs(scores).max(), leads, np.inf)
        self._density = _estimate_lead_density(untied_leads, budget)

        # Only rows with a small lead can change class, so the others are not evaluated.
        limit = min(len(rows) // 2, _MAX_SEARCH_ROWS, _MAX_SEARCH_CELLS // graph.signal_count)
        closest = np.argsort(leads[:, 0], kind="stable")[: max(limit, _MIN_SEARCH_ROWS)]
        self._rows, self._row_count = rows[closest], len(rows)
        self._top_classes, self._leads = ranking[closest, :2], leads[closest, 0]

    def estimate_disagreement(self, quantized: QuantizedGraph) -> tuple[float, float]:
        """Return the expected fraction of changed rows, and the fraction observed on ``rows``."""
        scores = expand_binary_scores(quantized.compute_scores(self._rows))
        winners, rivals = np.take_along_axis(scores, self._top_classes, axis=1).T
        expected = self._density * np.abs(winners - rivals - self._leads).mean() / 2
        changed_count = np.count_nonzero(scores.argmax(axis=1) != self._top_classes[:, 0])
        return float(expected), float(changed_count / self._row_count)


def _estimate_lead_density(leads: Array, budget: float) -> float:
    """Return an upper estimate of the number of leads per new row and unit of score, near zero.

    ``leads`` has a row for each sample, with its lead over each rival in ascending order.
    """
    sorted_leads = np.sort(leads, axis=None)
    counts = max(_MIN_DENSITY_ROWS, round(2 * budget * len(leads))) * np.array([1, 2, 4])
    counts = counts.clip(max=len(sorted_leads))
    observed = (counts / sorted_leads[counts - 1]).max() / len(leads)
    # The rows may be the source's training set, on which it has learned to avoid small leads. New
    # rows can have 25 times as many. The median lead is less affected, and gives a lower limit.
    return float(max(observed, _MIN_RELATIVE_DENSITY / np.median(leads[:, 0])))


class _Candidate(NamedTuple):
    quantized: QuantizedGraph
    expected_disagreement: float
    is_feasible: bool


class WidthSearch:
    """A greedy search for the least area whose disagreement on ``rows`` is within ``budget``."""

    def __init__(self, quantizer: GraphQuantizer, rows: Array, budget: float) -> None:
        self._quantizer, self._budget = quantizer, budget
        self._estimator = DisagreementEstimator(quantizer.graph, rows, budget)

    def find_narrowest(self, progress: Callable[[int, int], None] | None = None) -> QuantizedGraph:
        """Return the smallest graph found. Raises ``ValueError`` if the widest exceeds the budget.

        From the narrowest sufficient uniform width, it repeatedly removes the bit that adds the
        least error variance for the area that it saves. ``progress`` gets the number of tensors
        whose width is final, and the number of all.
        """
        uniform = [self._quantizer.limit_widths(bits) for bits in range(MIN_BITS, MAX_BITS + 1)]
        first = bisect_left(uniform, True, key=lambda item: self._evaluate_widths(item).is_feasible)
        starts = map(
            self._evaluate_widths, reversed(uniform[first : first + _START_EXTRA_BITS + 1])
        )
        best = next((start for start in starts if start.is_feasible), None)
        if best is None:
            raise ValueError(
                f"`min_agreement` cannot be reached with the widest formats: "
                f"{self.describe_worst_tensor(uniform[-1])}; remove any outliers from the data, "
                "as they set the ranges, or lower `min_agreement`"
            )
        # A priority may be out of date, so it is recomputed before its step is taken.
        queue = [(-math.inf, key) for key in sorted(best.quantized.widths)]
        while queue:
            widths = best.quantized.widths
            if progress:
                progress(len(widths) - len(queue), len(widths))
            _, key = heapq.heappop(queue)
            if widths[key] <= MIN_BITS:
                continue
            narrower = self._evaluate_widths({**widths, key: widths[key] - 1})
            saved_area = best.quantized.area - narrower.quantized.area
            if not narrower.is_feasible or saved_area < 0:
                continue
            added_variance = narrower.expected_disagreement**2 - best.expected_disagreement**2
            priority = max(added_variance, 0) / (saved_area or 1)
            if not queue or priority <= queue[0][0]:
                best, priority = narrower, 4 * priority  # the next bit has four times the variance
            heapq.heappush(queue, (priority, key))
        return best.quantized

    def describe_worst_tensor(self, widths: Widths) -> str:
        """Name the tensor for which two bits fewer than ``widths`` add the most disagreement."""

        def estimate_loss(key: TensorKey) -> float:
            narrower = {**widths, key: max(widths[key] - 2, MIN_BITS)}
            return self._evaluate_widths(narrower).expected_disagreement

        stage_index, kind = max(widths, key=estimate_loss)
        stage = self._quantizer.graph.stages[max(stage_index, 0)]
        return f"layer {quote_text(stage.name)} loses most, in its {kind}"

    def _evaluate_widths(self, widths: Widths) -> _Candidate:
        quantized = self._quantizer.quantize_graph(widths)
        expected, observed = self._estimator.estimate_disagreement(quantized)
        return _Candidate(quantized, expected, max(expected, observed) <= self._budget)
