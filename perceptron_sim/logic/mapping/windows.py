"""Windows for resubstitution: truth tables of the logic around a neuron."""

from typing import NamedTuple

from ...model.input_vectors import MAX_TABLE_INPUTS
from ..bit_columns import build_input_columns
from .threshold_network import ThresholdNetwork

_MAX_LEAVES = 12  # a window grows to this many, though it may start with more
_MAX_SIGNALS = 40
_MAX_READERS = 60  # a signal with more readers than this is not searched for neurons to read


class Window(NamedTuple):
    """A neuron's on-set, off-set and candidate fan-ins, as columns over ``leaf_count`` leaves."""

    leaf_count: int
    on_set: int
    off_set: int
    signals: dict[int, int]


def build_local_window(network: ThresholdNetwork, target: int, excluded: set[int]) -> Window | None:
    """Build a window from the fan-in cone of ``target`` and the neurons computable from it.

    The fan-ins ``excluded`` are expanded and are not candidates. Returns None above
    ``MAX_TABLE_INPUTS`` leaves.
    """
    neurons = network.neurons
    interior = {target, *excluded}
    leaves = {x for node in interior for x in neurons[node].weights} - interior
    if len(leaves) > MAX_TABLE_INPUTS:
        return None
    while len(interior) < _MAX_SIGNALS // 2:
        known = interior | leaves
        costs = [(len(neurons[x].weights.keys() - known) - 1, x) for x in leaves if x in neurons]
        added, node = min(costs, default=(MAX_TABLE_INPUTS, 0))
        if added > 0 and len(leaves) + added > _MAX_LEAVES:
            break
        interior.add(node)
        leaves = (leaves | neurons[node].weights.keys()) - interior

    inputs, ones = build_input_columns(len(leaves))
    columns = dict(zip(sorted(leaves), inputs, strict=True))

    def evaluate(node: int) -> int:
        if node not in columns:
            for source in neurons[node].weights:
                evaluate(source)
            columns[node] = neurons[node].evaluate_columns(columns, ones)
        return columns[node]

    on_set = evaluate(target)
    del columns[target]
    queue = list(columns)
    for node in queue:
        if len(network.readers[node]) <= _MAX_READERS:
            for reader in sorted(network.readers[node]):
                fits = reader not in columns and neurons[reader].weights.keys() <= columns.keys()
                if fits and reader != target and len(columns) < _MAX_SIGNALS:
                    evaluate(reader)
                    queue.append(reader)
    signals = {x: column for x, column in columns.items() if x not in excluded}
    return Window(len(leaves), on_set, on_set ^ ones, signals)


def build_global_window(
    network: ThresholdNetwork, target: int, excluded: set[int], cares: list[int]
) -> Window | None:
    """Build a window for ``target`` over all inputs of ``network``, without ``excluded``.

    Rows on which no output observes ``target`` within its ``cares`` are don't-cares.
    """
    inputs, ones = build_input_columns(len(network.inputs))
    columns = {0: 0} | dict(zip(network.inputs, inputs, strict=True))
    order = network.sort_neurons()
    if target not in order:
        return None
    for node in order:
        columns[node] = network.neurons[node].evaluate_columns(columns, ones)
    flipped, fanout_cone = columns | {target: columns[target] ^ ones}, {target}
    for node in order:
        if not fanout_cone.isdisjoint(network.neurons[node].weights):
            flipped[node] = network.neurons[node].evaluate_columns(flipped, ones)
            fanout_cone.add(node)
    observable = 0
    for literal, care in zip(network.outputs, cares, strict=True):
        observable |= (columns[literal >> 1] ^ flipped[literal >> 1]) & care
    signals = {x: c for x, c in columns.items() if x and x not in fanout_cone and x not in excluded}
    on_set = columns[target] & observable
    return Window(len(network.inputs), on_set, observable ^ on_set, signals)
