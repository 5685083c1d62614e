import numpy as np
import pytest

from perceptron_sim.logic import TruthTable
from perceptron_sim.model.input_vectors import enumerate_rows


@pytest.fixture(scope="session")
def tabulate():
    """A factory for the truth table of a vectorized function of the input rows."""

    def build(count, function):
        return TruthTable.from_outputs("".join(np.where(function(enumerate_rows(count)), "1", "0")))

    return build


@pytest.fixture(scope="session")
def magic_square(tabulate):
    """Taylor and Zwicker's construction: its shortest certificate has ``side`` rows a side.

    The weights are the cells of a square whose rows and columns have equal sums. Among the input
    sets with exactly that sum, only the square's rows are true.
    """

    def build(side):
        cells = np.random.default_rng(1).integers(0, 10**6, (side, side))
        cells[:, -1] = -cells[:, :-1].sum(axis=1)
        cells[-1] = -cells[:-1].sum(axis=0)
        cells += 10**8

        def compute_output(x):
            excess = x @ cells.ravel() - cells[0].sum()
            return (excess > 0) | (excess == 0) & x.reshape(-1, side, side).all(axis=2).any(axis=1)

        return tabulate(side * side, compute_output)

    return build
