"""Moves neurons' thresholds between two integer sums, for drawing their decision regions."""

from collections.abc import Iterable

from perceptron_hdl.circuit import Neuron, Node

from ..model.model import Model


def center_thresholds(model: Model, nodes: Iterable[Node]) -> Model:
    """Return ``model`` with the threshold of each neuron in ``nodes`` moved by half a sum code.

    Every input code keeps its output, and none lies on a neuron's boundary any more. The threshold
    of a hidden neuron is the sum of a training row, so its boundary would pass through that row.
    """
    rows = {}
    for node in nodes:
        if isinstance(node, Neuron):
            bias, *weights = model.row(node)
            half_code = model.get_sum_unit(node) / 2
            rows[node.name] = [bias + half_code if node.tie else bias - half_code, *weights]
    return model.replace_weights(rows) if rows else model
