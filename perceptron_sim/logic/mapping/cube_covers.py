"""Decision lists of cubes, derived from BDDs. One neuron computes a decision list of literals."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache

from ..aig import FALSE, TRUE, Literal
from .bdd import BddLimitError, BddManager

type Cube = frozenset[Literal]
# Pairs of a value and the literals that select it, in priority order. If no literal is true, the
# output is the complement of the last value.
type Cascade = list[tuple[bool, list[Literal]]]

_MAX_CUBES = 40


def compute_irredundant_cover(manager: BddManager, lower: int, upper: int) -> list[Cube]:
    """Return a prime, irredundant cover of a function between the BDDs ``lower`` and ``upper``.

    This is the Minato-Morreale algorithm. A cube's literals are twice the level of a variable,
    plus 1 if it is inverted. Raises ``BddLimitError`` above ``_MAX_CUBES`` cubes.
    """

    @cache
    def cover(lower: int, upper: int) -> tuple[list[Cube], int]:
        if lower == FALSE:
            return [], FALSE
        if upper == TRUE:
            return [frozenset()], TRUE
        level = manager.get_top_level(lower, upper)
        lower1, lower0 = manager.get_cofactors(lower, level)
        upper1, upper0 = manager.get_cofactors(upper, level)
        cubes1, covered1 = cover(manager.and_(lower1, upper0 ^ 1), upper1)
        cubes0, covered0 = cover(manager.and_(lower0, upper1 ^ 1), upper0)
        rest = manager.or_(manager.and_(lower1, covered1 ^ 1), manager.and_(lower0, covered0 ^ 1))
        shared, covered = cover(rest, manager.and_(upper1, upper0))
        cubes = [cube | {2 * level} for cube in cubes1]
        cubes += [cube | {2 * level + 1} for cube in cubes0] + shared
        if len(cubes) > _MAX_CUBES:
            raise BddLimitError
        high, low = manager.or_(covered1, covered), manager.or_(covered0, covered)
        return cubes, manager.get_or_add_node(level, high, low)

    return cover(lower, upper)[0]


def factor_cascade(cubes: Collection[Cube]) -> Cascade | None:
    """Write the OR of ``cubes`` as ``a + b(c + d(…))``, or return None if it has no such form."""
    cascade: Cascade = []
    while cubes:
        if singles := [x for cube in cubes if len(cube) == 1 for x in cube]:
            cascade.append((True, sorted(singles)))
            cubes = [cube for cube in cubes if len(cube) > 1]
        elif common := frozenset.intersection(*cubes):
            cascade.append((False, sorted(x ^ 1 for x in common)))
            cubes = [cube - common for cube in cubes if cube != common]
        else:
            return None
    return cascade


def group_cubes(cubes: Sequence[Cube], fan_in: int) -> list[Cascade]:
    """Partition ``cubes`` greedily into cascades, joining cubes up to ``fan_in`` literals."""
    groups: list[list[Cube]] = []
    for cube in sorted(cubes, key=lambda cube: (len(cube), sorted(cube))):
        for group in groups:
            if len(cube.union(*group)) <= fan_in and factor_cascade([*group, cube]):
                group.append(cube)
                break
        else:
            groups.append([cube])
    return [factor_cascade(group) or [] for group in groups]


def find_cube_decision_list(
    manager: BddManager, late_levels: frozenset[int], fan_in: int
) -> list[tuple[bool, list[Cascade]]] | frozenset[int]:
    """Write the first root of ``manager`` as a decision list whose tests are cascades.

    A variable in ``late_levels`` may only be a test by itself. The default output is the complement
    of the last value. If there is no such list, returns the late variables that prevent it.
    """
    rows = {True: manager.roots[0], False: manager.roots[0] ^ 1}  # the undecided rows, by output
    steps: list[tuple[bool, list[Cascade]]] = []
    while all(rows.values()):
        if test := _find_deciding_literal(manager, rows):
            value, literal = test
            tests: list[Cascade] = [[(True, [literal])]]
            care = manager.get_or_add_node(literal >> 1, TRUE, FALSE) ^ literal & 1 ^ 1
            rows = {key: manager.restrict_to_care_set(x, care) for key, x in rows.items()}
        else:
            candidates = []
            for value in True, False:
                upper = manager.quantify_existentially(rows[not value], late_levels) ^ 1
                if lower := manager.and_(rows[value], upper):
                    with suppress(BddLimitError):
                        cubes = compute_irredundant_cover(manager, lower, upper)
                        is_partial = lower != rows[value]
                        candidates.append((is_partial, group_cubes(cubes, fan_in), value, lower))
            if not candidates:
                return late_levels & manager.compute_support(rows.values())
            _, tests, value, lower = min(candidates, key=lambda x: (x[0], len(x[1])))
            rows[value] = manager.and_(rows[value], lower ^ 1)
        if steps and steps[-1][0] == value:
            tests = steps.pop()[1] + tests
        steps.append((value, tests))
    return steps


def _find_deciding_literal(
    manager: BddManager, rows: dict[bool, int]
) -> tuple[bool, Literal] | None:
    """Return a value and a literal that is true on some of ``rows[value]`` and no other rows."""
    implied = {value: manager.compute_implied_literals(x) for value, x in rows.items()}
    for value in True, False:
        if literals := implied[not value] - implied[value]:
            return value, min(literals) ^ 1
    return None
