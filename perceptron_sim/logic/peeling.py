"""Greedy construction of a decision list of neurons (*peeling*) for any truth table.

Each hidden neuron covers as many of the remaining rows as possible, all with the same output.
Covered rows are don't-cares for later neurons. The output neuron gives priority to the first hidden
neuron that fires.
"""

from dataclasses import dataclass

import numpy as np

from ..model.input_vectors import enumerate_rows
from .linear_programs import FloatArray, LinearProgram
from .linear_separation import fit_minimal_neuron
from .minimal_weights import Coefficients, evaluate_neuron
from .truth_tables import BoolArray, count_inputs

# Pairs of a neuron and the output if it fires first, followed by the default output.
type DecisionList = tuple[list[tuple[Coefficients, bool]], bool]

# The limits are operation counts, not timeouts, so results are deterministic.
MAX_SEEDS = 6
_MAX_REJECTIONS = 8
_MAX_ONE_SIDED_NEURONS = 12


@dataclass(frozen=True)
class _Peel:
    """A hidden neuron's output on every row, and the rows that it is the first to cover."""

    fires: BoolArray
    covered: BoolArray


def find_decision_list(
    values: BoolArray, care: BoolArray, limit: int, seed_count: int
) -> DecisionList | None:
    """Return a decision list for ``values`` on the ``care`` rows, or None above ``limit`` steps.

    Each step is the best of ``seed_count`` searches. With one seed, only one list is built.
    """
    rows, remaining, steps = enumerate_rows(count_inputs(values)), care.copy(), []
    for step in _find_shortest_peeling(values, care, limit, seed_count):
        steps.append(
            (
                fit_minimal_neuron(rows[remaining], step.fires[remaining]),
                bool(values[step.covered][0]),
            )
        )
        remaining &= ~step.fires
    return (steps, bool(values[remaining][0])) if steps else None


def build_peeled_network(values: BoolArray, care: BoolArray) -> list[Coefficients]:
    """Return the hidden neurons and then the output neuron for ``values`` on the ``care`` rows."""
    best = _find_shortest_peeling(values, care, len(values), MAX_SEEDS)

    # In reverse order, assign each neuron the minimal weight that overrides all later neurons.
    uncovered = care & ~np.any([step.covered for step in best], axis=0)
    bias = int(values[uncovered][0])
    u = np.full(len(values), bias, object)
    weights: list[int] = []
    for step in reversed(best):
        sums = u[step.covered]
        weights.append(max(1 - sums.min(), 0) if values[step.covered][0] else min(-sums.max(), 0))
        u[step.fires] += weights[-1]

    # Refit each neuron to the rows on which it is observable. Some become constant.
    rows = enumerate_rows(count_inputs(values))
    kept: list[tuple[int, Coefficients]] = []
    for step, weight in zip(reversed(best), weights, strict=True):
        u[step.fires] -= weight
        observable = care & ((u > 0) != (u + weight > 0))
        neuron = fit_minimal_neuron(rows[observable], step.fires[observable])
        u[evaluate_neuron(neuron, rows)] += weight
        if any(neuron[:-1]):
            kept.append((weight, neuron))
        elif neuron[-1] > 0:
            bias += weight
    outputs, hidden = zip(*reversed(kept), strict=True)
    return [*hidden, (*outputs, bias)]


def _find_shortest_peeling(
    values: BoolArray, care: BoolArray, limit: int, seed_count: int
) -> list[_Peel]:
    best = _compute_peeling(values, care, (True, False), limit, seed_count)
    # Peeling one side only gives an OR or a NOR of the neurons, which suits sums of products.
    for side in True, False:
        if len(best) > 2 and seed_count > 1:
            limit = min(len(best) - 1, _MAX_ONE_SIDED_NEURONS)
            best = _compute_peeling(values, care, (side,), limit, seed_count) or best
    return best


def _compute_peeling(
    values: BoolArray, care: BoolArray, sides: tuple[bool, ...], limit: int, seed_count: int
) -> list[_Peel]:
    """Peel until the remaining rows have one output. Return ``[]`` above ``limit`` steps."""
    points = np.c_[2.0 * enumerate_rows(count_inputs(values)) - 1, np.ones(len(values))]
    remaining = care.copy()
    steps: list[_Peel] = []
    while (remaining & values).any() and (remaining & ~values).any():
        if len(steps) == limit:
            return []
        candidates = []
        for side in sides:
            positives, negatives = remaining & (values == side), remaining & (values != side)
            weights = _find_largest_halfspace(points[positives], points[negatives], seed_count)
            fired = points @ weights > 0
            candidates.append((fired[positives].mean(), _Peel(fired, fired & remaining)))
        steps.append(max(candidates, key=lambda candidate: candidate[0])[1])
        remaining &= ~steps[-1].fires
    return steps


def _find_largest_halfspace(
    positives: FloatArray, negatives: FloatArray, seed_count: int
) -> FloatArray:
    """Return integer weights that fire on many ``positives`` and on no ``negatives``."""
    # Seed with rows whose neighbours are mostly positive, weighting Hamming distance d by 3^−d.
    positive_density, negative_density = (
        (3 ** ((positives @ rows.T + positives.shape[1]) // 2).astype(np.int64)).sum(axis=1)
        for rows in (positives, negatives)
    )
    best = np.zeros(positives.shape[1])
    for seed in np.argsort(negative_density / positive_density, kind="stable")[:seed_count]:
        best = max(
            best,
            _grow_halfspace(positives[seed], positives, negatives),
            key=lambda w: (positives @ w > 0).sum(),
        )
        if (positives @ best > 0).all():
            break
    return best


def _grow_halfspace(seed: FloatArray, positives: FloatArray, negatives: FloatArray) -> FloatArray:
    """Extend a halfspace from ``seed`` to the nearest ``positives``, excluding ``negatives``."""
    weights: FloatArray = np.r_[seed[:-1], 2 - len(seed)]
    program = LinearProgram(-negatives.mean(axis=0), -np.inf, presolve="off")
    program.add_constraints(-negatives, 1)
    program.add_constraints(seed[None], 1)
    tried = positives @ weights > 0
    rejections = 0
    while rejections < _MAX_REJECTIONS and not tried.all():
        nearest = np.where(tried, -np.inf, positives @ weights).argmax()
        tried[nearest] = True
        program.add_constraints(positives[[nearest]], 1)
        if (solution := program.solve()) is None:
            program.remove_last_constraint()
            rejections += 1
            continue
        weights = np.rint(solution * 64)  # the rounding error is far below the margin
        gained = ~tried & (positives @ weights > 0)
        program.add_constraints(positives[gained], 1)
        tried |= gained
    return weights
