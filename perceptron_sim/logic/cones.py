"""Transitive fan-in cones of an and-inverter graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ..support.graph_traversal import traverse_postorder
from .aig import FALSE, TRUE, Aig, Literal


class Cone:
    """The fan-in cone of ``roots`` in ``aig``. Nodes in ``cut`` are treated as variables.

    Attributes
    ----------
    variables
        The literals of the cone's leaves.
    gates
        Each gate's literal and its two fan-in literals, in topological order.
    """

    def __init__(self, aig: Aig, roots: Iterable[Literal], cut: Iterable[int] = ()) -> None:
        visited, cut = {root >> 1 for root in roots} - {0}, set(cut)
        self.variables: list[Literal] = []
        self.gates: list[tuple[Literal, Literal, Literal]] = []
        queue = list(visited)
        for node in queue:  # breadth-first: the loop appends to the queue
            if (gate := aig.gates.get(node)) and node not in cut:
                self.gates.append((2 * node, *gate))
                for source in gate[0] >> 1, gate[1] >> 1:
                    if source and source not in visited:
                        visited.add(source)
                        queue.append(source)
            else:
                self.variables.append(2 * node)
        self.gates.sort()

    def simulate(self, given: Mapping[Literal, int], rows: int) -> dict[Literal, int]:
        """Return the column of every literal over ``rows`` rows.

        ``given`` maps variables to their columns. Omitted variables are 0.
        """
        ones = (1 << rows) - 1
        values = {FALSE: 0, TRUE: ones}
        for variable in self.variables:
            values[variable] = value = given.get(variable, 0)
            values[variable + 1] = value ^ ones
        for gate, a, b in self.gates:
            values[gate] = value = values[a] & values[b]
            values[gate + 1] = value ^ ones
        return values


def extract_cone(aig: Aig, inputs: Sequence[Literal], roots: Sequence[Literal]) -> Aig:
    """Copy the logic of ``aig`` between ``inputs`` and ``roots`` into a new graph.

    Its inputs are named ``i0``, ``i1``, … and its outputs ``o0``, ``o1``, …
    """
    extracted = Aig(f"i{index}" for index in range(len(inputs)))
    copies = {FALSE: FALSE} | dict(zip(inputs, extracted.inputs.values(), strict=True))

    def translate_literal(literal: Literal) -> Literal:
        return copies[literal & ~1] ^ literal & 1

    for gate, a, b in Cone(aig, roots).gates:
        copies[gate] = extracted.and_(translate_literal(a), translate_literal(b))
    extracted.outputs = {f"o{index}": translate_literal(root) for index, root in enumerate(roots)}
    return extracted


def sort_topologically[T](roots: Sequence[T], sources: Callable[[T], Iterable[T]]) -> list[T]:
    """Return ``roots`` and their transitive ``sources`` in postorder, last source first."""
    return traverse_postorder(roots, lambda node: reversed([*sources(node)]))
