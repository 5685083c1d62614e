"""Checks that a simulated circuit matches the integer model exactly."""

from collections.abc import Callable, Sequence

from ..model.code_arrays import Array
from ..model.learning_rule import Decisions
from ..support.errors import CheckFailed
from .core_simulator import CoreResults

MAX_REPORTED_INPUTS = 64


def build_mismatch_error(cycle: int, codes: Array, actual: str, expected: str) -> CheckFailed:
    """Return the error for a mismatch in ``cycle`` on the input ``codes``."""
    codes_text = ", ".join(map(str, codes[:MAX_REPORTED_INPUTS].tolist()))
    ellipsis = ", ..." if len(codes) > MAX_REPORTED_INPUTS else ""
    return CheckFailed(
        f"the circuit differs from the integer model in cycle {cycle}, on input codes "
        f"({codes_text}{ellipsis}): the circuit has {actual}, the model {expected}"
    )


def check_columns(
    labels: Sequence[str],
    actual_columns: Sequence[Array],
    expected_columns: Sequence[Array],
    rows: Array,
    first_cycle: int,
) -> None:
    """Raise ``CheckFailed`` if an actual column differs from its expected column.

    ``labels`` name the columns, and ``rows`` holds the input codes from ``first_cycle`` on.
    """
    for label, actual, expected in zip(labels, actual_columns, expected_columns, strict=True):
        if (differs := actual != expected).any():
            index = int(differs.argmax())
            raise build_mismatch_error(
                first_cycle + index, rows[index], f"{label} = {actual[index]}", str(expected[index])
            )


def check_results(
    actual: CoreResults,
    decisions: Decisions,
    targets: Array,
    locate_result: Callable[[int], tuple[int, Array]],
) -> None:
    """Raise ``CheckFailed`` if a core's ``actual`` results differ from the model's ``decisions``.

    ``locate_result`` maps the index of a result to its cycle and its input codes.
    """
    expected = CoreResults(
        decisions.sums, decisions.y, decisions.y != targets, decisions.updates, decisions.weights
    )
    differs = (actual.y != expected.y) | (actual.mistake != expected.mistake)
    differs |= (actual.update != expected.update) | (actual.sums != expected.sums).any(axis=1)
    if has_weights := bool(actual.weights.size and expected.weights.size):
        differs |= (actual.weights != expected.weights.reshape(actual.weights.shape)).any(axis=1)
    if differs.any():
        index = int(differs.argmax())
        raise build_mismatch_error(
            *locate_result(index),
            _format_result(actual, index, has_weights),
            _format_result(expected, index, has_weights),
        )


def _format_result(results: CoreResults, index: int, has_weights: bool) -> str:
    u = ", ".join(map(str, results.sums[index].tolist()))
    y, mistake, update = (
        int(column[index]) for column in (results.y, results.mistake, results.update)
    )
    weights = f", weights = {results.weights[index].ravel().tolist()}" if has_weights else ""
    return f"u = {u}, y = {y}, mistake = {mistake}, update = {update}{weights}"
