"""Linear separability of truth tables with don't-cares.

The inputs of such a table cannot be ranked, so the rows are the constraints of a linear program. It
starts with a subset of the rows, and misclassified rows are added iteratively.
"""

from collections import Counter

import numpy as np

from ..model.input_vectors import enumerate_rows
from ..support.errors import CheckFailed
from .input_ranking import Conflict
from .linear_programs import FloatArray, LinearProgram
from .minimal_weights import Coefficients, find_minimal_neuron
from .ranked_conflicts import find_conflict_in_rows
from .truth_tables import BoolArray, IntArray, count_inputs, negate_false_rows

_MIN_MARGIN = 2e-7  # just above the solver's own tolerance
_MAX_PAIRED_ROWS = 2048  # limit for the exhaustive comparison of row pairs


def find_single_neuron(values: BoolArray, care: BoolArray) -> Coefficients | None:
    """Return the minimal neuron that outputs ``values`` on the ``care`` rows, or None."""
    input_count = count_inputs(values)
    if care.all():
        return find_minimal_neuron(values)
    rows, targets = enumerate_rows(input_count)[care], values[care]
    if targets.all() or not targets.any():
        return (0,) * input_count + (int(targets.any()),)
    if find_inseparable_rows(build_feature_rows(values, pairs=False)[care]) is not None:
        return None
    return fit_minimal_neuron(rows, targets)


def fit_minimal_neuron(rows: IntArray, targets: BoolArray) -> Coefficients:
    """Return the minimal neuron that outputs ``targets`` on ``rows``, which must be separable."""
    matrix = negate_false_rows(np.c_[rows, np.ones(len(rows), np.int64)], targets)
    cost = ([1] * rows.shape[1] + [0]) * 2  # each weight is a difference of two variables
    active_rows = np.arange(min(len(rows), _MAX_PAIRED_ROWS // 2))
    for integer in False, True:
        while True:
            program = LinearProgram(cost)
            program.add_constraints(
                np.c_[matrix[active_rows], -matrix[active_rows]], targets[active_rows]
            )
            parts = program.solve_integer() if integer else program.solve()
            if parts is None:
                raise CheckFailed("the solver found no weights for linearly separable rows")
            weights = np.subtract(*np.reshape(parts, (2, -1)))
            violations = targets - matrix @ weights
            if violations.max() < 1e-4:
                break
            active_rows = np.union1d(active_rows, np.argsort(-violations, kind="stable")[:64])
    return tuple(weights.tolist())


def find_partial_conflict(values: BoolArray, care: BoolArray, *, pairs: bool) -> Conflict | None:
    """Return a conflict among the ``care`` rows of ``values``, or None if they are separable.

    If ``pairs`` is true, the features include the products of input pairs.
    """
    row_indices = np.flatnonzero(care)
    matrix = build_feature_rows(values, pairs=pairs)[care]
    if not len(row_indices) or (inseparable := find_inseparable_rows(matrix)) is None:
        return None
    candidate_rows = (
        row_indices if len(row_indices) <= _MAX_PAIRED_ROWS else row_indices[inseparable]
    )
    if not pairs and (conflict := _find_equal_pair_sums(values, candidate_rows)):
        return conflict
    return find_conflict_in_rows(row_indices[inseparable], matrix[inseparable])


def _find_equal_pair_sums(values: BoolArray, rows: IntArray) -> Conflict | None:
    """Find two true and two false ``rows`` with equal sums. In base 3, rows add without carries."""
    input_count = count_inputs(values)
    ternary = enumerate_rows(input_count) @ 3 ** np.arange(input_count)
    sides = rows[values[rows]], rows[~values[rows]]
    true_sums, false_sums = (np.add.outer(ternary[side], ternary[side]) for side in sides)
    if not len(shared := np.intersect1d(true_sums, false_sums)):
        return None
    pair_indices = (np.argwhere(sums == shared[0])[0] for sums in (true_sums, false_sums))
    return Counter(
        row for side, pair in zip(sides, pair_indices, strict=True) for row in side[pair].tolist()
    )


def find_inseparable_rows(matrix: FloatArray) -> IntArray | None:
    """Return the indices of an inseparable subset of the rows of ``matrix``, or None.

    Each iteration adds the rows with the most negative margins and solves again.
    """
    feature_count = matrix.shape[1]
    # Maximising the margin under bounded weights is always feasible. Requiring a margin of 1 is
    # not, and the solver often fails to detect the infeasibility.
    program = LinearProgram([0] * feature_count + [-1], -1, 1)
    active_rows: list[int] = []
    weights, margin = matrix.mean(axis=0), 1.0
    while margin > _MIN_MARGIN:
        margins = matrix @ np.rint(weights * 2**40)  # integers below 2**53, so exact
        misclassified = np.flatnonzero(margins <= 0)
        if not len(misclassified):
            return None
        worst = misclassified[np.argsort(margins[misclassified], kind="stable")[:feature_count]]
        program.add_constraints(np.c_[matrix[worst], np.full(len(worst), -1)], 0)
        active_rows += worst.tolist()
        if (solution := program.solve()) is None:
            raise CheckFailed(
                "the solver could not determine whether the rows are linearly separable"
            )
        weights, margin = solution[:-1], solution[-1]
    return np.array(active_rows)


def build_feature_rows(values: BoolArray, *, pairs: bool) -> FloatArray:
    """Return the features of each row of ``values``, negated for false rows.

    Inputs are encoded as ±1, which does not affect separability. ``pairs`` adds their products.
    """
    levels = np.c_[np.ones(len(values)), 2 * enumerate_rows(count_inputs(values)) - 1].astype(
        np.int8
    )
    first, second = np.triu_indices(levels.shape[1], 1)
    features = np.c_[levels[:, 0], levels[:, first] * levels[:, second]] if pairs else levels
    return negate_false_rows(features, values).astype(float)
