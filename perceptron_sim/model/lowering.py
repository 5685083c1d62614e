"""The state that layers share while they are lowered to the nodes of a ``Circuit``."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from perceptron_hdl import Circuit, Format, Range
from perceptron_hdl.circuit import CONSTANTS, Node, Sum

from .code_arrays import Array
from .exact_numbers import find_common_unit

MAX_CONNECTIONS = 1 << 23  # node inputs that one layer may create
ONE = Fraction(1)

type Tensor = Array
"""An object array of signal names."""


def make_tensor(signals: Sequence[str], shape: tuple[int, ...] = (-1,)) -> Tensor:
    return np.array(signals, object).reshape(shape)


def check_connection_count(count: int) -> None:
    if count > MAX_CONNECTIONS:
        raise ValueError(f"a layer has at most {MAX_CONNECTIONS:,} connections; got {count:,}")


class SumScale(NamedTuple):
    """The real values behind the codes of a ``Sum`` or ``Neuron`` node.

    Attributes
    ----------
    weight_unit, input_unit
        The values of weight code 1 and of input code 1. Their product is the unit of the sum.
    alignments
        If the inputs have different units, the factor that converts each to ``input_unit``. The
        node's weights include these factors.
    """

    weight_unit: Fraction
    input_unit: Fraction
    alignments: tuple[int, ...] = ()


class Lowering:
    """The nodes that the layers have produced so far.

    Attributes
    ----------
    signal_units
        The value of code 1 on each signal.
    sum_scales
        The scale of each ``Sum`` and ``Neuron`` node.
    """

    def __init__(self, inputs: tuple[str, ...], input_formats: tuple[Format, ...]) -> None:
        self._inputs, self._input_formats = inputs, input_formats
        units = {number_format: number_format.unit for number_format in set(input_formats)}
        self.nodes: list[Node] = []
        self.signal_units = dict.fromkeys(CONSTANTS, ONE)
        self.signal_units |= zip(inputs, map(units.__getitem__, input_formats), strict=True)
        self.sum_scales: dict[str, SumScale] = {}

    def add_node(self, node: Node, unit: Fraction = ONE) -> None:
        """Append ``node``, whose output code 1 has the value ``unit``."""
        self.nodes.append(node)
        self.signal_units[node.name] = unit

    def add_sum(self, node: Sum, scale: SumScale) -> None:
        """Append a ``Sum`` node, or a ``Neuron`` node, whose output is one bit."""
        self.sum_scales[node.name] = scale
        self.add_node(node, scale.weight_unit * scale.input_unit if type(node) is Sum else ONE)

    def align_units(self, signals: Sequence[str]) -> tuple[Fraction, tuple[int, ...]]:
        """Return a unit for all ``signals``, and each one's factor to it (empty if all are 1)."""
        units = [self.signal_units[signal] for signal in signals] or [ONE]
        if units.count(units[0]) == len(units):
            return units[0], ()
        common_unit = find_common_unit(units)
        return common_unit, tuple(int(unit / common_unit) for unit in units)

    def get_shared_unit(self, signals: Sequence[str]) -> Fraction:
        """Return the unit of ``signals``. Raises ``ValueError`` if they have different units."""
        unit, alignments = self.align_units(signals)
        if alignments:
            raise ValueError("all elements of its source must have the same unit")
        return unit

    def compute_ranges(self, signals: Sequence[str]) -> list[Range]:
        circuit = self.build_circuit((("constant", "0"),))
        return [circuit.ranges[signal] for signal in signals]

    def build_circuit(self, outputs: tuple[tuple[str, str], ...]) -> Circuit:
        return Circuit(self._inputs, tuple(self.nodes), outputs, self._input_formats)
