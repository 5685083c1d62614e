"""Rewrites a feature circuit as tables, which one datapath evaluates row by row."""

from dataclasses import dataclass
from typing import NamedTuple

from ..circuit import Circuit, Neuron, Product, Requantize, Sum
from ..ranges import Range

MAX_TAPS = 8


class ScalingConstants(NamedTuple):
    """``gain·x + offset``, without its ``shift`` lowest bits, clipped to ``low`` and ``high``."""

    gain: int
    offset: int
    shift: int
    low: int
    high: int

    @classmethod
    def from_affine(cls, x: Range, gain: int = 1, offset: int = 0) -> ScalingConstants:
        sum_range = x * Range.from_value(gain) + Range.from_value(offset)
        return cls(gain, offset, 0, sum_range.low, sum_range.high)


class HiddenNeuron(NamedTuple):
    """Gives +1 when ``bias + Σ weight·column ≥ 0``, and otherwise −1."""

    columns: tuple[int, ...]
    weights: tuple[int, ...]
    bias: int


@dataclass(frozen=True)
class FeatureTables:
    """Each input passes through its own steps to become a *column*.

    The features are the ``hidden`` neurons on those columns or, with none, the columns themselves.
    Every input has the same number of steps.
    """

    steps: list[list[ScalingConstants]]
    hidden: list[HiddenNeuron]

    @property
    def needs_scaling(self) -> bool:
        """One step that all inputs share, as bipolar ones do, needs no stage of its own."""
        first, *others = self.steps
        shared = len(first) == 1 and all(steps == first for steps in others)
        return bool(first) and (bool(self.hidden) or not shared)


def build_feature_tables(features: Circuit) -> FeatureTables:
    """Convert ``features`` to tables. Raises ``ValueError`` if the circuit has another form."""
    if any(isinstance(node, Product) for node in features.nodes):
        raise ValueError(
            "the folded core never holds a whole sample, so it cannot form pair features; "
            "use the parallel or the pipelined core"
        )
    neurons = [_get_source_neuron(features, name) for name in features.drivers if features.neurons]
    used_signals = [x for neuron in neurons for x in neuron.inputs] if neurons else features.drivers
    chains = {name: _trace_scaling_chain(features, name) for name in dict.fromkeys(used_signals)}
    by_input = dict(chains.values())
    sources = tuple(chains[name][0] for name in used_signals)
    if len(by_input) < len(chains) or (not neurons and sources != features.inputs):
        raise _make_unsupported_error("it takes one feature from each input, in order")

    # An input that no neuron reads may take any steps. Reusing another's adds no logic.
    default_steps = next(iter(by_input.values()), [])
    depth = max(map(len, by_input.values()), default=0)
    rows = (by_input.get(name, default_steps) for name in features.inputs)
    identity = ScalingConstants.from_affine(features.format.code_range)
    steps = [[identity] * (depth - len(row)) + row for row in rows]

    input_indices = {name: index for index, name in enumerate(features.inputs)}
    hidden = [
        HiddenNeuron(
            tuple(input_indices[chains[x][0]] for x in n.inputs), n.weights, n.bias + n.tie - 1
        )
        for n in neurons
    ]
    return FeatureTables(steps, hidden)


def _get_source_neuron(features: Circuit, name: str) -> Neuron:
    level = features.nodes_by_name.get(name)
    if type(level) is Sum and (level.weights, level.bias) == ((2,), -1):
        neuron = features.nodes_by_name.get(level.inputs[0])
        if isinstance(neuron, Neuron) and len(neuron.inputs) <= MAX_TAPS:
            return neuron
    raise _make_unsupported_error(
        f"{name} is not the ±1 level of a neuron with up to {MAX_TAPS} inputs"
    )


def _trace_scaling_chain(features: Circuit, name: str) -> tuple[str, list[ScalingConstants]]:
    """Return the input that signal ``name`` derives from, and the scaling steps between them."""
    node = features.nodes_by_name.get(name)
    if node is None and name in features.inputs:
        return name, []
    if isinstance(node, Requantize):
        source, steps = _trace_scaling_chain(features, node.inputs[0])
        predecessor = features.nodes_by_name.get(node.inputs[0])
        gain, offset = steps.pop()[:2] if isinstance(predecessor, Sum) else (1, 0)
        left_shift = max(-node.shift, 0)
        step = ScalingConstants(
            gain << left_shift, offset << left_shift, node.shift + left_shift, node.low, node.high
        )
        return source, [*steps, step]
    if type(node) is Sum and len(node.inputs) == 1:
        source, steps = _trace_scaling_chain(features, node.inputs[0])
        step = ScalingConstants.from_affine(
            features.ranges[node.inputs[0]], node.weights[0], node.bias
        )
        return source, [*steps, step]
    raise _make_unsupported_error(f"{name} is not one input, scaled")


def _make_unsupported_error(reason: str) -> ValueError:
    return ValueError(
        f"the folded core cannot make these features: {reason}; "
        "use the parallel or the pipelined core"
    )
