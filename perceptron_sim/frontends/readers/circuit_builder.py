"""Assembly of neurons and registers into a model, with a unique name for each."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from perceptron_hdl.circuit import CONSTANTS, Circuit, Neuron, Node, Register

from ...logic import TruthTable
from ...logic.cones import sort_topologically
from ...model.model import Model


@dataclass(frozen=True)
class SourceCircuit:
    """A circuit, with the metadata from its source.

    Attributes
    ----------
    input_names
        The inputs' names in the source. The circuit renames an input that is called 0 or 1.
    table
        The source's truth table with its don't-cares, if it is a table with one output.
    inclusive_neurons
        The neurons that were written with ``>=`` or ``<=``. Each fires above 0 with a bias that is
        one code higher, which is equivalent on logic inputs but not on fractions.
    renumbered_buses
        The buses whose range in the source is ascending, or has negative indices.
    signed_buses
        The input and output buses that the source declares as signed.
    """

    model: Model
    input_names: tuple[str, ...]
    table: TruthTable | None = None
    inclusive_neurons: frozenset[str] = frozenset()
    renumbered_buses: tuple[str, ...] = ()
    signed_buses: tuple[str, ...] = ()

    def build_numeric_model(self) -> Model:
        """Return the model in which ``inclusive_neurons`` have their written bias and fire at 0."""
        if not self.inclusive_neurons:
            return self.model
        nodes = (
            replace(node, bias=node.bias - 1, tie=1)
            if isinstance(node, Neuron) and node.name in self.inclusive_neurons
            else node
            for node in self.model.circuit.nodes
        )
        return Model.from_circuit(replace(self.model.circuit, nodes=tuple(nodes)), self.model.units)


class CircuitBuilder:
    """Builds a circuit node by node. Generated names avoid those in ``reserved``."""

    def __init__(self, inputs: Sequence[str], reserved: Iterable[str] = ()) -> None:
        self._used = {*CONSTANTS}
        self._reserved = {*inputs, *reserved}
        self._counts = Counter[str]()
        self._nodes: list[Node] = []
        self._units: dict[str, Fraction] = {}
        self.inputs = {name: self.allocate_name(name) for name in inputs}

    def allocate_name(self, name: str) -> str:
        """Return ``name``, with underscores prefixed if it is already in use."""
        requested = name
        while name in self._used or (name != requested and name in self._reserved):
            name = f"_{name}"
        self._used.add(name)
        return name

    def allocate_numbered_name(self, stem: str) -> str:
        """Return the next unused name of ``stem1``, ``stem2``, …"""
        while True:
            self._counts[stem] += 1
            name = f"{stem}{self._counts[stem]}"
            if name not in self._used and name not in self._reserved:
                return self.allocate_name(name)

    def add_neuron(
        self, name: str, terms: Iterable[tuple[str, int]], bias: int, unit: Fraction = Fraction(1)
    ) -> None:
        """Add a neuron. Repeated signals in ``terms`` are merged, and constants join ``bias``."""
        weights = Counter[str]()
        for signal, weight in terms:
            if signal in CONSTANTS:
                bias += weight * CONSTANTS[signal]
            else:
                weights[signal] += weight
        self._nodes.append(Neuron(name, tuple(weights), tuple(weights.values()), bias))
        if unit != 1:
            self._units[name] = unit

    def add_register(self, name: str, next_signal: str) -> None:
        self._nodes.append(Register(name, (next_signal,)))

    def add_mapped_circuit(
        self,
        subcircuit: Circuit,
        inputs: Sequence[str],
        names: Sequence[str],
        *,
        scoped: bool = False,
    ) -> list[str]:
        """Add the neurons of ``subcircuit`` on ``inputs``, and return each output's signal.

        An output's neuron takes its name from ``names``. The others are ``h1``, ``h2``, …, or if
        ``scoped``, ``y.h1``, ``y.h2``, … after an output ``y`` that depends on them.
        """
        signals = {name: name for name in CONSTANTS} | dict(
            zip(subcircuit.inputs, inputs, strict=True)
        )
        output_names = dict(zip(subcircuit.drivers[::-1], names[::-1], strict=True))
        consumer_output = dict(output_names)
        for neuron in reversed(subcircuit.neurons):
            for signal in neuron.inputs:
                consumer_output.setdefault(signal, consumer_output.get(neuron.name, names[0]))
        for neuron in subcircuit.neurons:
            stem = f"{consumer_output.get(neuron.name)}.h" if scoped else "h"
            name = (
                self.allocate_name(output_names[neuron.name])
                if neuron.name in output_names
                else self.allocate_numbered_name(stem)
            )
            operands = [signals[signal] for signal in neuron.inputs]
            self.add_neuron(name, zip(operands, neuron.weights, strict=True), neuron.bias)
            signals[neuron.name] = name
        return [signals[driver] for driver in subcircuit.drivers]

    def sort_nodes(self, names: Iterable[str]) -> None:
        """Order the nodes as in ``names``, except that a neuron follows those that it reads."""
        nodes = {node.name: node for node in self._nodes}
        operands = {node.name: node.inputs for node in self._nodes if isinstance(node, Neuron)}
        order = sort_topologically(
            [*names, *nodes],
            lambda name: [x for x in operands.get(name, ())[::-1] if x in operands],
        )
        self._nodes = [nodes[name] for name in order if name in nodes]

    def build(self, outputs: Mapping[str, str]) -> SourceCircuit:
        circuit = Circuit(tuple(self.inputs.values()), tuple(self._nodes), tuple(outputs.items()))
        return SourceCircuit(Model.from_circuit(circuit, self._units), tuple(self.inputs))


def build_named_circuit(
    mapped: Circuit, inputs: Sequence[str], outputs: Sequence[str], registers: Sequence[str] = ()
) -> SourceCircuit:
    """Return ``mapped`` with named ports. Its trailing ports connect to the ``registers``."""
    builder = CircuitBuilder(inputs, outputs)
    register_names = [builder.allocate_name(name) for name in registers]
    drivers = builder.add_mapped_circuit(
        mapped,
        [*builder.inputs.values(), *register_names],
        [*outputs, *(f"{name}.next" for name in register_names)],
    )
    for name, next_signal in zip(register_names, drivers[len(outputs) :], strict=True):
        builder.add_register(name, next_signal)
    return builder.build(dict(zip(outputs, drivers, strict=False)))
