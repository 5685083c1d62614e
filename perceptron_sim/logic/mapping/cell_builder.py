"""Neurons for the wide cells of a cover: AND, parity and equality."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import batched

from ..aig import TRUE, Literal
from .threshold_network import ThresholdGate, ThresholdNetwork


class CellBuilder:
    """Builds a network on ``input_count`` inputs from neurons of at most ``fan_in`` inputs.

    A cell that is too wide for one neuron is a tree, with its deepest inputs nearest to the root.
    If ``shallow`` is true, each parity counter has two levels instead of the fewest neurons.

    Attributes
    ----------
    carry_nodes
        The internal neurons of the parity counters.
    """

    def __init__(self, input_count: int, fan_in: int, *, shallow: bool) -> None:
        self.network = ThresholdNetwork(input_count)
        self.carry_nodes: list[int] = []
        self._fan_in, self._shallow = fan_in, shallow
        self._depths: dict[int, int] = defaultdict(int)

    def add_neuron(self, terms: Iterable[tuple[Literal, int]], bias: int) -> Literal:
        """Add the neuron with (literal, weight) ``terms`` and ``bias``, and return its literal."""
        gate = ThresholdGate.from_terms(terms, bias)
        literal = self.network.add_neuron(gate)
        self._depths[literal >> 1] = gate.compute_depth(self._depths)
        return literal

    def add_and(self, literals: list[Literal]) -> Literal:
        """Add the AND of ``literals``."""

        def add_group(group: list[Literal]) -> Literal:
            return self.add_neuron(((x, 1) for x in group), 1 - len(group))

        return self._reduce_by_depth(literals or [TRUE], self._fan_in, add_group)

    def add_parity(self, literals: list[Literal]) -> Literal:
        """Add the XOR of ``literals``."""
        group_size = 2
        while group_size < len(literals) and self._fits_counter(group_size + 1):
            group_size += 1
        positive = [x & ~1 for x in literals]
        return self._reduce_by_depth(positive, group_size, self._add_counter) ^ sum(literals) & 1

    def add_equality(self, pairs: list[tuple[Literal, Literal]]) -> list[Literal]:
        """Add ``A ≥ B`` and ``B ≥ A`` for each group of ``pairs``. Their AND is the equality."""
        literals = []
        for group in batched(pairs, self._fan_in // 2, strict=False):
            for sign in 1, -1:
                terms = [(a, sign << i) for i, (a, _) in enumerate(group)]
                terms += [(b, -sign << i) for i, (_, b) in enumerate(group)]
                literals.append(self.add_neuron(terms, 1))
        return literals

    def _fits_counter(self, input_count: int) -> bool:
        carry_count = input_count // 2 if self._shallow else input_count.bit_length() - 1
        return input_count + carry_count <= self._fan_in

    def _add_counter(self, literals: list[Literal]) -> Literal:
        """Add the parity of ``literals``: their sum, minus its unary or binary carries."""
        inputs = [(x, 1) for x in literals]
        carries: list[tuple[Literal, int]] = []
        if self._shallow:
            for pair_count in range(1, len(literals) // 2 + 1):
                carries.append((self.add_neuron(inputs, 1 - 2 * pair_count), -2))
        else:
            for bit_index in reversed(range(1, len(literals).bit_length())):
                weight = 1 << bit_index
                carries.append((self.add_neuron(inputs + carries, 1 - weight), -weight))
        self.carry_nodes += [carry >> 1 for carry, _ in carries]
        return self.add_neuron(inputs + carries, 0)

    def _reduce_by_depth(
        self, literals: list[Literal], group_size: int, combine: Callable[[list[Literal]], Literal]
    ) -> Literal:
        """Repeatedly ``combine`` the shallowest ``literals``, as in Huffman coding."""
        while len(literals) > 1:
            literals = sorted(literals, key=lambda x: self._depths[x >> 1])
            size = (len(literals) - 2) % (group_size - 1) + 2  # only the first group is partial
            literals = [*literals[size:], combine(literals[:size])]
        return literals[0]
