"""Proofs that a bit is a neuron's output, from the equations of the adders that drive it.

Bit-level equivalence of two adder trees is intractable for a SAT solver. Substituting the adders'
equations instead reduces the value compared with 0 to a weighted sum of the inputs, in linear time.
"""

from fractions import Fraction
from math import ceil, gcd

import numpy as np

from perceptron_hdl import Range

from ...logic.aig import FALSE, TRUE, Aig, Literal
from ...logic.bit_columns import build_input_columns, pack_column
from ...logic.cones import Cone
from ...model.code_arrays import Array, select_integer_dtype
from .linear_forms import LinearForm, combine_forms, compute_bounds
from .word_arithmetic import WordArithmetic

MAX_ENUMERATED_BITS = 16


def prove_threshold(
    arithmetic: WordArithmetic, y: Literal, u: LinearForm, sum_range: Range
) -> bool:
    """Return True if ``y == (u > 0)`` is proved for ``u`` in ``sum_range``; False is unknown."""
    for low, high in (compute_bounds(u), (sum_range.low, sum_range.high)):
        if (low > 0 or high <= 0) and y == (TRUE if low > 0 else FALSE):
            return True
    coefficients = {node: int(coefficient) for node, coefficient in u.items() if node}
    if len(coefficients) <= MAX_ENUMERATED_BITS and _check_by_enumeration(arithmetic.aig, y, u):
        return True
    if not coefficients:
        return False

    # u takes only every step-th value, so u <= max_non_positive or u >= min_positive.
    step = gcd(*coefficients.values())
    min_positive = (u.get(0, 0) - 1) % step + 1
    max_non_positive = min_positive - step
    dominant_node = max(coefficients, key=lambda node: abs(coefficients[node]))
    for margin in arithmetic.iter_margin_forms(y):
        # margin = scale·u + residual, where the residual is low bits that the circuit ignores.
        expanded = arithmetic.equations.expand_form(margin, keep=coefficients)
        ratio = Fraction(expanded.get(dominant_node, 0), coefficients[dominant_node])
        if ratio <= 0:
            continue
        # The residual can distort ratio. Adders only shift, so try nearby powers of two too.
        shift = ceil(1 / (ratio * step)).bit_length()
        for scale in (
            ratio,
            *(Fraction(4, step << shift + extra_shift) for extra_shift in range(3)),
        ):
            min_residual, max_residual = compute_bounds(combine_forms((1, expanded), (-scale, u)))
            if (
                scale * min_positive + min_residual > 0
                and scale * max_non_positive + max_residual < 1
            ):
                return True
    return False


def _check_by_enumeration(aig: Aig, y: Literal, u: LinearForm) -> bool:
    """Compare ``y`` with ``u > 0`` for all values of the bits in ``u``, taken as independent."""
    nodes = [node for node in u if node]
    cone = Cone(aig, [y], cut=nodes)
    if {bit >> 1 for bit in cone.variables} - set(nodes):
        return False
    sums: Array = np.array([u.get(0, 0)], select_integer_dtype(Range(*map(int, compute_bounds(u)))))
    for node in nodes:
        sums = np.concatenate([sums, sums + int(u[node])])
    columns = dict(
        zip((2 * node for node in nodes), build_input_columns(len(nodes))[0][::-1], strict=True)
    )
    return cone.simulate(columns, len(sums))[y] == pack_column(sums > 0)
