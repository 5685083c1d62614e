"""Covering of an and-inverter graph with cells that need few neurons.

The cells are a wide AND, a three-input majority, a wide parity, and the equality of two words.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import Literal, NamedTuple

from ...support.graph_traversal import traverse_postorder
from ..aig import Aig
from .cell_builder import CellBuilder
from .threshold_network import ThresholdNetwork

_COLUMNS = (0xAA, 0xCC, 0xF0)
_MAX_CUTS = 12
_MAX_CELL_WIDTH = 512


class _Cell(NamedTuple):
    """A node as a function of ``literals``. An inverted parity has one literal inverted."""

    kind: Literal["and", "majority", "parity"]
    literals: tuple[int, ...]


def _build_cell_library() -> dict[tuple[int, int], _Cell]:
    """Map (leaf count, truth table) to a cell whose literals are the leaves' inversion flags."""
    cells = {}
    for flips in product((0, 1), repeat=3):
        a, b, c = (column ^ 0xFF * flip for column, flip in zip(_COLUMNS, flips, strict=True))
        cells[3, a & b | a & c | b & c] = _Cell("majority", flips)
        cells[3, a ^ b ^ c] = _Cell("parity", flips)
        cells[2, a ^ b] = _Cell("parity", flips[:2])
    return cells


_CELL_LIBRARY = _build_cell_library()


def cover_aig(
    aig: Aig, fan_in: int, *, shallow: bool = False
) -> tuple[ThresholdNetwork, list[int]]:
    """Cover ``aig`` with neurons of at most ``fan_in`` inputs.

    If ``shallow`` is true, parity cells have two levels instead of the fewest neurons. Returns the
    network and the nodes of the internal carries of its parity cells.
    """
    cells = _flatten_cells(_select_cells(aig, fan_in), aig)
    builder = CellBuilder(len(aig.inputs), fan_in, shallow=shallow)
    node_literals = {0: 0} | {x >> 1: 2 * n for n, x in enumerate(aig.inputs.values(), 1)}
    use_counts = _count_uses(cells, aig)

    def translate_literals(literals: Iterable[int]) -> list[int]:
        return [node_literals[x >> 1] ^ x & 1 for x in literals]

    def is_bit_comparison(literal: int) -> bool:
        kind, literals = cells.get(literal >> 1, ("input", ()))
        return kind == "parity" and len(literals) == 2 and use_counts[literal >> 1] == 1

    for node, (kind, literals) in sorted(cells.items()):
        if kind == "majority":
            node_literals[node] = builder.add_neuron(
                ((x, 1) for x in translate_literals(literals)), -1
            )
        elif kind == "parity":
            node_literals[node] = builder.add_parity(translate_literals(literals))
        else:
            compared = [x for x in literals if is_bit_comparison(x)]
            compared = compared if len(compared) > 1 and fan_in >= 4 else []
            terms = translate_literals([x for x in literals if x not in compared])
            pairs = [(translate_literals(cells[x >> 1].literals), x & 1) for x in compared]
            terms += builder.add_equality([(a, b ^ same ^ 1) for (a, b), same in pairs])
            node_literals[node] = builder.add_and(terms)
    builder.network.outputs = translate_literals(aig.outputs.values())
    builder.network.simplify()
    return builder.network, builder.carry_nodes


def _select_cells(aig: Aig, fan_in: int) -> dict[int, _Cell]:
    """Select a cell for each node that the outputs depend on."""
    matches = _match_cells(aig)
    kinds: dict[tuple[int, ...], set[str]] = {}
    for node_matches in matches.values():
        for leaves, cell in node_matches.items():
            kinds.setdefault(leaves, set()).add(cell.kind)

    def rank_cut(leaves: tuple[int, ...]) -> tuple[bool, int]:
        return len(kinds[leaves]) < 2, len(leaves)  # prefer full adders: parity and majority

    cells: dict[int, _Cell] = {}
    needed = {x >> 1 for x in aig.outputs.values()}
    for node in reversed(aig.gates):
        if node in needed:
            fitting = {
                leaves: cell
                for leaves, cell in matches[node].items()
                if len(leaves) + (cell.kind == "parity") <= fan_in
            }
            best = min(fitting, key=rank_cut, default=())
            cells[node] = fitting.get(best, _Cell("and", aig.gates[node]))
            needed.update(x >> 1 for x in cells[node].literals)
    return cells


def _match_cells(aig: Aig) -> dict[int, dict[tuple[int, ...], _Cell]]:
    """For each gate, find the cuts of two or three leaves of which it is a parity or majority."""

    truth_tables: dict[tuple[int, ...], dict[int, int]] = {}  # by cut, then by node

    def compute_truth_table(root: int, leaves: tuple[int, ...]) -> int:
        tables = truth_tables.setdefault(leaves, dict(zip(leaves, _COLUMNS, strict=False)))

        def get_pending_fanins(node: int) -> list[int]:
            return [x >> 1 for x in aig.gates[node] if x >> 1 not in tables]

        for node in traverse_postorder([root], get_pending_fanins):
            a, b = (tables[x >> 1] ^ 0xFF * (x & 1) for x in aig.gates[node])
            tables[node] = a & b
        return tables[root]

    cuts = {x >> 1: [frozenset([x >> 1])] for x in aig.inputs.values()}
    matches: dict[int, dict[tuple[int, ...], _Cell]] = {}
    for node, (a, b) in aig.gates.items():
        joined = [(p | q, len(p) + len(q)) for p in cuts[a >> 1] for q in cuts[b >> 1]]
        small = dict.fromkeys(cut for cut, _ in joined if len(cut) <= 3)
        cuts[node] = [frozenset([node]), *sorted(small, key=len)[:_MAX_CUTS]]
        matches[node] = {}
        # Parity and majority both require a reconvergent cut.
        for cut in dict.fromkeys(cut for cut, size in joined if size > len(cut) <= 3):
            leaves = tuple(sorted(cut))
            if cell := _CELL_LIBRARY.get((len(leaves), compute_truth_table(node, leaves))):
                literals = (2 * x + flip for x, flip in zip(leaves, cell.literals, strict=True))
                matches[node][leaves] = _Cell(cell.kind, tuple(literals))
    return matches


def _count_uses(cells: dict[int, _Cell], aig: Aig) -> Counter[int]:
    fanins = (x for cell in cells.values() for x in cell.literals)
    return Counter(x >> 1 for x in (*fanins, *aig.outputs.values()))


def _flatten_cells(cells: dict[int, _Cell], aig: Aig) -> dict[int, _Cell]:
    """Merge each AND or parity cell with its single-fanout fan-in cells of the same kind."""
    use_counts = _count_uses(cells, aig)
    for node in sorted(cells):
        kind, literals = cells[node]
        inner = [
            x
            for x in literals
            if use_counts[x >> 1] == 1
            and x >> 1 in cells
            and cells[x >> 1].kind == kind != "majority"
        ]
        joined = list(literals)
        for x in sorted(inner, key=lambda x: len(cells[x >> 1].literals)):
            first, *others = cells[x >> 1].literals
            if len(joined) + len(others) <= _MAX_CELL_WIDTH and (kind == "parity" or not x & 1):
                joined.remove(x)
                joined += [first ^ x & 1, *others]
                del cells[x >> 1]
        cells[node] = _Cell(kind, tuple(joined))
    return cells
