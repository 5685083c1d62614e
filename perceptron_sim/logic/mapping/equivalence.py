"""Combinational equivalence checking on an and-inverter graph."""

from collections import defaultdict
from collections.abc import Container
from random import Random

from ...model.input_vectors import MAX_TABLE_INPUTS
from ..aig import Aig
from ..bit_columns import compute_truth_tables
from .aig_rewriting import to_aigverse

_ROWS_PER_DENSITY = 512  # random rows for each of five probabilities of a 1
_MAX_CANDIDATES = 3
_WINDOW_SIZES = (40, 300, 2000)  # source gates per comparison
_MAX_CONFLICTS = 3000
_GATE_BUDGET = 4_000_000  # total over all comparisons


def check_equivalence(
    aig: Aig, left: list[int], right: list[int], max_conflicts: int
) -> bool | None:
    """Return whether the literals ``left`` and ``right`` of ``aig`` are pairwise equivalent.

    Returns None if the SAT solver exceeds ``max_conflicts``.
    """
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a != b]
    if not pairs:
        return True
    if len(aig.inputs) <= MAX_TABLE_INPUTS:
        columns = compute_truth_tables(aig, [x for pair in pairs for x in pair])
        return columns[::2] == columns[1::2]
    from aigverse.algorithms import equivalence_checking

    graphs = (to_aigverse(aig, list(side)) for side in zip(*pairs, strict=True))
    return equivalence_checking(*graphs, conflict_limit=max_conflicts, functional_reduction=False)


class SatSweeper:
    """Splits an equivalence proof by matching gates added to ``aig`` with its initial gates.

    Random simulation selects candidates. Each is compared within a window whose boundary signals
    are free inputs. Equivalence in the window implies equivalence in the whole graph.
    """

    def __init__(self, aig: Aig) -> None:
        self._aig, self._first_new, self._gate_budget = aig, len(aig), _GATE_BUDGET
        self._ones = (1 << 5 * _ROWS_PER_DENSITY) - 1
        random = Random(0)
        self._columns, self._supports = {0: 0}, {0: 0}
        for index, x in enumerate(aig.inputs.values()):
            a, b, c, d = (random.getrandbits(_ROWS_PER_DENSITY) for _ in range(4))
            parts = a & b & c & d, a & d, b, c | d, a | b | c | d
            self._columns[x >> 1] = sum(
                part << i * _ROWS_PER_DENSITY for i, part in enumerate(parts)
            )
            self._supports[x >> 1] = 1 << index % 1024  # hashed structural support
        for node in aig.gates:
            self._simulate(node)
        self._signature_classes: dict[int, list[int]] = defaultdict(list)
        for node, column in self._columns.items():
            self._signature_classes[self._get_column(2 * node + (column & 1))].append(
                2 * node + (column & 1)
            )

    def _get_column(self, literal: int) -> int:
        return self._columns[literal >> 1] ^ self._ones * (literal & 1)

    def _simulate(self, node: int) -> None:
        a, b = self._aig.gates[node]
        self._columns[node] = self._get_column(a) & self._get_column(b)
        self._supports[node] = self._supports[a >> 1] | self._supports[b >> 1]

    def find_equivalent_literal(self, literal: int) -> int:
        """Return an initial literal proved equivalent to ``literal``, or else ``literal``."""
        for node in range(len(self._columns), len(self._aig)):
            self._simulate(node)
        if literal >> 1 < self._first_new:
            return literal
        flip, support = self._get_column(literal) & 1, self._supports[literal >> 1]
        candidates = self._signature_classes.get(self._get_column(literal ^ flip), [])
        ranked = sorted(candidates, key=lambda x: (self._supports[x >> 1] ^ support).bit_count())
        for window_size in 0, *_WINDOW_SIZES:
            for candidate in ranked[:_MAX_CANDIDATES]:
                if self._gate_budget > 0 and self._is_equivalent_in_window(
                    literal, candidate ^ flip, window_size
                ):
                    return candidate ^ flip
        return literal

    def _is_equivalent_in_window(self, new: int, old: int, window_size: int) -> bool:
        """Compare ``new`` with ``old``. At ``window_size`` 0, the new gates' fan-ins are free."""
        gates = self._aig.gates
        new_gates = self._collect_fanin_gates([new >> 1], range(self._first_new), _WINDOW_SIZES[-1])
        boundary = [x >> 1 for node in new_gates for x in gates[node] if x >> 1 < self._first_new]
        if window_size:
            window_gates = new_gates + self._collect_fanin_gates(
                [old >> 1, *boundary], (), window_size
            )
        else:
            window_gates = new_gates + self._collect_fanin_gates(
                [old >> 1], set(boundary), _WINDOW_SIZES[1]
            )
        self._gate_budget -= len(window_gates)

        window, node_literals = Aig(), {0: 0}

        def translate_literal(x: int) -> int:
            return (
                node_literals[x >> 1] if x >> 1 in node_literals else window.input(str(x >> 1))
            ) ^ x & 1

        for node in sorted(window_gates):
            node_literals[node] = window.and_(*map(translate_literal, gates[node]))
        return bool(
            check_equivalence(
                window, [translate_literal(new)], [translate_literal(old)], _MAX_CONFLICTS
            )
        )

    def _collect_fanin_gates(
        self, starts: list[int], barrier: Container[int], limit: int
    ) -> list[int]:
        """Return up to ``limit`` fan-in gates of ``starts``, breadth first, until ``barrier``."""
        queue, visited = list(starts), dict[int, None]()
        for node in queue:
            if node in self._aig.gates and node not in visited and node not in barrier:
                visited[node] = None
                if len(visited) == limit:
                    break
                queue += [x >> 1 for x in self._aig.gates[node]]
        return list(visited)
