"""Equivalence proof between a circuit of neurons and its source graph.

The proof reads only the final circuit, so it is independent of the search.
"""

from contextlib import suppress

from perceptron_hdl.circuit import CONSTANTS, Circuit

from ...model.input_vectors import MAX_TABLE_INPUTS
from ...support.errors import CheckFailed
from ..aig import TRUE, Aig
from .bdd import BddLimitError, BddManager
from .equivalence import SatSweeper, check_equivalence

_MAX_BDD_STEPS = 300_000
_MAX_CONFLICTS = 100_000


def prove_mapping(circuit: Circuit, source: Aig) -> bool:
    """Return True if ``circuit`` is proved equivalent to ``source``, or False if inconclusive.

    Raises ``CheckFailed`` if they differ.
    """
    is_equivalent = _compare_with_source(circuit, source)
    if is_equivalent is False:
        raise CheckFailed("the network found for this logic differs from it, and was not used")
    return bool(is_equivalent)


def _compare_with_source(circuit: Circuit, source: Aig) -> bool | None:
    """Compare by exhaustive simulation, BDDs or SAT. Return None at the SAT conflict limit."""
    miter, expected, actual = _build_miter(circuit, source, sweep=False)
    if len(source.inputs) <= MAX_TABLE_INPUTS:
        return check_equivalence(miter, expected, actual, 0)
    # BDDs handle reassociated parities, which are exponentially hard for a SAT solver.
    with suppress(BddLimitError):
        roots = BddManager(miter, expected + actual, _MAX_BDD_STEPS).roots
        return roots[: len(expected)] == roots[len(expected) :]
    return check_equivalence(*_build_miter(circuit, source, sweep=True), _MAX_CONFLICTS)


def _build_miter(circuit: Circuit, source: Aig, sweep: bool) -> tuple[Aig, list[int], list[int]]:
    """Return one graph with ``source`` and ``circuit``, and their care-masked outputs."""
    miter = source.copy()
    sweeper = SatSweeper(miter) if sweep else None
    signals = CONSTANTS | miter.inputs
    for neuron in circuit.neurons:
        literals = [signals[name] for name in neuron.inputs]
        literal = miter.add_threshold(literals, neuron.weights, neuron.bias + neuron.tie)
        signals[neuron.name] = sweeper.find_equivalent_literal(literal) if sweeper else literal
    drivers, expected, actual = dict(circuit.outputs), [], []
    for name, literal in source.outputs.items():
        care = source.cares.get(name, TRUE)
        expected.append(miter.and_(care, literal))
        actual.append(miter.and_(care, signals[drivers[name]]))
    return miter, expected, actual
