"""Removal of neurons by re-expressing their readers in terms of other signals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..minimal_weights import Coefficients
from .depth_bounds import DepthBounds
from .neuron_fitting import fit_sparse_neuron
from .neuron_merging import factor_pair, merge_neurons, minimize_weights
from .threshold_network import ThresholdGate, ThresholdNetwork
from .windows import Window, build_global_window, build_local_window

# Fitting costs of an input, a neuron with other readers, and a neuron without other readers.
_INPUT_COST, _SHARED_COST, _PRIVATE_COST = 2, 3, 8
_MAX_SIBLINGS = 3
_MAX_CACHED_LEAVES = 12  # larger columns take too much memory


@dataclass
class Resubstitution:
    """Optimises ``network`` in place, preserving its output functions.

    Attributes
    ----------
    fan_in
        The maximum number of inputs per neuron.
    effort
        The remaining refit budget. A unit is about 0.1 ms, but is estimated from operation counts,
        so results are deterministic.
    cares
        The care set column of each output. If given, neurons are refitted over the whole truth
        table; otherwise over a local window.
    max_depth
        If given, no removal makes the network deeper than this.
    """

    network: ThresholdNetwork
    fan_in: int
    effort: int
    cares: list[int] | None = None
    max_depth: int | None = None

    def __post_init__(self) -> None:
        self._outputs = {x >> 1 for x in self.network.outputs}
        self._bounds: DepthBounds | None = None
        self._fits: dict[tuple[object, ...], Coefficients | None] = {}

    def remove_neurons(self, nodes: Iterable[int] | None = None) -> bool:
        """Try to remove each of ``nodes`` (default: all). Return whether any was removed."""
        network, before = self.network, len(self.network.neurons)
        self._outputs = {x >> 1 for x in network.outputs}
        if self.max_depth is not None:
            self._bounds = DepthBounds(network, self.max_depth)
        nodes = network.sort_neurons() if nodes is None else nodes
        for node in sorted(nodes, key=lambda x: len(network.readers[x])):
            if node in network.neurons and node not in self._outputs:
                self._try_remove_neuron(node)
            if self.effort > 0 and self._is_private(node):
                self._try_join_siblings(node)
        network.simplify()
        return len(network.neurons) < before

    def remove_until_stable(self) -> None:
        """Repeat :meth:`remove_neurons` until it removes no neuron."""
        while self.remove_neurons():
            pass

    def _try_remove_neuron(self, node: int) -> None:
        network, neurons, bounds = self.network, self.network.neurons, self._bounds
        originals = {reader: neurons[reader] for reader in sorted(network.readers[node])}
        merges = {}
        for reader, neuron in originals.items():
            if replacement := merge_neurons(neuron, node, neurons[node], self.fan_in):
                merges[reader] = replacement
            elif not self._try_refit_in_place(reader, {node}):
                for restored in originals.keys() - merges.keys():
                    network.set_neuron(restored, originals[restored])
                if bounds:
                    bounds.roll_back()
                return
        for reader, neuron in merges.items():
            network.set_neuron(reader, neuron)
        self._commit([node, *(x for neuron in originals.values() for x in neuron.weights)])

    def _is_private(self, node: int) -> bool:
        """Return whether ``node`` is a neuron that has one reader and drives no output."""
        is_internal = node in self.network.neurons and node not in self._outputs
        return is_internal and len(self.network.readers[node]) == 1

    def _try_join_siblings(self, node: int) -> None:
        """Replace ``node`` and another private fan-in of its reader by one neuron.

        This applies where the reader depends only on the AND or the OR of the two.
        """
        network, neurons = self.network, self.network.neurons
        (reader,) = network.readers[node]
        original, fanins = neurons[reader], neurons[node].weights.keys()
        overlaps = {
            x: len(fanins & neurons[x].weights.keys())
            for x in original.weights
            if x < node and self._is_private(x)
        }
        for sibling in sorted(overlaps, key=lambda x: -overlaps[x])[:_MAX_SIBLINGS]:
            joined = network.allocate_node()
            if not overlaps[sibling] or not (gates := factor_pair(original, node, sibling, joined)):
                continue
            network.set_neuron(joined, gates[0])
            network.set_neuron(reader, gates[1])
            if self._bounds:
                self._bounds.required[joined] = self._bounds.required[reader] - 1
            if self._try_refit_in_place(joined, {node, sibling}):
                self._commit([node, sibling])
                return
            network.set_neuron(reader, original)
            network.remove_neuron(joined)

    def _try_refit_in_place(self, node: int, excluded: set[int]) -> bool:
        """Refit ``node`` without ``excluded`` within the depth bounds. Return True on success."""
        if bounds := self._bounds:
            neuron = self.refit_neuron(node, excluded, bounds.arrival, bounds.required[node])
        else:
            neuron = self.refit_neuron(node, excluded)
        if neuron:
            self.network.set_neuron(node, neuron)
            if bounds:
                bounds.update(node)
        return neuron is not None

    def _commit(self, candidates: list[int]) -> None:
        """Complete an edit: remove the ``candidates`` and their fan-ins that became unused."""
        network = self.network
        for x in candidates:
            if x in network.neurons and not network.readers[x] and x not in self._outputs:
                candidates += network.remove_neuron(x).weights
        if self._bounds:
            self._bounds.commit()

    def refit_neuron(
        self,
        node: int,
        excluded: set[int],
        depths: Mapping[int, int] | None = None,
        max_depth: int = 0,
    ) -> ThresholdGate | None:
        """Return a gate for ``node`` that reads none of its fan-ins ``excluded``, or None.

        If ``depths`` is given, the gate reads only signals whose depth is below ``max_depth``.
        """
        network = self.network
        if self.effort <= 0:
            return None
        if self.cares is None:
            window = build_local_window(network, node, excluded)
        else:
            window = build_global_window(network, node, excluded, self.cares)
        if window is None:
            return None

        replaced = {node, *excluded}

        def get_signal_cost(signal: int) -> int:
            if signal in network.inputs:
                return _INPUT_COST
            readers = network.readers[signal]
            shared = not readers <= replaced
            return _SHARED_COST if shared or signal in self._outputs else _PRIVATE_COST

        signals = {
            x: column
            for x, column in window.signals.items()
            if depths is None or depths[x] < max_depth
        }
        evaluated_count = len(window.signals if self.cares is None else network.neurons)
        self.effort -= (10 + evaluated_count) * (4 + (1 << window.leaf_count >> 11)) // 20
        replacement = self._fit_window(window, signals, tuple(map(get_signal_cost, signals)))
        if replacement is None:
            return None
        neuron = ThresholdGate.from_coefficients((2 * x for x in signals), replacement)
        return minimize_weights(neuron) if len(neuron.weights) <= self.fan_in else None

    def _fit_window(
        self, window: Window, signals: dict[int, int], costs: tuple[int, ...]
    ) -> Coefficients | None:
        """Fit a neuron on ``signals``. Windows recur, so results are cached and charged once."""
        problem = window.leaf_count, window.on_set, window.off_set, tuple(signals.values()), costs
        if problem in self._fits:
            return self._fits[problem]
        coefficients, effort = fit_sparse_neuron(*problem)
        self.effort -= effort
        if window.leaf_count <= _MAX_CACHED_LEAVES:
            self._fits[problem] = coefficients
        return coefficients
