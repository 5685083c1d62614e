"""Two-layer networks for functions that no single neuron computes."""

import numpy as np

from ..model.input_vectors import enumerate_rows
from .minimal_weights import Coefficients, expand_inputs
from .peeling import DecisionList, build_peeled_network, find_decision_list
from .truth_tables import BoolArray, count_inputs

MAX_NETWORK_INPUTS = 10


def build_two_layer_network(values: BoolArray, care: BoolArray) -> list[Coefficients] | None:
    """Return the hidden neurons and then the output neuron for ``values`` on the ``care`` rows.

    Returns None for an asymmetric function of more than ``MAX_NETWORK_INPUTS`` inputs.
    """
    input_count = count_inputs(values)
    support, values, care = _project_to_support(values, care)
    if care.all() and (signs := _find_symmetry_signs(values)):
        *hidden, output = _build_symmetric_network(values, signs)
    elif len(support) <= MAX_NETWORK_INPUTS:
        *hidden, output = build_peeled_network(values, care)
    else:
        return None
    return [*(expand_inputs(neuron, support, input_count) for neuron in hidden), output]


def build_decision_list(
    values: BoolArray, care: BoolArray, limit: int, seed_count: int
) -> DecisionList | None:
    """Return a decision list for ``values`` on the ``care`` rows.

    Returns None if the function is asymmetric and has too many rows or over ``limit`` neurons.
    ``seed_count`` sets the effort of peeling.
    """
    input_count = count_inputs(values)
    support, values, care = _project_to_support(values, care)
    if care.all() and (signs := _find_symmetry_signs(values)):
        *hidden, (*changes, default) = _build_symmetric_network(values, signs)
        steps = [(h, change > 0) for h, change in zip(hidden, changes, strict=True)][::-1]
    elif care.sum() <= 1 << MAX_NETWORK_INPUTS and (
        decision_list := find_decision_list(values, care, limit, seed_count)
    ):
        steps, default = decision_list
    else:
        return None
    steps = [(expand_inputs(neuron, support, input_count), value) for neuron, value in steps]
    return steps, bool(default)


def _project_to_support(
    values: BoolArray, care: BoolArray
) -> tuple[list[int], BoolArray, BoolArray]:
    """Return the inputs that the table depends on, and ``values`` and ``care`` over them."""
    cube = (values + 2 * care).reshape((2,) * count_inputs(values))
    support = [axis for axis in range(cube.ndim) if np.diff(cube, axis=axis).any()]
    projected = cube[
        tuple(slice(None) if axis in support else 0 for axis in range(cube.ndim))
    ].ravel()
    return support, projected % 2 == 1, projected > 1


def _find_symmetry_signs(values: BoolArray) -> tuple[int, ...] | None:
    """Return signs such that ``values`` depends only on ``Σ sign·input``, or None."""
    signs = [1]
    for between in range(count_inputs(values) - 1):
        parts = values.reshape(2, 1 << between, 2, -1)
        if np.array_equal(parts[0, :, 1], parts[1, :, 0]):
            signs.append(1)
        elif np.array_equal(parts[0, :, 0], parts[1, :, 1]):
            signs.append(-1)
        else:
            return None
    return tuple(signs)


def _build_symmetric_network(values: BoolArray, signs: tuple[int, ...]) -> list[Coefficients]:
    """Use one hidden neuron per sum at which the output changes, with alternating weights."""
    counts, rows = np.unique(enumerate_rows(len(signs)) @ signs, return_index=True)
    steps = np.diff(values[rows].astype(int))
    hidden = [(*signs, -input_count) for input_count in counts[:-1][steps != 0].tolist()]
    return [*hidden, (*steps[steps != 0].tolist(), int(values[rows[0]]))]
