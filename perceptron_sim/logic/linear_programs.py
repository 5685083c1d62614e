"""Linear and integer programs on HiGHS. Results are floating-point, so callers verify them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.float64]


class LinearProgram:
    """Minimises ``cost @ x`` subject to ``lower_bound ≤ x ≤ upper_bound``.

    ``options`` are passed to HiGHS. Repeated solves start from the previous basis.
    """

    def __init__(
        self,
        cost: ArrayLike,
        lower_bound: float = 0,
        upper_bound: float = np.inf,
        **options: object,
    ) -> None:
        import highspy  # deferred: most functions need no solver

        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highspy.Highs()
        for name, value in {"output_flag": False, "mip_rel_gap": 0.0, **options}.items():
            self._highs.setOptionValue(name, value)
        self._variable_count = size = np.size(cost)
        self._highs.addVars(size, np.full(size, lower_bound), np.full(size, upper_bound))
        self._highs.changeColsCost(size, np.arange(size), cost)

    def add_constraints(
        self, matrix: NDArray[Any], low: ArrayLike, high: ArrayLike = np.inf
    ) -> None:
        """Add the constraints ``low ≤ matrix @ x ≤ high``."""
        rows, columns = np.nonzero(matrix)
        starts = np.searchsorted(rows, np.arange(len(matrix)))
        bounds = np.full(len(matrix), low), np.full(len(matrix), high)
        self._highs.addRows(len(matrix), *bounds, len(rows), starts, columns, matrix[rows, columns])

    def remove_last_constraint(self) -> None:
        """Remove the last constraint."""
        self._highs.deleteRows(1, [self._highs.getNumRow() - 1])

    def solve(self) -> FloatArray | None:
        """Return an optimal vertex, or None if none is found. None does not prove infeasibility."""
        self._highs.run()
        if self._highs.getModelStatus() != self._optimal:
            return None
        return np.array(self._highs.getSolution().col_value)

    def solve_integer(self) -> list[int] | None:
        """Return the best integer solution found within the solver's limits, or None."""
        if (vertex := self.solve()) is None:
            return None
        if np.allclose(vertex, np.rint(vertex), rtol=0, atol=1e-6):  # the common case
            return [round(x) for x in vertex]
        self._highs.changeColsIntegrality(
            self._variable_count, np.arange(self._variable_count), [1] * self._variable_count
        )
        self._highs.run()
        solution = self._highs.getSolution()
        return [round(x) for x in solution.col_value] if solution.value_valid else None
