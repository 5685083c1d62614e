"""Checks of a node's own logic, in which its operands are free variables."""

from collections.abc import Iterable
from random import Random

from ...logic.aig import FALSE, Aig, Literal
from ...logic.bit_columns import build_input_columns
from ...logic.cones import Cone

MAX_ENUMERATED_BITS = 16
RANDOM_ROW_COUNT = 4096


def isolate_fault(aig: Aig, fault: Literal, operand_bits: Iterable[Literal]) -> Literal | None:
    """Return a literal that can be 1 if ``fault`` can, and that shares no logic with other checks.

    The logic of ``fault`` is cut at ``operand_bits``, and simulated. The result is None if that
    sets ``fault``, ``FALSE`` if the simulation was exhaustive, and otherwise a copy of the logic on
    new variables, for a SAT solver.
    """
    cone = Cone(aig, [fault], cut=(bit >> 1 for bit in operand_bits))
    variable_count, rng = len(cone.variables), Random(0)
    is_exhaustive = variable_count <= MAX_ENUMERATED_BITS
    if is_exhaustive:
        columns, row_count = build_input_columns(variable_count)[0], 1 << variable_count
    else:
        row_count = RANDOM_ROW_COUNT
        columns = tuple(rng.getrandbits(row_count) for _ in cone.variables)
    if cone.simulate(dict(zip(cone.variables, columns, strict=True)), row_count)[fault]:
        return None
    if is_exhaustive:
        return FALSE
    copies = dict(zip(cone.variables, aig.add_variables(variable_count), strict=True))
    copies[FALSE] = FALSE
    for gate, a, b in cone.gates:
        copies[gate] = aig.and_(copies[a & ~1] ^ a & 1, copies[b & ~1] ^ b & 1)
    return copies[fault & ~1] ^ fault & 1
