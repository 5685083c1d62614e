"""Certificates for functions whose inputs can be ranked but which are not linearly separable."""

from collections import Counter
from functools import cache
from math import gcd

import numpy as np

from ..model.input_vectors import enumerate_rows
from ..support.errors import CheckFailed
from .input_ranking import Conflict, compute_step_gains, find_boundary_rows
from .linear_programs import FloatArray, LinearProgram
from .minimal_weights import build_constraint_matrix
from .truth_tables import BoolArray, IntArray, count_inputs

_MAX_SEARCH_NODES = 200  # a node count, not a timeout, so results are deterministic
_MAX_SEARCH_COLUMNS = 40  # above this, the integer search is slow and ineffective


def find_ranked_conflict(values: BoolArray) -> Conflict:
    """Return a conflict of the ranked, inseparable truth table ``values``."""
    return _find_two_row_conflict(values) or _find_multirow_conflict(values)


def _find_two_row_conflict(values: BoolArray) -> Conflict | None:
    """Compare every sum of two true rows with every sum of two false rows.

    In base 3, rows add without carries. A set of sums is represented as a bitset.
    """

    @cache  # a ranked function has few distinct cofactors
    def compute_pair_sums(left: bytes, right: bytes) -> int:
        if 1 not in left or 1 not in right:
            return 0
        if len(left) == 1:
            return 1
        half = len(left) // 2
        digit: int = 3 ** (half.bit_length() - 1)
        a, b, c, d = left[:half], left[half:], right[:half], right[half:]
        return (
            compute_pair_sums(a, c)
            | (compute_pair_sums(a, d) | compute_pair_sums(b, c)) << digit
            | compute_pair_sums(b, d) << 2 * digit
        )

    true, false = values.tobytes(), (~values).tobytes()
    shared = compute_pair_sums(true, true) & compute_pair_sums(false, false)
    compute_pair_sums.cache_clear()
    if not shared:
        return None
    input_count = count_inputs(values)
    ternary = enumerate_rows(input_count) @ 3 ** np.arange(input_count)[::-1]
    conflict: Conflict = Counter()
    for side in np.flatnonzero(values), np.flatnonzero(~values):
        halves = side[np.isin(shared.bit_length() - 1 - ternary[side], ternary[side])]
        conflict.update(halves[[0, -1]].tolist())  # the minimum pairs with the maximum
    return conflict


def _find_multirow_conflict(values: BoolArray) -> Conflict:
    """Find true rows whose sum is dominated by a sum of false rows, then equalize the sums."""
    input_count = count_inputs(values)
    rows = find_boundary_rows(values)
    steps = np.c_[compute_step_gains(input_count), np.zeros(input_count, np.int64)]
    repeats = _find_cancelling_counts(build_constraint_matrix(values, rows), steps)
    conflict = +Counter(dict(zip(rows.tolist(), repeats[: len(rows)], strict=True)))
    gaps = repeats[len(rows) :]

    # Increasing a true row or decreasing a false row preserves its output and reduces a gap by 1.
    while any(gaps):
        for rank, row in ((rank, row) for rank in range(input_count) for row in conflict):
            strong = 1 << input_count - 1 - rank
            moved = strong | strong >> 1
            if gaps[rank] and row & moved == (strong >> 1 if values[row] else strong):
                repeat_count = min(gaps[rank], conflict[row])
                conflict += Counter({row: -repeat_count, row ^ moved: repeat_count})
                gaps[rank] -= repeat_count
                break
        else:
            raise CheckFailed("the solver's proof could not be completed in exact integers")
    return conflict


def find_conflict_in_rows(row_indices: IntArray, features: FloatArray) -> Conflict:
    """Return a conflict among the inseparable rows ``row_indices``.

    ``features`` has one row per index, negated for false rows.
    """
    rows = features.astype(np.int64)
    return +Counter(
        dict(zip(row_indices.tolist(), _find_cancelling_counts(rows, rows[:0]), strict=True))
    )


def _find_cancelling_counts(rows: IntArray, free: IntArray) -> list[int]:
    """Return multiplicities of ``rows`` and ``free`` that sum to 0, minimal on ``rows``."""
    vectors = np.r_[rows, free]
    cost = np.repeat([1, 0], [len(rows), len(free)])
    program = LinearProgram(cost, mip_max_nodes=_MAX_SEARCH_NODES)
    program.add_constraints(vectors.T, 0, 0)
    program.add_constraints(cost[None], 6)  # two rows per side are already excluded
    vertex = program.solve()
    if vertex is None:
        raise CheckFailed("the solver found neither weights nor a proof that there are none")
    # The vertex always yields a certificate, but not necessarily a short one.
    support = np.argsort(vertex, kind="stable")[-np.count_nonzero(vertex > 1e-9) :]
    repeats = np.zeros(len(vectors), object)
    repeats[support] = _compute_null_vector(vectors[support].T)
    solution = program.solve_integer() if vectors.shape[1] <= _MAX_SEARCH_COLUMNS else None
    if solution and not (solution @ vectors).any() and solution @ cost <= repeats @ cost:
        return solution
    return list(repeats)


def _compute_null_vector(matrix: IntArray) -> list[int]:
    """Return the minimal positive ``x`` with ``matrix @ x = 0``, by fraction-free elimination.

    Such an ``x`` must exist, and all columns except the last must be linearly independent.
    """
    reduced, previous = matrix.astype(object), 1
    free = matrix.shape[1] - 1
    for column in range(free):
        swap = column + int(np.argmax(reduced[column:, column] != 0))
        reduced[[column, swap]] = reduced[[swap, column]]
        pivot = reduced[column].copy()
        reduced = (reduced * pivot[column] - np.outer(reduced[:, column], pivot)) // previous
        reduced[column], previous = pivot, pivot[column]
    solution = [*reduced[:free, free], previous]
    divisor = gcd(*solution)
    return [abs(x) // divisor for x in solution]
