"""The and-inverter graph (AIG) shared by the file readers, the mapper and the proofs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy

from ..model.decision_diagrams import build_decision_diagram

type Literal = int
"""A signal: twice its node index, plus 1 if it is inverted, so ``a ^ 1`` is NOT ``a``."""
FALSE, TRUE = 0, 1  # the two literals of node 0


class BooleanGraph(ABC):
    """Base class for graphs of ANDs, with constant folding and structural hashing."""

    def __init__(self) -> None:
        self._and_cache: dict[tuple[Literal, Literal], Literal] = {}

    @abstractmethod
    def _create_and_node(self, pair: tuple[Literal, Literal]) -> Literal: ...

    def and_(self, a: Literal, b: Literal) -> Literal:
        """Return the literal of ``a AND b``."""
        a, b = pair = (a, b) if a < b else (b, a)
        if a in (FALSE, b ^ 1):
            return FALSE
        if a in (TRUE, b):
            return b
        if (literal := self._and_cache.get(pair)) is None:
            literal = self._and_cache[pair] = self._create_and_node(pair)
        return literal

    def or_(self, a: Literal, b: Literal) -> Literal:
        """Return the literal of ``a OR b``."""
        return self.and_(a ^ 1, b ^ 1) ^ 1


class Aig(BooleanGraph):
    """Two-input AND gates and inverters. Each node from 1 on is a variable or a gate.

    Attributes
    ----------
    inputs
        The literal of each named variable, in port order.
    outputs
        The literal of each output. Assign to it to add one.
    cares
        For an output with don't-cares, the literal that is 1 on its care set.
    gates
        The two fan-in literals of each AND node, in topological order.
    """

    def __init__(self, inputs: Iterable[str] = ()) -> None:
        super().__init__()
        self.inputs: dict[str, Literal] = {}
        self.outputs: dict[str, Literal] = {}
        self.cares: dict[str, Literal] = {}
        self.gates: dict[int, tuple[Literal, Literal]] = {}
        self._last_node = 0
        for name in inputs:
            self.input(name)

    def __len__(self) -> int:
        """Return the number of nodes, including the constant node."""
        return self._last_node + 1

    def copy(self) -> Aig:
        """Return an independent copy with the same node indices."""
        other = Aig()
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def add_variable(self) -> Literal:
        """Add an unnamed variable and return its literal."""
        self._last_node += 1
        return 2 * self._last_node

    def add_variables(self, count: int) -> list[Literal]:
        """Add ``count`` unnamed variables and return their literals."""
        return [self.add_variable() for _ in range(count)]

    def input(self, name: str) -> Literal:
        """Return the literal of the input ``name``, adding the input if it does not exist."""
        if name not in self.inputs:
            self.inputs[name] = self.add_variable()
        return self.inputs[name]

    def _create_and_node(self, pair: tuple[Literal, Literal]) -> Literal:
        self._last_node += 1
        self.gates[self._last_node] = pair
        return 2 * self._last_node

    def add_buffer(self, literal: Literal) -> Literal:
        """Return a new node that equals ``literal``, bypassing structural hashing."""
        return self._create_and_node((TRUE, literal))

    def xor(self, a: Literal, b: Literal) -> Literal:
        """Return the literal of ``a XOR b``."""
        return self.mux(a, b ^ 1, b)

    def mux(self, select: Literal, high: Literal, low: Literal) -> Literal:
        """Return the literal that equals ``high`` if ``select`` is 1, and ``low`` otherwise."""
        if high == low:
            return low
        if high == TRUE:
            return self.or_(select, low)
        if low == TRUE:
            return self.or_(select ^ 1, high)
        return self.or_(self.and_(select, high), self.and_(select ^ 1, low))

    def and_all(self, literals: Iterable[Literal]) -> Literal:
        """Return the AND of ``literals`` as a balanced tree."""
        return _reduce_balanced(self.and_, list(literals) or [TRUE])

    def or_all(self, literals: Iterable[Literal]) -> Literal:
        """Return the OR of ``literals`` as a balanced tree."""
        return _reduce_balanced(self.or_, list(literals) or [FALSE])

    def xor_all(self, literals: Iterable[Literal]) -> Literal:
        """Return the XOR of ``literals`` as a balanced tree."""
        return _reduce_balanced(self.xor, list(literals) or [FALSE])

    def add_truth_table(self, literals: Sequence[Literal], outputs: Iterable[bool]) -> Literal:
        """Return the literal of a truth table over ``literals``.

        ``outputs`` has one value per row. The first literal is the row index's most significant
        bit.
        """
        rows = list(map(int, outputs))
        for x in reversed(literals):
            rows = [self.mux(x, high, low) for low, high in zip(rows[::2], rows[1::2], strict=True)]
        return rows[0]

    def add_threshold(
        self, literals: Sequence[Literal], weights: Sequence[int], bias: int
    ) -> Literal:
        """Return the literal of ``bias + Σ weights[i]·literals[i] > 0``."""
        nodes, root = build_decision_diagram(tuple(weights), bias)
        node_literals = [FALSE, TRUE]
        for index, high, low in nodes:
            positive_literal = literals[index] ^ (weights[index] < 0)
            node_literals.append(
                self.or_(node_literals[low], self.and_(positive_literal, node_literals[high]))
            )
        return node_literals[root]


def _reduce_balanced(
    operator: Callable[[Literal, Literal], Literal], literals: list[Literal]
) -> Literal:
    while len(literals) > 1:
        unpaired = literals[-1:] if len(literals) % 2 else []
        literals = [*map(operator, literals[::2], literals[1::2], strict=False), *unpaired]
    return literals[0]
