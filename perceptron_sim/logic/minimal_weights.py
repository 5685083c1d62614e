"""Minimal integer weights of threshold functions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .input_ranking import RankedFunction, compute_step_gains, find_boundary_rows, rank_inputs
from .linear_programs import LinearProgram
from .truth_tables import BoolArray, IntArray, count_inputs, negate_false_rows

type Coefficients = tuple[int, ...]  # a neuron's weights, followed by its bias


def find_minimal_neuron(values: BoolArray) -> Coefficients | None:
    """Return the neuron for the truth table ``values`` with minimal ``Σ|weight|``, or None."""
    ranked, input_count = rank_inputs(values), count_inputs(values)
    if not isinstance(ranked, RankedFunction):
        return None
    if not ranked.inputs:
        return (0,) * input_count + (int(ranked.values[0]),)
    if (solution := _minimize_ranked_weights(ranked.values.tobytes())) is None:
        return None
    weights = [sign * w for sign, w in zip(ranked.signs, solution[:-1], strict=True)]
    # Undoing an inversion turns w·(1 − x) into w − w·x.
    bias = solution[-1] - sum(w for w in weights if w < 0)
    return expand_inputs((*weights, bias), ranked.inputs, input_count)


def expand_inputs(neuron: Coefficients, inputs: Sequence[int], input_count: int) -> Coefficients:
    """Extend ``neuron`` from the indices ``inputs`` to ``input_count`` inputs with zero weights."""
    weights = dict(zip(inputs, neuron[:-1], strict=True))
    return (*(weights.get(index, 0) for index in range(input_count)), neuron[-1])


def evaluate_neuron(neuron: Coefficients, rows: NDArray[Any]) -> BoolArray:
    """Return the output of ``neuron`` for each of the binary ``rows``, in exact arithmetic."""
    dtype = np.int64 if sum(map(abs, neuron)) < 1 << 63 else object
    return np.asarray(rows @ np.array(neuron[:-1], dtype) + neuron[-1] > 0)


def build_constraint_matrix(values: BoolArray, rows: IntArray) -> IntArray:
    """Return the matrix that maps ``(w, θ)`` to ``w·x − θ`` on ``rows``.

    Rows that are false in ``values`` are negated.
    """
    inputs = rows[:, None] >> np.arange(count_inputs(values))[::-1] & 1
    return negate_false_rows(np.c_[inputs, np.full(len(rows), -1)], values[rows])


@lru_cache(maxsize=256)  # many functions have the same ranked form
def _minimize_ranked_weights(packed: bytes) -> Coefficients | None:
    values = np.frombuffer(packed, np.bool_)
    input_count = count_inputs(values)

    # An input with more influence than the next needs a larger weight, and the last needs at
    # least 1. The minimal weights under these constraints often suffice, which avoids the solver.
    quarters = (values.reshape(1 << rank, 4, -1) for rank in range(input_count - 1))
    gaps = [*(int((part[:, 1] != part[:, 2]).any()) for part in quarters), 1]
    min_weights = np.cumsum(gaps[::-1])[::-1]
    sums = np.zeros(1, np.int64)
    for weight in min_weights[::-1]:
        sums = np.concatenate([sums, sums + weight])
    if sums[values].min() > (threshold := sums[~values].max()):
        return (*min_weights.tolist(), -int(threshold))

    rows = find_boundary_rows(values)
    program = LinearProgram([1] * input_count + [0])
    program.add_constraints(compute_step_gains(input_count), gaps)
    program.add_constraints(build_constraint_matrix(values, rows), values[rows])
    solution = program.solve_integer()
    return None if solution is None else (*solution[:-1], -solution[-1])
