"""The mapper's mutable network of neurons."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..cones import sort_topologically
from ..minimal_weights import Coefficients

_MAX_SUMS = 1024


class ThresholdGate(NamedTuple):
    """An unnamed neuron: a weight for each fan-in node, and a bias."""

    weights: dict[int, int]
    bias: int

    @classmethod
    def from_terms(cls, terms: Iterable[tuple[int, int]], bias: int) -> ThresholdGate:
        """Create a gate from (literal, weight) ``terms``. An inverted literal is ``1 − x``."""
        weights: dict[int, int] = defaultdict(int)
        for literal, weight in terms:
            bias += weight * (literal & 1)
            weights[literal >> 1] += -weight if literal & 1 else weight
        return cls({node: w for node, w in weights.items() if node and w}, bias)

    @classmethod
    def from_coefficients(cls, literals: Iterable[int], row: Coefficients) -> ThresholdGate:
        """Create a gate from ``row``: one weight for each of ``literals``, then the bias."""
        return cls.from_terms(zip(literals, row[:-1], strict=True), row[-1])

    def compute_sum_range(self) -> tuple[int, int]:
        """Return the minimum and maximum of the weighted sum."""
        low = self.bias + sum(w for w in self.weights.values() if w < 0)
        return low, low + sum(map(abs, self.weights.values()))

    def compute_sums(self) -> list[int]:
        """Return the possible weighted sums in ascending order, or ``[]`` above ``_MAX_SUMS``."""
        sums = {self.bias}
        for weight in self.weights.values():
            sums |= {total + weight for total in sums}
            if len(sums) > _MAX_SUMS:
                return []
        return sorted(sums)

    def compute_depth(self, depths: Mapping[int, int]) -> int:
        """Return the gate's depth, given the ``depths`` of its fan-ins."""
        return 1 + max(map(depths.__getitem__, self.weights), default=0)

    def invert_output(self) -> ThresholdGate:
        """Return the gate with the complementary output."""
        return ThresholdGate({node: -w for node, w in self.weights.items()}, 1 - self.bias)

    def substitute_input(self, node: int, literal: int) -> ThresholdGate:
        """Return the gate with its input ``node`` replaced by ``literal``."""
        terms = ((literal if x == node else 2 * x, w) for x, w in self.weights.items())
        return ThresholdGate.from_terms(terms, self.bias)

    def evaluate_columns(self, columns: Mapping[int, int], ones: int) -> int:
        """Return the output column for the fan-in ``columns``. ``ones`` is the all-ones column."""
        bias, remaining_weight, terms = self.bias, 0, []
        for node, weight in self.weights.items():
            if weight < 0:
                bias += weight
            remaining_weight += abs(weight)
            terms.append((abs(weight), columns[node] if weight > 0 else columns[node] ^ ones))
        if bias > 0:
            return ones
        # The undecided rows, keyed by their partial sum.
        fired, undecided = 0, {bias: ones}
        for weight, high in sorted(terms, reverse=True):
            remaining_weight -= weight
            next_undecided: dict[int, int] = {}
            for u, rows in undecided.items():
                raised = rows & high
                if u + weight > 0:
                    fired |= raised
                elif raised and u + weight + remaining_weight > 0:
                    next_undecided[u + weight] = next_undecided.get(u + weight, 0) | raised
                if u + remaining_weight > 0 and raised != rows:
                    next_undecided[u] = next_undecided.get(u, 0) | rows ^ raised
            undecided = next_undecided
        return fired


class NetworkSize(NamedTuple):
    neuron_count: int
    depth: int
    connection_count: int


class ThresholdNetwork:
    """Neurons on numbered nodes. As in an :class:`Aig`, node 0 is false and literals may invert.

    Attributes
    ----------
    inputs
        The nodes 1, 2, … that are inputs.
    outputs
        Each output's literal.
    readers
        For each node, the neurons that read it.
    """

    def __init__(self, input_count: int) -> None:
        self.inputs = range(1, input_count + 1)
        self.neurons: dict[int, ThresholdGate] = {}
        self.outputs: list[int] = []
        self.readers: dict[int, set[int]] = defaultdict(set)
        self._last_node = input_count

    def copy(self) -> ThresholdNetwork:
        """Return an independent copy with the same nodes."""
        other = ThresholdNetwork(len(self.inputs))
        other.outputs, other._last_node = list(self.outputs), self._last_node
        for node, neuron in self.neurons.items():
            other.set_neuron(node, neuron)
        return other

    def allocate_node(self) -> int:
        """Return an unused node index."""
        self._last_node += 1
        return self._last_node

    def add_neuron(self, neuron: ThresholdGate) -> int:
        """Add ``neuron`` on a new node and return its literal."""
        node = self.allocate_node()
        self.set_neuron(node, neuron)
        return 2 * node

    def set_neuron(self, node: int, neuron: ThresholdGate) -> None:
        """Assign ``neuron`` to ``node`` and update ``readers``."""
        for source in self.neurons[node].weights if node in self.neurons else ():
            self.readers[source].discard(node)
        for source in neuron.weights:
            self.readers[source].add(node)
        self.neurons[node] = neuron

    def remove_neuron(self, node: int) -> ThresholdGate:
        """Remove and return the neuron on ``node``."""
        neuron = self.neurons.pop(node)
        for source in neuron.weights:
            self.readers[source].discard(node)
        return neuron

    def sort_neurons(self) -> list[int]:
        """Return the neurons that the outputs depend on, in topological order."""
        neurons, roots = self.neurons, [literal >> 1 for literal in self.outputs]
        nodes = sort_topologically(
            roots, lambda node: neurons[node].weights if node in neurons else ()
        )
        return [node for node in nodes if node in neurons]

    def simplify(self) -> None:
        """Remove unused, constant, single-input and duplicate neurons."""
        literal_by_function: dict[object, int] = {}
        replaced: dict[int, int] = {}
        for node in self.sort_neurons():
            neuron = self.neurons[node]
            low, high = neuron.compute_sum_range()
            if low > 0 or high <= 0:
                equivalent = int(low > 0)
            else:
                source = min(neuron.weights)
                inverted = neuron.weights[source] < 0
                weights, bias = neuron.invert_output() if inverted else neuron
                duplicate = literal_by_function.setdefault(
                    (frozenset(weights.items()), bias), 2 * node + inverted
                )
                equivalent = (2 * source if len(weights) == 1 else duplicate) ^ inverted
            if equivalent >> 1 != node:
                replaced[node] = equivalent
                for reader in sorted(self.readers[node]):
                    self.set_neuron(reader, self.neurons[reader].substitute_input(node, equivalent))
        self.outputs = [replaced.get(x >> 1, x & ~1) ^ x & 1 for x in self.outputs]
        for node in self.neurons.keys() - set(self.sort_neurons()):
            self.remove_neuron(node)

    def compute_depths(self) -> dict[int, int]:
        """Return each node's depth: the maximum neuron count on a path from an input."""
        depths: dict[int, int] = defaultdict(int)
        for node in self.sort_neurons():
            depths[node] = self.neurons[node].compute_depth(depths)
        return depths

    def compute_required_depths(self, max_depth: int) -> dict[int, int]:
        """Return the depth that each node may have if no output may exceed ``max_depth``."""
        required: dict[int, int] = defaultdict(lambda: max_depth)
        for node in reversed(self.sort_neurons()):
            for source in self.neurons[node].weights:
                required[source] = min(required[source], required[node] - 1)
        return required

    def compute_size(self) -> NetworkSize:
        """Return the counts that the mapper minimises."""
        connection_count = sum(len(neuron.weights) for neuron in self.neurons.values())
        depth = max(self.compute_depths().values(), default=0)
        return NetworkSize(len(self.neurons), depth, connection_count)
