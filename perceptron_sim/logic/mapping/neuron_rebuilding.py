"""Reimplementation of one neuron at a lower depth, with additional neurons."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from ..aig import Aig
from ..cones import sort_topologically
from .bdd import BddLimitError, BddManager
from .cube_covers import Cascade, find_cube_decision_list
from .neuron_merging import merge_neurons, minimize_weights
from .threshold_network import ThresholdGate, ThresholdNetwork

_MAX_SPLIT_NEURONS = 3
_MAX_LEAVES = 48
_MAX_EXPANSIONS = 4
_MAX_BDD_STEPS = 4_000

type _FrozenGate = tuple[tuple[tuple[int, int], ...], int]


class Replacement:
    """A new implementation of a neuron of ``network``, which is not yet part of it.

    Attributes
    ----------
    root
        The gate that replaces the neuron.
    added
        The new neurons that ``root`` depends on, in topological order.
    depths
        The depth of each existing and added node.
    """

    def __init__(
        self, network: ThresholdNetwork, depths: dict[int, int], root: ThresholdGate
    ) -> None:
        self._network = network
        self.root = root
        self.added: dict[int, ThresholdGate] = {}
        self.depths = ChainMap({}, depths)

    def add_neuron(self, neuron: ThresholdGate) -> int:
        """Add ``neuron`` on a new node and return its literal."""
        node = self._network.allocate_node()
        self.added[node] = neuron
        self.depths[node] = neuron.compute_depth(self.depths)
        return 2 * node

    def compute_leaf_deadlines(self, max_depth: int) -> dict[int, int]:
        """Return the depth that each existing node may have if the root has ``max_depth``."""
        deadlines = dict.fromkeys(self.root.weights, max_depth - 1)
        for node, neuron in reversed(self.added.items()):
            if (deadline := deadlines.pop(node, None)) is None:
                continue
            for source in neuron.weights:
                deadlines[source] = min(deadlines.get(source, deadline), deadline - 1)
        return deadlines


def collapse_late_fanins(
    network: ThresholdNetwork, node: int, depths: dict[int, int], max_depth: int, fan_in: int
) -> Iterator[Replacement]:
    """Yield replacements of ``node`` that merge in its fan-ins of depth ``max_depth``.

    Where the merged function is too wide or not a threshold function, early inputs are first moved
    to neurons of their own. On a carry chain, those are the generate and propagate signals.
    """
    neuron = network.neurons[node]
    late_fanins = [x for x in sorted(neuron.weights) if depths[x] >= max_depth]
    for split_root, split_fanins in (False, False), (True, False), (False, True), (True, True):
        replacement = Replacement(network, depths, neuron)
        if split_root:
            replacement.root = _split_early_inputs(replacement, neuron, max_depth)
        for fanin in late_fanins:
            if fanin not in replacement.root.weights:
                continue
            inner = network.neurons[fanin]
            if split_fanins:
                inner = _split_early_inputs(replacement, inner, max_depth)
            if not (merged := merge_neurons(replacement.root, fanin, inner, fan_in)):
                break
            replacement.root = merged
        else:
            yield replacement
            if not replacement.added:
                return


def _split_early_inputs(
    replacement: Replacement, neuron: ThresholdGate, max_depth: int
) -> ThresholdGate:
    """Replace the sum of the inputs below ``max_depth - 1`` by comparisons of that sum."""
    early = {x: w for x, w in neuron.weights.items() if replacement.depths[x] < max_depth - 1}
    late = {x: w for x, w in neuron.weights.items() if x not in early}
    early_sums = ThresholdGate(early, 0).compute_sums()
    late_sums = ThresholdGate(late, neuron.bias).compute_sums()
    if not early_sums or not late_sums:
        return neuron
    thresholds = []  # the early sums at which some late sum starts to fire
    for below, threshold in pairwise(early_sums):
        if any(below <= -total < threshold for total in late_sums):
            thresholds.append(threshold)
            if len(thresholds) > min(_MAX_SPLIT_NEURONS, len(early) - 1):
                return neuron
    terms = [(2 * x, w) for x, w in late.items()]
    for below, threshold in pairwise([early_sums[0], *thresholds]):
        comparison = minimize_weights(ThresholdGate(early, 1 - threshold))
        terms.append((replacement.add_neuron(comparison), threshold - below))
    return ThresholdGate.from_terms(terms, neuron.bias + early_sums[0])


def resynthesize_cone(
    network: ThresholdNetwork, node: int, depths: dict[int, int], max_depth: int, fan_in: int
) -> Replacement | None:
    """Rebuild the late part of the cone of ``node`` in two levels, within ``max_depth``.

    The cone starts with the fan-ins of depth ``max_depth``, and grows through the late leaves that
    prevent a decision list.
    """
    neurons = network.neurons
    interior = {node, *(x for x in neurons[node].weights if depths[x] >= max_depth)}

    def get_fanins(x: int) -> Iterable[int]:
        return neurons[x].weights if x in interior else ()

    for _ in range(_MAX_EXPANSIONS):
        order = sort_topologically([node], get_fanins)
        indices = {x: index for index, x in enumerate(order)}
        if len(order) - len(interior) > _MAX_LEAVES:
            return None
        cone = tuple(
            (tuple((indices[s], w) for s, w in neurons[x].weights.items()), neurons[x].bias)
            if x in interior
            else depths[x] >= max_depth - 1
            for x in order
        )
        result = _find_decision_list(cone, fan_in)
        if isinstance(result, list):
            replacement = Replacement(network, depths, neurons[node])
            cascade = []
            for value, tests in result:
                literals = [
                    _add_cascade(replacement, _translate_cascade(test, order), max_depth, fan_in)
                    for test in tests
                ]
                cascade.append((value, literals))
            replacement.root = _build_cascade_gate(replacement, cascade, max_depth, fan_in)
            gates = replacement.root, *replacement.added.values()
            fits = all(len(gate.weights) <= fan_in for gate in gates)
            in_time = replacement.root.compute_depth(replacement.depths) <= max_depth
            return replacement if fits and in_time else None
        blocking = {order[index] for index in result}
        if not blocking or not blocking <= neurons.keys():
            return None
        interior.update(blocking)
    return None


@lru_cache(maxsize=1 << 12)  # cones recur in regular circuits
def _find_decision_list(
    cone: tuple[_FrozenGate | bool, ...], fan_in: int
) -> list[tuple[bool, list[Cascade]]] | frozenset[int]:
    """Apply :func:`find_cube_decision_list` to the last node of ``cone``, on the cone's indices.

    Each entry of ``cone`` is a gate on earlier entries or, for a leaf, whether it is late.
    """
    aig, literals = Aig(), list[int]()
    for index, entry in enumerate(cone):
        if isinstance(entry, bool):
            literals.append(aig.input(str(index)))
        else:
            terms, bias = entry
            sources = [literals[source] for source, _ in terms]
            literals.append(aig.add_threshold(sources, [w for _, w in terms], bias))
    try:
        manager = BddManager(aig, literals[-1:], _MAX_BDD_STEPS)
        leaves = list(map(int, manager.order))
        late_levels = frozenset(level for level, index in enumerate(leaves) if cone[index])
        result = find_cube_decision_list(manager, late_levels, fan_in)
    except BddLimitError:
        return frozenset()
    if isinstance(result, frozenset):
        return frozenset(leaves[level] for level in result)
    steps = [(value, [_translate_cascade(x, leaves) for x in tests]) for value, tests in result]
    return steps or frozenset()


def _translate_cascade(cascade: Cascade, nodes: list[int]) -> Cascade:
    """Return ``cascade`` with each variable ``i`` replaced by ``nodes[i]``."""
    return [(value, [2 * nodes[x >> 1] + (x & 1) for x in tests]) for value, tests in cascade]


def _add_cascade(replacement: Replacement, cascade: Cascade, max_depth: int, fan_in: int) -> int:
    """Return the literal of ``cascade``, for a reader at ``max_depth``."""
    match cascade:
        case [(value, [literal])]:
            return literal if value else literal ^ 1
    return replacement.add_neuron(_build_cascade_gate(replacement, cascade, max_depth - 1, fan_in))


def _build_cascade_gate(
    replacement: Replacement, cascade: Cascade, max_depth: int, fan_in: int
) -> ThresholdGate:
    """Return the gate of ``cascade``. Above ``fan_in``, early literals of a step share an OR."""
    depths = replacement.depths
    for _, literals in sorted(cascade, key=lambda step: -len(step[1])):
        while (excess := sum(len(tests) for _, tests in cascade) - fan_in) > 0:
            literals.sort(key=lambda x: depths[x >> 1])
            group = [x for x in literals if depths[x >> 1] < max_depth - 1][:fan_in][: excess + 1]
            if len(group) < 2:
                break
            gate = ThresholdGate.from_terms(((x, 1) for x in group), 0)
            literals[: len(group)] = [replacement.add_neuron(gate)]

    terms: list[tuple[int, int]] = []
    bias = low = high = int(not cascade[-1][0])
    for value, literals in reversed(cascade):
        weight = 1 - low if value else -high  # overrides all later steps
        terms += [(x, weight) for x in literals]
        low, high = low + min(weight, 0) * len(literals), high + max(weight, 0) * len(literals)
    return ThresholdGate.from_terms(terms, bias)
