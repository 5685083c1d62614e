"""Formats a circuit's nodes as exact equations in real values, for the header comment."""

from collections.abc import Iterator, Sequence
from decimal import Context, Inexact
from fractions import Fraction
from textwrap import wrap

from perceptron_hdl.circuit import (
    Argmax,
    Neuron,
    Node,
    Product,
    Requantize,
    Sum,
)
from perceptron_hdl.feature_maps import make_bipolar_level

from ...model.model import Model
from ...support.text_formatting import format_count
from .identifiers import to_identifier


class EquationFormatter:
    """Formats the equations of ``model``, whose inputs are called ``inputs``.

    Products, bipolar levels and lossless requantizations are inlined into their readers.

    Attributes
    ----------
    names : dict of str
        The text that refers to each signal in an equation.
    """

    MAX_TERMS = 8192

    def __init__(self, model: Model, inputs: Sequence[str]) -> None:
        self.model, circuit = model, model.circuit
        self.names = {"0": "0", "1": "1", **dict(zip(circuit.inputs, inputs, strict=True))}
        self.names |= {node.name: _format_node_name(node.name) for node in circuit.nodes}
        self._inlined = {node.name for node in circuit.nodes if self._is_inlined(node)}
        for node in circuit.nodes:
            if node.name in self._inlined:
                self.names[node.name] = "*".join(self.names[name] for name in node.inputs)

    def format_circuit(self, outputs: Sequence[str]) -> Iterator[str]:
        """Yield the equation of every node, and of each of ``outputs`` that renames its driver."""
        circuit = self.model.circuit
        yield from self.format_nodes(circuit.nodes)
        for output, driver in zip(outputs, circuit.drivers, strict=True):
            if output != self.names[driver]:
                yield f"  {output} = {self.names[driver]}"

    def format_nodes(self, nodes: Sequence[Node]) -> Iterator[str]:
        """Yield the equations of ``nodes``, or only a count if they exceed ``MAX_TERMS``."""
        listed_nodes = [node for node in nodes if node.name not in self._inlined]
        if sum(len(node.inputs) for node in listed_nodes) > self.MAX_TERMS:
            sums = [node for node in listed_nodes if isinstance(node, Sum)]
            weights = format_count(sum(len(node.inputs) for node in sums), "weight")
            yield f"  {format_count(len(sums), 'neuron')} with {weights}, too many to list here"
            listed_nodes = [node for node in listed_nodes if isinstance(node, Argmax)]
        for node in listed_nodes:
            yield from wrap_formula(f"{self.names[node.name]} = {self._format_formula(node)}")

    def format_sum(self, node: Sum) -> str:
        """Return the sum of ``node`` as its unit times an expression in integer weights."""
        unit = self.model.units[node.name]
        terms = [format_exact(node.bias / self.model.get_one_code(node))]
        for weight, name in zip(self.model.get_weight_codes(node)[1:], node.inputs, strict=True):
            if weight:
                product = f"{abs(weight)}*{self.names[name]}".removeprefix("1*")
                terms.append(f"{'-' if weight < 0 else '+'} {product}")
        total = " ".join(terms)
        return total if unit == 1 or total == "0" else f"{format_exact(unit)} * ({total})"

    def _format_formula(self, node: Node) -> str:
        x = [self.names[name] for name in node.inputs]
        match node:
            case Neuron():
                low = -1 if make_bipolar_level(node.name).name in self._inlined else 0
                return f"1 when {self.format_sum(node)} {'>=' if node.tie else '>'} 0, else {low}"
            case Sum():
                return self.format_sum(node)
            case Argmax():
                return (
                    f"{node.describe(x, self._format_code)}, from 0; the lowest number wins a tie"
                )
            case Requantize() if not self._can_saturate(node):
                unit = self._format_code(node.name, 1)
                return f"{x[0]}, rounded down to a multiple of {unit}"
        return node.describe(x, self._format_code)

    def _can_saturate(self, node: Requantize) -> bool:
        ranges = self.model.circuit.ranges
        return ranges[node.name] != node.compute_shifted_range(ranges[node.inputs[0]])

    def _format_code(self, name: str, code: int) -> str:
        """Return the real value of ``code`` on the signal ``name``."""
        return format_exact(code * self.model.signal_units[name])

    def _is_inlined(self, node: Node) -> bool:
        if isinstance(node, Requantize):
            return self.model.circuit.is_lossless(node)
        return isinstance(node, Product) or (
            len(node.inputs) == 1 and node == make_bipolar_level(*node.inputs)
        )


def format_exact(number: Fraction) -> str:
    """Return ``number`` as a decimal if that is exact, and otherwise as a fraction."""
    try:
        return f"{Context(traps=[Inexact]).divide(number.numerator, number.denominator):f}"
    except Inexact:
        return str(number)


def wrap_formula(formula: str) -> list[str]:
    """Split ``formula`` into indented lines."""
    return wrap(formula, 96, initial_indent="  ", subsequent_indent="      ")


def _format_node_name(name: str) -> str:
    """Return the identifier of a node's wire. The name of a bus bit is unchanged."""
    return name if name.endswith("]") else to_identifier(name) or name
