"""The search for a network: initial covers, then neuron removal and depth reduction."""

from collections.abc import Callable

from ...model.input_vectors import MAX_TABLE_INPUTS
from ..aig import Aig
from .aig_covering import cover_aig
from .aig_rewriting import generate_structures
from .depth_reduction import DepthReduction
from .resubstitution import Resubstitution
from .tabulated_logic import TabulatedLogic
from .threshold_network import ThresholdNetwork

# The default objective minimises neurons × depth^exponent: half the depth is worth 4% more neurons.
# A larger exponent would add lookahead neurons to adders, whose documented size is 2 per bit.
_DEPTH_EXPONENT = 1 / 16
# The depth objective may multiply the neuron count by this factor, and add the margin.
_MAX_GROWTH, _GROWTH_MARGIN = 1.5, 32
_MAX_STALLED_PASSES = 2

# The budget of each phase, in the units of `Resubstitution.effort`.
_MIN_EFFORT, _EFFORT_PER_GATE, _MAX_EFFORT = 8_000, 25, 100_000
_MAX_GLOBAL_NEURONS = 120  # limit for refitting over the whole truth table
_MAX_ALTERNATIVE_NEURONS = 800  # a larger start is optimised only if it is the best


class NetworkSearch:
    """Searches for networks that compute ``source`` with at most ``fan_in`` inputs per neuron."""

    def __init__(self, source: Aig, fan_in: int) -> None:
        self._source, self._fan_in = source, fan_in
        is_tabulated = len(source.inputs) <= MAX_TABLE_INPUTS
        self._table = TabulatedLogic(source, fan_in) if is_tabulated else None
        # The gate count of tabulated logic does not measure its complexity.
        gate_count = 0 if is_tabulated else len(source.gates)
        self._effort = min(_MIN_EFFORT + _EFFORT_PER_GATE * gate_count, _MAX_EFFORT)
        self._structures: list[Aig] = []
        self._decision_lists: list[ThresholdNetwork] = []

    def minimize_neurons(self) -> ThresholdNetwork:
        """Return the network of lowest :func:`_compute_area_cost` that is found."""
        if self._table and (single_layer := self._table.build_network(max_peels=0)):
            return single_layer
        starts = []
        for aig in generate_structures(self._source):
            self._structures.append(aig)
            starts.append(self._build_start(aig, shallow=False))
            if self._reaches_lower_bound(starts[-1]):
                starts = starts[-1:]
                break
        else:
            starts += self._build_decision_lists(min(len(start.neurons) for start in starts))

        starts = _select_starts(starts)[: None if self._table else 2]
        for network in starts:
            self._remove_neurons(network, self._effort // len(starts))
            if self._reaches_lower_bound(network):
                break
        starts = _select_starts(starts)[:2]
        for network in starts:
            self._remove_neurons_globally(network, self._effort // len(starts))
            self._refit_critical_neurons(network)
        best = min(starts, key=_compute_area_cost)
        if self._reaches_lower_bound(best):
            return best
        return self._reduce_depth(
            best, _compute_area_cost, 2 * len(best.neurons), self._effort // 3
        )

    def minimize_depth(self, smallest: ThresholdNetwork) -> ThresholdNetwork:
        """Return the shallowest network found, given the result of :meth:`minimize_neurons`."""
        if len(smallest.neurons) <= 2 or smallest.compute_size().depth <= 1:
            return smallest
        max_neurons = int(_MAX_GROWTH * len(smallest.neurons)) + _GROWTH_MARGIN
        covers = [self._build_start(aig, shallow=True) for aig in self._structures]
        covers += self._build_decision_lists(max_neurons)
        covers = [network for network in covers if len(network.neurons) <= max_neurons]
        cover_count = 2 if len(smallest.neurons) <= _MAX_ALTERNATIVE_NEURONS // 4 else 1
        results = []
        for network in smallest.copy(), *sorted(covers, key=_compute_depth_cost)[:cover_count]:
            self._refit_critical_neurons(network)
            results.append(
                self._reduce_depth(network, _compute_depth_cost, max_neurons, 3 * self._effort)
            )
        best = min(results, key=_compute_depth_cost)
        depth = best.compute_size().depth
        self._remove_neurons(best, self._effort, depth)
        self._remove_neurons_globally(best, self._effort, depth)
        return min(best, smallest, key=_compute_depth_cost)

    def _build_decision_lists(self, max_peels: int) -> list[ThresholdNetwork]:
        """Return a list of the network with a decision list per output, or ``[]`` if none fits."""
        if not self._decision_lists and self._table:
            network = self._table.build_network(max_peels)
            if network:
                Resubstitution(network, self._fan_in, effort=0).remove_neurons()
                self._decision_lists.append(network)
        return [network.copy() for network in self._decision_lists]

    def _build_start(self, aig: Aig, *, shallow: bool) -> ThresholdNetwork:
        """Cover ``aig``, and merge neurons into their readers."""
        network, carry_nodes = cover_aig(aig, self._fan_in, shallow=shallow)
        # A sum can reuse the carry of its full adder.
        max_depth = network.compute_size().depth if shallow else None
        Resubstitution(
            network, min(self._fan_in, 4), self._effort // 2, max_depth=max_depth
        ).remove_neurons(carry_nodes)
        Resubstitution(network, self._fan_in, effort=0).remove_neurons()
        return network

    def _reaches_lower_bound(self, network: ThresholdNetwork) -> bool:
        return self._table is not None and len(network.neurons) <= self._table.lower_bound

    def _remove_neurons(
        self, network: ThresholdNetwork, effort: int, max_depth: int | None = None
    ) -> None:
        Resubstitution(network, self._fan_in, effort, max_depth=max_depth).remove_until_stable()

    def _remove_neurons_globally(
        self, network: ThresholdNetwork, effort: int, max_depth: int | None = None
    ) -> None:
        if self._table and self._table.lower_bound < len(network.neurons) <= _MAX_GLOBAL_NEURONS:
            cares = self._table.cares
            Resubstitution(network, self._fan_in, effort, cares, max_depth).remove_until_stable()

    def _refit_critical_neurons(self, network: ThresholdNetwork) -> None:
        resubstitution = Resubstitution(network, self._fan_in, self._effort // 2)
        DepthReduction(resubstitution).refit_critical_neurons()

    def _reduce_depth(
        self,
        network: ThresholdNetwork,
        compute_cost: Callable[[ThresholdNetwork], tuple[float, ...]],
        max_neurons: int,
        effort: int,
    ) -> ThresholdNetwork:
        """Remove levels from ``network``. Return its cheapest state within ``max_neurons``."""
        reduction = DepthReduction(Resubstitution(network, self._fan_in, effort))
        best, stalled_passes = network.copy(), 0
        while stalled_passes < _MAX_STALLED_PASSES and (changed := reduction.remove_level()):
            Resubstitution(network, self._fan_in, effort=0).remove_neurons(changed)
            if len(network.neurons) > max_neurons:
                break
            stalled_passes += 1
            if compute_cost(network) < compute_cost(best):
                best, stalled_passes = network.copy(), 0
        return best


def _select_starts(networks: list[ThresholdNetwork]) -> list[ThresholdNetwork]:
    """Return the best of ``networks``, then the others that are small enough to overtake it."""
    best, *others = sorted(networks, key=_compute_area_cost)
    limit = min(1.5 * len(best.neurons) + 4, _MAX_ALTERNATIVE_NEURONS)
    return [best, *(network for network in others if len(network.neurons) <= limit)]


def _compute_area_cost(network: ThresholdNetwork) -> tuple[float, int]:
    neuron_count, depth, connection_count = network.compute_size()
    return neuron_count * depth**_DEPTH_EXPONENT, connection_count


def _compute_depth_cost(network: ThresholdNetwork) -> tuple[int, int, int]:
    neuron_count, depth, connection_count = network.compute_size()
    return depth, neuron_count, connection_count
