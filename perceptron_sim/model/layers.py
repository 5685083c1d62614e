"""The layers of a model. Each maps tensors of signals to a tensor, by adding nodes to a circuit.

Weights, biases and table entries are integer codes. A *unit* is the real value of code 1, and is
tracked for each element of a tensor. A parameter that is given *per element* has one value, one
value for each index of the last axis, or one value for each element in row-major order.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import cycle, islice
from math import prod
from operator import mul, or_
from typing import Literal, NamedTuple, Self, assert_never, override

import numpy as np

from perceptron_hdl import Range
from perceptron_hdl.circuit import (
    Argmax,
    Clip,
    Lookup,
    Neuron,
    Product,
    RangeCheck,
    Register,
    Requantize,
    Sum,
)
from perceptron_hdl.feature_maps import make_bipolar_level, make_pair_nodes

from .lowering import ONE, Lowering, SumScale, Tensor, check_connection_count, make_tensor

INPUT = "input"
"""The name by which a layer's ``sources`` refer to the vector of the model's inputs."""


@dataclass(frozen=True)
class Layer(ABC):
    """One step of a model.

    Parameters
    ----------
    name
        The name of the layer and of its result. It is unique in the model.
    sources
        The names of the earlier layers that it reads. The default is the preceding layer.
    signal_names
        The name of each node that it adds. The default is ``{name}_{index}``, or ``name`` for a
        single node.
    """

    name: str
    _: KW_ONLY
    sources: tuple[str, ...] = ()
    signal_names: tuple[str, ...] = ()

    @abstractmethod
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        """Add nodes to ``lowering`` and return the result. ``operands`` are the ``sources``."""

    def _get_signal_names(self, count: int, default: Sequence[str] | None = None) -> Sequence[str]:
        if self.signal_names:
            if len(self.signal_names) != count:
                raise ValueError(f"signal_names needs {count} names, not {len(self.signal_names)}")
            return self.signal_names
        if default is not None:
            return default
        return [self.name] if count == 1 else [f"{self.name}_{index}" for index in range(count)]

    def _iter_elements(self, x: Tensor) -> Iterator[tuple[str, str]]:
        """Pair the name of each element of the result with the same element of ``x``."""
        return zip(self._get_signal_names(x.size), x.flat, strict=True)

    def _make_result(self, shape: tuple[int, ...]) -> Tensor:
        return make_tensor(self._get_signal_names(prod(shape)), shape)


class NeuronCodes(NamedTuple):
    """A neuron's weight codes, its ``bias`` in codes of its sum, and its weight ``unit``."""

    weights: tuple[int, ...]
    bias: int
    unit: Fraction


def _get_single_operand(operands: Sequence[Tensor]) -> Tensor:
    if len(operands) != 1:
        raise ValueError(f"it takes one source, not {len(operands)}")
    return operands[0]


def _broadcast_operands(operands: Sequence[Tensor]) -> Sequence[Tensor]:
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    check_connection_count(prod(shape) * len(operands))
    return np.broadcast_arrays(*operands)


def _expand_parameter[T](name: str, values: Sequence[T], shape: tuple[int, ...]) -> list[T]:
    """Repeat a per-element parameter for each element of a tensor of ``shape``."""
    if len(values) not in (1, shape[-1], prod(shape)):
        raise ValueError(f"{name} has {len(values)} values, which does not fit the shape {shape}")
    return list(islice(cycle(values), prod(shape)))


def _check_units(*units: Fraction) -> None:
    if any(unit <= 0 for unit in units):
        raise ValueError(f"a unit must be positive, such as 1/10, not {min(units)}")


@dataclass(frozen=True)
class DenseLayer(Layer):
    """``bias + Σ weight·x`` for each neuron, along the last axis of the source.

    Parameters
    ----------
    weights
        A row of weight codes for each neuron.
    biases
        Each neuron's bias, in codes of its sum. The unit of the sum is the weight unit times the
        largest unit that divides the units of all inputs.
    weight_units
        The value of weight code 1: for all neurons, or for each.
    taps
        For a sparse layer, the input index of each weight. By default a row covers all inputs.
    """

    weights: tuple[tuple[int, ...], ...]
    biases: tuple[int, ...]
    weight_units: tuple[Fraction, ...] = (ONE,)
    taps: tuple[tuple[int, ...], ...] = ()

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x, neuron_count = _get_single_operand(operands), len(self.weights)
        self._check_sizes(x)
        units = _expand_parameter("weight_units", self.weight_units, (neuron_count,))
        result = self._make_result((*x.shape[:-1], neuron_count))
        for position in np.ndindex(x.shape[:-1]):
            vector = tuple(x[position])
            input_unit, vector_alignments = lowering.align_units(vector)
            for index, name in enumerate(result[position]):
                inputs, alignments = vector, vector_alignments
                if self.taps:
                    inputs = tuple(vector[tap] for tap in self.taps[index])
                    alignments = alignments and tuple(alignments[tap] for tap in self.taps[index])
                node = self._make_node(name, inputs, index)
                if alignments:
                    weights = tuple(map(mul, node.weights, alignments, strict=True))
                    node = replace(node, weights=weights)
                lowering.add_sum(node, SumScale(units[index], input_unit, alignments))
        return result

    def _check_sizes(self, x: Tensor) -> None:
        neuron_count = len(self.weights)
        if not neuron_count or len(self.biases) != neuron_count:
            raise ValueError("it needs at least one neuron, and one bias for each neuron")
        if len(self.taps) not in (0, neuron_count):
            raise ValueError(f"taps needs {neuron_count} rows, not {len(self.taps)}")
        if any(not 0 <= tap < x.shape[-1] for row in self.taps for tap in row):
            raise ValueError(f"taps must be input indices from 0 to {x.shape[-1] - 1}")
        _check_units(*self.weight_units)
        check_connection_count(prod(x.shape[:-1]) * (neuron_count + sum(map(len, self.weights))))

    def _make_node(self, name: str, inputs: tuple[str, ...], index: int) -> Sum:
        return Sum(name, inputs, self.weights[index], self.biases[index])

    def replace_neurons(self, neurons: Mapping[int, NeuronCodes]) -> Self:
        """Return the layer with new codes for the neurons at the given indices."""
        units = _expand_parameter("weight_units", self.weight_units, (len(self.weights),))
        weights, biases = list(self.weights), list(self.biases)
        for index, neuron in neurons.items():
            weights[index], biases[index], units[index] = neuron
        if units.count(units[0]) == len(units):
            units = units[:1]
        return replace(self, weights=(*weights,), biases=(*biases,), weight_units=(*units,))


@dataclass(frozen=True)
class PerceptronLayer(DenseLayer):
    """A dense layer with a step activation: 1 for a positive sum, and ``tie`` for a sum of 0."""

    tie: Literal[0, 1] = 0

    @override
    def _make_node(self, name: str, inputs: tuple[str, ...], index: int) -> Sum:
        return Neuron(name, inputs, self.weights[index], self.biases[index], self.tie)


@dataclass(frozen=True)
class AffineLayer(Layer):
    """``gain·x + offset`` for each element, as in input scaling or batch normalization.

    Parameters
    ----------
    gains, gain_units
        Per element, the gain's code and the value of gain code 1.
    offsets
        Per element, in codes of the result, whose unit is the gain's times the source's.
    """

    gains: tuple[int, ...]
    offsets: tuple[int, ...] = (0,)
    gain_units: tuple[Fraction, ...] = (ONE,)

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        _check_units(*self.gain_units)
        gains = _expand_parameter("gains", self.gains, x.shape)
        offsets = _expand_parameter("offsets", self.offsets, x.shape)
        units = _expand_parameter("gain_units", self.gain_units, x.shape)
        for index, (name, source) in enumerate(self._iter_elements(x)):
            scale = SumScale(units[index], lowering.signal_units[source])
            lowering.add_sum(Sum(name, (source,), (gains[index],), offsets[index]), scale)
        return self._make_result(x.shape)


@dataclass(frozen=True)
class ClipLayer(Layer):
    """The activation ``min(max(x, low), high)``. The defaults give ReLU.

    The bounds are real values, or None for no bound. They are rounded to each element's unit.
    """

    low: Fraction | None = Fraction(0)
    high: Fraction | None = None

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        for name, source in self._iter_elements(x):
            unit = lowering.signal_units[source]
            low = None if self.low is None else round(self.low / unit)
            high = None if self.high is None else round(self.high / unit)
            lowering.add_node(Clip(name, (source,), low, high), unit)
        return self._make_result(x.shape)


@dataclass(frozen=True)
class RequantizeLayer(Layer):
    """Narrows each element: drops ``shifts`` low bits, and saturates at ``lows`` and ``highs``.

    All three are per element, and the limits are codes of the result. The shift rounds toward
    negative infinity, and multiplies the unit by ``2**shift``. The float reference skips the layer.
    """

    shifts: tuple[int, ...]
    lows: tuple[int, ...]
    highs: tuple[int, ...]

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        shifts = _expand_parameter("shifts", self.shifts, x.shape)
        lows = _expand_parameter("lows", self.lows, x.shape)
        highs = _expand_parameter("highs", self.highs, x.shape)
        for index, (name, source) in enumerate(self._iter_elements(x)):
            node = Requantize(name, (source,), shifts[index], lows[index], highs[index])
            lowering.add_node(node, lowering.signal_units[source] * Fraction(2) ** node.shift)
        return self._make_result(x.shape)


@dataclass(frozen=True)
class TableLayer(Layer):
    """Any activation, such as tanh or GELU, as a lookup table on each element's code.

    Parameters
    ----------
    first_code
        The input code of the first entry. The table must cover the range of the source, whose
        elements must share one unit.
    entries, unit
        The output codes, and the value of code 1. The float reference interpolates linearly.
    """

    first_code: int
    entries: tuple[int, ...]
    unit: Fraction = ONE

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        _check_units(self.unit)
        lowering.get_shared_unit(list(x.flat))
        for name, source in self._iter_elements(x):
            lowering.add_node(Lookup(name, (source,), self.first_code, self.entries), self.unit)
        return self._make_result(x.shape)


@dataclass(frozen=True)
class AddLayer(Layer):
    """The exact elementwise sum of the sources, which are broadcast as in NumPy.

    ``gains`` holds an integer factor for each source, such as −1 to subtract it. The default is 1.
    """

    gains: tuple[int, ...] = ()

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        terms = _broadcast_operands(operands)
        gains = _expand_parameter("gains", self.gains or (1,), (len(terms),))
        result = self._make_result(terms[0].shape)
        for name, *inputs in zip(result.flat, *(term.flat for term in terms), strict=True):
            _add_aligned_sum(lowering, name, inputs, gains, ONE)
        return result


@dataclass(frozen=True)
class MeanLayer(Layer):
    """The exact mean along the last axis, which keeps a length of 1. It divides only the unit."""

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        result, length = self._make_result((*x.shape[:-1], 1)), x.shape[-1]
        for name, inputs in zip(result.flat, x.reshape(-1, length).tolist(), strict=True):
            _add_aligned_sum(lowering, name, inputs, [1] * length, Fraction(1, length))
        return result


def _add_aligned_sum(
    lowering: Lowering, name: str, inputs: Sequence[str], gains: Sequence[int], gain_unit: Fraction
) -> None:
    input_unit, alignments = lowering.align_units(inputs)
    weights = tuple(map(mul, gains, alignments, strict=True) if alignments else gains)
    lowering.add_sum(Sum(name, (*inputs,), weights), SumScale(gain_unit, input_unit, alignments))


@dataclass(frozen=True)
class MultiplyLayer(Layer):
    """The exact elementwise product of two sources, which are broadcast as in NumPy."""

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        if len(operands) != 2:
            raise ValueError(f"it takes two sources, not {len(operands)}")
        left, right = _broadcast_operands(operands)
        result, units = self._make_result(left.shape), lowering.signal_units
        for name, a, b in zip(result.flat, left.flat, right.flat, strict=True):
            lowering.add_node(Product(name, (a, b)), units[a] * units[b])
        return result


@dataclass(frozen=True)
class GatherLayer(Layer):
    """Rearranges signals without any logic: reshape, transpose, slice, split or concatenate.

    Parameters
    ----------
    shape
        The shape of the result. The default is a vector.
    indices
        For each element of the result, its index in the flattened and concatenated sources. The
        default is all of them in order.
    """

    shape: tuple[int, ...] = ()
    indices: tuple[int, ...] = ()

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        check_connection_count(sum(operand.size for operand in operands))
        signals = np.concatenate([operand.ravel() for operand in operands])
        if any(not 0 <= index < len(signals) for index in self.indices):
            raise ValueError(f"indices must be from 0 to {len(signals) - 1}")
        if self.indices:
            signals = signals[list(self.indices)]
        return signals.reshape(self.shape or -1)


@dataclass(frozen=True)
class ArgmaxLayer(Layer):
    """The index of the largest element, where all share one unit. The lowest index wins a tie."""

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        inputs, result = tuple(_get_single_operand(operands).flat), self._make_result((1,))
        lowering.get_shared_unit(inputs)
        lowering.add_node(Argmax(result[0], inputs))
        return result


@dataclass(frozen=True)
class RangeCheckLayer(Layer):
    """One bit, which is 1 if any element's code is outside its per-element limits."""

    lows: tuple[int, ...]
    highs: tuple[int, ...]

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x, result = _get_single_operand(operands), self._make_result((1,))
        lows = _expand_parameter("lows", self.lows, x.shape)
        highs = _expand_parameter("highs", self.highs, x.shape)
        bounds = tuple(map(Range, lows, highs, strict=True))
        lowering.add_node(RangeCheck(result[0], tuple(x.flat), bounds))
        return result


@dataclass(frozen=True)
class BipolarLayer(Layer):
    """Maps logic values 0 and 1 to −1 and +1. An element is named ``{source}_level``."""

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x = _get_single_operand(operands)
        levels = [make_bipolar_level(source) for source in x.flat]
        names = self._get_signal_names(x.size, [node.name for node in levels])
        for name, node in zip(names, levels, strict=True):
            lowering.add_sum(replace(node, name=name), SumScale(ONE, ONE))
        return make_tensor(names, x.shape)


@dataclass(frozen=True)
class PairsLayer(Layer):
    """The elements of the source, then the product of each pair: (1, 2), (1, 3), …, (2, 3), …

    The source's unit must be ``2**-n``. Its elements are shifted to the unit of the products.
    """

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        inputs = tuple(_get_single_operand(operands).flat)
        unit = lowering.get_shared_unit(inputs)
        if unit.numerator != 1 or unit.denominator.bit_count() != 1:
            raise ValueError(f"the unit of its source must be 1, 1/2, 1/4, …, not {unit}")
        code_range = Range.from_shape(reduce(or_, lowering.compute_ranges(inputs)).shape)
        nodes = make_pair_nodes(inputs, unit.denominator.bit_length() - 1, code_range)
        names = self._get_signal_names(len(nodes), [node.name for node in nodes])
        for name, node in zip(names, nodes, strict=True):
            lowering.add_node(replace(node, name=name), unit * unit)
        return make_tensor([*inputs, *names] if unit == 1 else names)


type NetlistNode = Sum | Neuron | Product | Requantize | Argmax | Register


@dataclass(frozen=True)
class NetlistLayer(Layer):
    """Nodes in any topology, such as a logic circuit. They keep their own names.

    Parameters
    ----------
    inputs
        The names by which ``nodes`` refer to the elements of the source.
    nodes
        In evaluation order, as in a ``Circuit``.
    outputs
        The signals that form the result.
    weight_units
        The value of weight code 1, for each sum or neuron where that is not 1. The inputs of such
        a node must share one unit.
    """

    inputs: tuple[str, ...]
    nodes: tuple[NetlistNode, ...]
    outputs: tuple[str, ...]
    weight_units: Mapping[str, Fraction]

    @override
    def lower(self, lowering: Lowering, operands: Sequence[Tensor]) -> Tensor:
        x, units = _get_single_operand(operands), lowering.signal_units
        if x.size != len(self.inputs):
            raise ValueError(f"it has {len(self.inputs)} inputs, and its source has {x.size}")
        _check_units(*self.weight_units.values())
        pairs = zip(self.inputs, x.flat, strict=True)
        bindings = {name: signal for name, signal in pairs if name != signal}
        for node in self.nodes:
            if bindings:
                inputs = tuple(bindings.get(name, name) for name in node.inputs)
                node = replace(node, inputs=inputs)  # type: ignore[arg-type]
            # An input without a unit yet is part of a register loop, or an error in the circuit.
            input_unit = units.get(node.inputs[0], ONE) if node.inputs else ONE
            match node:
                case Sum():
                    weight_unit = self.weight_units.get(node.name, ONE)
                    lowering.add_sum(node, SumScale(weight_unit, input_unit))
                case Product():
                    lowering.add_node(node, input_unit * units.get(node.inputs[1], ONE))
                case Requantize():
                    lowering.add_node(node, input_unit * Fraction(2) ** node.shift)
                case Argmax():
                    lowering.add_node(node)
                case Register():
                    lowering.add_node(node, input_unit)
                case _:
                    assert_never(node)
        outputs = [bindings.get(name, name) for name in self.outputs]
        if unknown := [name for name in outputs if name not in units]:
            raise ValueError(f"it has no signal called {unknown[0]!r}")
        return make_tensor(outputs)

    def replace_neurons(self, neurons: Mapping[str, NeuronCodes]) -> Self:
        """Return the layer with new codes for the named sums and neurons."""
        nodes = tuple(
            replace(node, weights=neurons[node.name].weights, bias=neurons[node.name].bias)
            if isinstance(node, Sum) and node.name in neurons
            else node
            for node in self.nodes
        )
        units = {**self.weight_units, **{name: neuron.unit for name, neuron in neurons.items()}}
        return replace(self, nodes=nodes, weight_units=units)
