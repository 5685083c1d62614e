"""Reduction of a network's depth by one level, with few additional neurons."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .neuron_rebuilding import Replacement, collapse_late_fanins, resynthesize_cone
from .resubstitution import Resubstitution
from .threshold_network import ThresholdGate, ThresholdNetwork

_COLLAPSE_EFFORT, _RESYNTHESIS_EFFORT = 15, 30


class _Plan(NamedTuple):
    """A way to lower one neuron's depth by 1.

    Attributes
    ----------
    cost
        The estimated number of added neurons, with a share of those of ``prerequisites``.
    prerequisites
        The nodes whose own plans must also be applied.
    """

    cost: float
    replacement: Replacement
    prerequisites: list[int]


@dataclass
class DepthReduction:
    """Shortens the critical paths of the network of ``resubstitution`` in place.

    Attributes
    ----------
    resubstitution
        Provides the network, the fan-in limit and the effort budget.
    """

    resubstitution: Resubstitution

    def refit_critical_neurons(self) -> None:
        """Move neurons on critical paths to earlier signals, wherever that adds no neuron."""
        network, has_changed = self.resubstitution.network, True
        while has_changed and self.resubstitution.effort > 0:
            has_changed, depths = False, network.compute_depths()
            required = network.compute_required_depths(max(depths.values(), default=0))
            for node in network.sort_neurons():
                is_critical = depths[node] == required[node]
                depths[node] = network.neurons[node].compute_depth(depths)
                if not is_critical or depths[node] == 1:
                    continue
                if neuron := self._refit_earlier(node, depths, depths[node] - 1):
                    network.set_neuron(node, neuron)
                    depths[node], has_changed = neuron.compute_depth(depths), True
            network.simplify()

    def _refit_earlier(
        self, node: int, depths: dict[int, int], max_depth: int
    ) -> ThresholdGate | None:
        """Return a gate for ``node`` on existing signals whose depth is below ``max_depth``."""
        fanins = self.resubstitution.network.neurons[node].weights
        late_fanins = {x for x in fanins if depths[x] >= max_depth}
        return self.resubstitution.refit_neuron(node, late_fanins, depths, max_depth)

    def remove_level(self) -> list[int]:
        """Lower by 1 the depth of each critical output where that is possible.

        Returns the neurons that were changed or added.
        """
        network = self.resubstitution.network
        plans, outputs = self._plan_critical_neurons(network)
        changed = []
        queue = [node for node in outputs if node in plans]
        for node in queue:
            if plan := plans.pop(node, None):
                gates = plan.replacement.added | {node: plan.replacement.root}
                for target, neuron in gates.items():
                    network.set_neuron(target, neuron)
                    changed.append(target)
                queue += plan.prerequisites
        network.simplify()
        return changed

    def _plan_critical_neurons(
        self, network: ThresholdNetwork
    ) -> tuple[dict[int, _Plan], list[int]]:
        """Return the cheapest plans of the critical neurons, and the critical outputs."""
        depths = network.compute_depths()
        max_depth = max(depths.values(), default=0)
        required = network.compute_required_depths(max_depth)
        critical = [node for node in network.sort_neurons() if depths[node] == required[node]]
        fanout_counts = Counter(
            x
            for node in critical
            for x in network.neurons[node].weights
            if depths[x] == depths[node] - 1
        )
        outputs = {x >> 1 for x in network.outputs}
        plans: dict[int, _Plan] = {}
        planned_depths = depths.copy()

        def evaluate(node: int, replacement: Replacement) -> _Plan:
            deadlines = replacement.compute_leaf_deadlines(depths[node] - 1)
            prerequisites = [x for x, deadline in deadlines.items() if depths[x] > deadline]
            cost = sum(max(plans[x].cost, 0) / (fanout_counts[x] or 1) for x in prerequisites)
            freed_count = _count_freed_neurons(network, node, outputs | deadlines.keys())
            return _Plan(cost + len(replacement.added) - freed_count, replacement, prerequisites)

        for node in critical:
            if (target_depth := depths[node] - 1) == 0:
                continue
            neuron, candidates = network.neurons[node], []
            if neuron.compute_depth(planned_depths) <= target_depth:
                candidates.append(evaluate(node, Replacement(network, planned_depths, neuron)))
            for assumed_depths in depths, planned_depths:
                for replacement in self._generate_replacements(node, assumed_depths, target_depth):
                    candidates.append(evaluate(node, replacement))
                    if candidates[-1].cost <= 0:
                        break
                if candidates:
                    plans[node] = min(candidates, key=lambda plan: plan.cost)
                    planned_depths[node] = target_depth
                    break
        return plans, [node for node in critical if depths[node] == max_depth]

    def _generate_replacements(
        self, node: int, depths: dict[int, int], max_depth: int
    ) -> Iterator[Replacement]:
        """Yield implementations of ``node`` within ``max_depth``, the cheaper methods first."""
        network, fan_in = self.resubstitution.network, self.resubstitution.fan_in
        if self.resubstitution.effort <= 0:
            return
        self.resubstitution.effort -= _COLLAPSE_EFFORT
        yield from collapse_late_fanins(network, node, depths, max_depth, fan_in)
        if neuron := self._refit_earlier(node, depths, max_depth):
            yield Replacement(network, depths, neuron)
        self.resubstitution.effort -= _RESYNTHESIS_EFFORT
        if replacement := resynthesize_cone(network, node, depths, max_depth, fan_in):
            yield replacement


def _count_freed_neurons(network: ThresholdNetwork, node: int, kept: set[int]) -> int:
    """Count the neurons outside ``kept`` that only the present gate of ``node`` depends on."""
    freed, lost_readers = [node], Counter[int]()
    for reader in freed:
        for x in network.neurons[reader].weights:
            lost_readers[x] += 1
            is_unused = lost_readers[x] == len(network.readers[x])
            if is_unused and x in network.neurons and x not in kept:
                freed.append(x)
    return len(freed) - 1
