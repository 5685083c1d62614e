"""Heuristic fitting of a sparse neuron to an on-set and an off-set.

The mapper calls this thousands of times, so it rounds the solution of a linear program and may miss
a neuron. ``linear_separation`` is exact but much slower.
"""

from typing import NamedTuple

import numpy as np

from ..bit_columns import build_input_columns, unpack_columns
from ..linear_programs import LinearProgram
from ..minimal_weights import Coefficients

_ROWS_PER_ITERATION = 24
_MAX_WEIGHT_SUM = 10_000  # also bounds the float32 rounding error
_MAX_GROUPS = 8  # above this many row groups, the solver is faster than the filter
_SCALES = (1, 2, 3, 4, 6, 12, 64)
# The cost model of the solver, in the units of `Resubstitution.effort`.
_SETUP_EFFORT, _CELLS_PER_EFFORT, _NONZEROS_PER_EFFORT = 4, 40_000, 100


class Fit(NamedTuple):
    """A neuron, or None if none was found, and the effort that the search used."""

    coefficients: Coefficients | None
    effort: int


def fit_sparse_neuron(
    leaf_count: int, on_set: int, off_set: int, signals: tuple[int, ...], costs: tuple[int, ...]
) -> Fit:
    """Return integer weights on ``signals`` with a small ``Σ costs[i]·|weight[i]|``.

    ``on_set``, ``off_set`` and ``signals`` are columns over ``leaf_count`` variables. The neuron
    outputs 1 on ``on_set`` and 0 on ``off_set``.

    Solves for a subset of the rows, adds misclassified rows, and repeats.
    """
    if not on_set or not off_set:
        return Fit((0,) * len(signals) + (int(on_set > 0),), 0)
    if _has_binate_transition(leaf_count, on_set, off_set, signals):
        return Fit(None, 0)
    table = unpack_columns([*signals, on_set | off_set], leaf_count)  # the bias input is last
    on_rows, off_rows = unpack_columns([on_set, off_set], leaf_count)
    rows = table * (on_rows.astype(np.float32) - off_rows)
    # Each weight is the difference of two variables.
    program = LinearProgram([*costs, 0] * 2, presolve="off")
    effort, constraint_count = _SETUP_EFFORT + rows.size // _CELLS_PER_EFFORT, 0
    misclassified = np.flatnonzero(table[-1])
    while row_count := len(misclassified):
        indices = np.linspace(0, row_count - 1, min(row_count, _ROWS_PER_ITERATION), dtype=int)
        added = misclassified[indices]
        program.add_constraints(np.r_[rows[:, added], -rows[:, added]].T, on_rows[added])
        constraint_count += len(added)
        effort += _SETUP_EFFORT + constraint_count * len(signals) // _NONZEROS_PER_EFFORT
        if (parts := program.solve()) is None:
            return Fit(None, effort)
        weights = np.subtract(*parts.reshape(2, -1))
        if abs(weights).sum() > _MAX_WEIGHT_SUM:
            return Fit(None, effort)
        misclassified = np.flatnonzero(weights.astype(np.float32) @ rows < on_rows - 0.02)
    for scale in _SCALES:
        rounded = np.rint(weights[:-1] * scale).astype(np.float32)
        sums = rounded @ table[:-1]
        if sums[on_rows].min() > (threshold := sums[off_rows].max()):
            return Fit((*map(int, rounded), -int(threshold)), effort)
    return Fit(None, effort)


def _has_binate_transition(
    leaf_count: int, on_set: int, off_set: int, signals: tuple[int, ...]
) -> bool:
    """Return whether one transition of ``signals`` both raises and lowers the output.

    That rules out a neuron. Only transitions caused by one or two leaves are tested.
    """
    inputs, ones = build_input_columns(leaf_count)
    # A transition changes one or two leaves. It is represented by the column of its start rows
    # and the index offset of its end row.
    steps = [(high ^ ones, 1 << leaf_count - 1 - i) for i, high in enumerate(inputs)]
    transitions = list(steps)
    for i, (low, distance) in enumerate(steps):
        for other_low, other in steps[i + 1 :]:
            transitions += [
                (low & other_low, distance + other),
                (low & ~other_low, distance - other),
            ]
    for start, distance in transitions:
        rises = start & off_set & on_set >> distance
        falls = rises and start & on_set & off_set >> distance
        if not falls:
            continue
        # Group those rows by how each signal changes, while a group has both a rise and a fall.
        groups = [rises | falls]
        for signal in signals:
            after = signal >> distance
            if changed := (signal ^ after) & start:
                parts = (changed ^ start, changed & after, changed & signal)
                split = (group & part for group in groups for part in parts)
                groups = [group for group in split if group & rises and group & falls]
                if not 0 < len(groups) <= _MAX_GROUPS:
                    break
        else:
            return True
    return False
