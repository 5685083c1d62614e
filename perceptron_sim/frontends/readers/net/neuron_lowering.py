"""Lowering of a circuit file's definitions to neurons.

Every named signal is preserved, and its consumers connect to it. Only mutually independent
expressions are mapped together, and may share neurons.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from perceptron_hdl.circuit import Circuit

from ....logic import TruthTable
from ....logic.cones import Cone, extract_cone
from ....logic.mapping import map_logic, map_tables
from ....options.option_groups import MappingOptions
from ..circuit_builder import CircuitBuilder, SourceCircuit
from ..source_netlist import annotate_errors_with_line
from .flattening import FlatCircuit
from .signal_definitions import Definition, Expression, MintermList, WeightedNeuron


def lower_to_neurons(flat: FlatCircuit, options: MappingOptions) -> SourceCircuit:
    """Build the neurons of ``flat``, mapping its expressions with ``options``."""
    netlist = flat.netlist
    builder = CircuitBuilder(netlist.inputs, netlist.definitions)
    mapper = _CachingMapper(flat, options)
    # The driver of a wire or a constant is a signal with a different name.
    drivers = builder.inputs | {r.name: builder.allocate_name(r.name) for r in netlist.registers}
    for level in netlist.iter_levels():
        for name, neuron in level.items():
            if isinstance(neuron, WeightedNeuron):
                terms = zip(map(drivers.__getitem__, neuron.inputs), neuron.weights, strict=True)
                drivers[name] = builder.allocate_name(name)
                builder.add_neuron(name, terms, neuron.bias, neuron.unit)
        for subcircuit, inputs, names in mapper.map_level(level):
            input_signals = [drivers[signal] for signal in inputs]
            output_signals = builder.add_mapped_circuit(
                subcircuit, input_signals, names, scoped=True
            )
            drivers |= zip(names, output_signals, strict=True)
    for register in netlist.registers:
        builder.add_register(register.name, drivers[register.inputs[0]])
    builder.sort_nodes(netlist.definitions)
    outputs = {name: drivers[name] for name in netlist.outputs}
    inclusive = (
        drivers[name]
        for name, definition in netlist.definitions.items()
        if isinstance(definition, WeightedNeuron) and not definition.strict
    )
    return replace(
        builder.build(outputs),
        table=_extract_truth_table(flat),
        inclusive_neurons=frozenset(inclusive),
    )


def _extract_truth_table(flat: FlatCircuit) -> TruthTable | None:
    """Return the truth table of a circuit that consists of one minterm list, or else None."""
    match list(flat.netlist.definitions.values()):
        case [MintermList(inputs, outputs)] if list(inputs) == flat.netlist.inputs:
            return TruthTable.from_outputs(outputs)
    return None


class _CachingMapper:
    """Maps each distinct function once, however often a block or a bus repeats it."""

    def __init__(self, flat: FlatCircuit, options: MappingOptions) -> None:
        self._flat, self._options = flat, options
        self._cache: dict[Hashable, Circuit] = {}

    def map_level(
        self, level: dict[str, Definition]
    ) -> Iterator[tuple[Circuit, list[str], list[str]]]:
        """Yield the mapped subcircuits of ``level``, each with its input and output signals."""
        expressions: dict[str, dict[str, int]] = {}
        tables: dict[tuple[str, ...], dict[str, str]] = {}
        for name, definition in level.items():
            if isinstance(definition, Expression):
                expressions.setdefault(definition.group, {})[name] = definition.literal
            elif isinstance(definition, MintermList):
                tables.setdefault(tuple(definition.inputs), {})[name] = definition.outputs
        for literals in expressions.values():
            with annotate_errors_with_line(self._flat.netlist.lines[next(iter(literals))]):
                subcircuit, inputs = self._map_expressions(list(literals.values()))
            yield subcircuit, inputs, list(literals)
        for names, outputs in tables.items():
            yield self._map_tables(tuple(outputs.values())), list(names), list(outputs)

    def _map_expressions(self, roots: list[int]) -> tuple[Circuit, list[str]]:
        inputs = sorted(Cone(self._flat.logic, roots).variables)
        logic = extract_cone(self._flat.logic, inputs, roots)
        key = len(inputs), tuple(logic.gates.values()), tuple(logic.outputs.values())
        if key not in self._cache:
            self._cache[key] = map_logic(
                logic, fan_in=self._options.fan_in, objective=self._options.objective
            )
        return self._cache[key], [self._flat.signals[x] for x in inputs]

    def _map_tables(self, outputs: tuple[str, ...]) -> Circuit:
        if outputs not in self._cache:
            tables = {f"o{n}": TruthTable.from_outputs(column) for n, column in enumerate(outputs)}
            self._cache[outputs] = map_tables(
                tables, fan_in=self._options.fan_in, objective=self._options.objective
            )
        return self._cache[outputs]
