"""Assigns the neurons of a network to lanes, and their weights to memory addresses."""

from collections.abc import Iterator
from typing import NamedTuple

from ...backprop_parameters import BackpropParameters

MAX_DEFAULT_MULTIPLIERS = 64
MAX_WEIGHTS_PER_MULTIPLIER = 256


class LayerSchedule(NamedTuple):
    """A layer's size, its groups, and the index of its first input in the operand memory."""

    neuron_count: int
    fan_in: int
    first_group: int
    last_group: int
    first_operand: int

    @property
    def group_count(self) -> int:
        return self.last_group - self.first_group + 1


class NeuronLocation(NamedTuple):
    group: int
    lane: int
    fan_in: int


def choose_multiplier_count(parameters: BackpropParameters) -> int:
    """Return the default: a power of two that leaves each multiplier at most 256 weights."""
    required = -(-parameters.weight_count // MAX_WEIGHTS_PER_MULTIPLIER)
    widest_layer = max(map(len, parameters.layer_weights))
    return min(1 << (required - 1).bit_length(), MAX_DEFAULT_MULTIPLIERS, widest_layer)


class NeuronSchedule:
    """Splits each layer into *groups* of ``lane_count`` neurons, which are computed in parallel.

    Groups are numbered across all layers. Lanes beyond the end of a layer hold weights of 0.

    Attributes
    ----------
    layers : list of LayerSchedule
    group_addresses : list of int
        The address of each group's biases. Its weights follow them.
    depth : int
        The number of words in each lane's weight memory.
    operand_count : int
        The number of inputs and hidden neurons.
    """

    def __init__(self, parameters: BackpropParameters, lane_count: int) -> None:
        self.lane_count, self._parameters = lane_count, parameters
        self.layers: list[LayerSchedule] = []
        self.group_addresses: list[int] = []
        self.depth = self.operand_count = 0
        for rows, fan_in in zip(parameters.layer_weights, parameters.layer_fan_ins, strict=True):
            first_group = len(self.group_addresses)
            for _ in range(0, len(rows), lane_count):
                self.group_addresses.append(self.depth)
                self.depth += fan_in + 1
            last_group = len(self.group_addresses) - 1
            self.layers.append(
                LayerSchedule(len(rows), fan_in, first_group, last_group, self.operand_count)
            )
            self.operand_count += fan_in

    @property
    def group_count(self) -> int:
        return len(self.group_addresses)

    @property
    def backward_lane_count(self) -> int:
        """The number of lanes with a neuron behind the first layer, which propagate errors."""
        return min(self.lane_count, max(layer.neuron_count for layer in self.layers[1:]))

    def can_overlap_groups(self, layer: LayerSchedule) -> bool:
        """Return whether a group's sums, one per cycle, leave before the next group's arrive."""
        return layer.fan_in + 1 >= self.lane_count

    def count_last_group_neurons(self, layer: LayerSchedule) -> int:
        return (layer.neuron_count - 1) % self.lane_count + 1

    def iter_locations(self) -> Iterator[NeuronLocation]:
        """Yield the location of each neuron, layer by layer."""
        for layer in self.layers:
            for neuron in range(layer.neuron_count):
                group, lane = divmod(neuron, self.lane_count)
                yield NeuronLocation(layer.first_group + group, lane, layer.fan_in)

    def build_lane_contents(self) -> list[list[int]]:
        """Return the initial weight at each address of each lane."""
        contents = [[0] * self.depth for _ in range(self.lane_count)]
        rows = (row for layer in self._parameters.layer_weights for row in layer)
        for (group, lane, _), row in zip(self.iter_locations(), rows, strict=True):
            address = self.group_addresses[group]
            contents[lane][address : address + len(row)] = row
        return contents
