"""Builds the result of ``gate``: truth tables, the network, and linear separability."""

import logging

from perceptron_hdl.circuit import BIT, Neuron

from ..frontends.design import Design
from ..logic import Certificate, TruthTable, refute
from ..model.formula_names import get_formula_names
from ..model.input_vectors import has_truth_table
from ..model.model import Model
from ..simulation.command_results import GateResult, NamedNeuron, NamedRegister, Weights
from ..simulation.gate_run import GateRun

log = logging.getLogger(__name__)

# One character for each class in a truth table.
CLASS_DIGITS = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/"


def build_gate_result(design: Design, run: GateRun, files: tuple[str, ...]) -> GateResult:
    model, circuit = design.model, design.model.circuit
    tables = None
    if has_truth_table(circuit):
        columns = (run.circuit.signals[driver].astype("u1").tobytes() for driver in circuit.drivers)
        tables = tuple(column.translate(CLASS_DIGITS.ljust(256)).decode() for column in columns)
    table = tables[0] if tables and len(tables) == 1 else None
    separable, certificate = _check_separability(design, table)
    layers = _group_weights_by_layer(model)
    single = layers[0][0] if len(model.weighted_nodes) == 1 else None
    names = get_formula_names(model, design.encoding.names)
    return GateResult(
        name=design.name,
        inputs=len(circuit.inputs),
        table=table,
        separable=separable,
        neurons=len(model.weighted_nodes),
        weights=single.weights if single else None,
        bias=single.bias if single else None,
        layers=layers,
        certificate=certificate,
        rows=len(run.codes),
        divergence=run.divergence,
        files=files,
        weight_format=str(design.weight_format) if design.weight_format else None,
        input_names=design.encoding.names,
        output_names=tuple(name for name, _ in circuit.outputs),
        outputs=tuple(names[driver] for driver in circuit.drivers),
        tables=tables,
        network=_list_neurons(model, names),
        registers=tuple(
            NamedRegister(names[r.name], names[r.inputs[0]]) for r in circuit.registers
        ),
        depth=model.depth,
        classifier=design.classifier,
        run=run,
    )


def _check_separability(
    design: Design, table: str | None
) -> tuple[bool | None, Certificate | None]:
    """Return whether the output is linearly separable (None if unknown), and any certificate."""
    circuit = design.model.circuit
    has_classes = circuit.ranges[circuit.drivers[0]] | BIT != BIT
    if len(circuit.outputs) > 1 or circuit.registers or has_classes:
        return None, None
    if (len(design.model.weighted_nodes) <= 1 and not design.model.has_pairs) or not circuit.inputs:
        return True, None
    if table is None:
        return None, None
    certificate = design.certificate or refute(design.table or TruthTable.from_outputs(table))
    return certificate is None, certificate


def _group_weights_by_layer(model: Model) -> tuple[tuple[Weights, ...], ...]:
    """Return the weights of all neurons, grouped by their depth."""
    layers: dict[int, list[Weights]] = {}
    for node in model.weighted_nodes:
        layer = model.depths[node.name]
        bias, *weights = map(float, model.row(node))
        layers.setdefault(layer, []).append(Weights(tuple(weights), bias))
    return tuple(tuple(layers[layer]) for layer in sorted(layers))


def _list_neurons(model: Model, names: dict[str, str]) -> tuple[NamedNeuron, ...]:
    network = []
    for node in model.weighted_nodes:
        bias, *weights = model.row(node)
        if isinstance(node, Neuron) and node.tie:  # u ≥ 0 is u + (its least step) > 0
            bias += model.get_sum_unit(node)
        input_names = tuple(names[name] for name in node.inputs)
        network.append(
            NamedNeuron(tuple(map(float, weights)), float(bias), names[node.name], input_names)
        )
    return tuple(network)


def log_tie_hint(run: GateRun) -> None:
    """Suggest ``tie=1`` if the neuron never fires only because its largest sum is 0."""
    (u,) = run.circuit.sums.values()
    if u.max() == 0 and u.min() < 0:
        log.info("The output is always 0, as a sum of exactly 0 gives 0. With `tie=1` it gives 1.")
