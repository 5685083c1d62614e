"""Simulates a fixed-weight circuit on generated rows, and compares it with the float reference."""

from dataclasses import dataclass

import numpy as np

from perceptron_hdl import LOGIC
from perceptron_hdl.circuit import Argmax, Circuit, Neuron, Requantize, Sum
from perceptron_hdl.feature_maps import make_bipolar_level

from ..model.code_arrays import Array
from ..model.evaluation import SignalValues, evaluate_circuit, evaluate_float
from ..model.model import Model
from .divergence import Divergence, describe_divergence
from .fixed_circuit import simulate_circuit
from .gate_stimulus import generate_gate_stimulus
from .samples import compute_batch_size

MAX_RECORDED_CELLS = 1 << 26  # rows × neurons
MAX_ALWAYS_RECORDED_NEURONS = 16  # up to this many hidden neurons are recorded even without a trace


@dataclass(frozen=True, eq=False)
class GateRun:
    """The input ``codes`` of a run, and the values of the circuit and of the float reference.

    ``circuit`` holds the outputs, the registers and the recorded hidden neurons, and ``reference``
    the outputs. Both hold the sums of :func:`get_output_sums`.
    """

    codes: Array
    circuit: SignalValues
    reference: SignalValues
    divergence: Divergence | None


def run_gate(
    model: Model,
    unrounded_model: Model,
    engine: str = "compiled",
    *,
    record_all_neurons: bool = False,
) -> GateRun:
    """Simulate ``model`` on ``engine``, and run ``unrounded_model`` as the float reference.

    ``record_all_neurons`` also records the hidden neurons of a large network.
    """
    circuit = model.circuit
    codes = generate_gate_stimulus(circuit)
    hidden = [neuron.name for neuron in model.hidden_neurons]
    is_small = len(hidden) <= MAX_ALWAYS_RECORDED_NEURONS
    recorded = hidden[: MAX_RECORDED_CELLS // len(codes)] if record_all_neurons or is_small else []
    sums = [node.name for node in get_output_sums(model)]
    simulated = simulate_circuit(circuit, codes, engine, signals=recorded, sums=sums)
    reference, divergence_index = _run_float_reference(model, unrounded_model, codes, simulated)
    divergence = None
    if divergence_index is not None:
        divergence = _diagnose_row(model, unrounded_model, codes, simulated, divergence_index)
    return GateRun(codes, simulated, reference, divergence)


def get_output_sums(model: Model) -> tuple[Sum, ...]:
    """Return the output neuron or the class sums; empty with several outputs or with registers."""
    circuit = model.circuit
    return model.output_nodes if len(circuit.outputs) == 1 and not circuit.registers else ()


def compute_input_levels(run: GateRun, model: Model, max_inputs: int) -> list[Array]:
    """Return the real values of the first ``max_inputs`` inputs, with bipolar ones as ±1."""
    circuit = model.circuit
    columns = _dequantize_inputs(circuit, run.codes[:, :max_inputs]).T
    return [
        2 * column - 1
        if circuit.nodes_by_name.get(make_bipolar_level(x).name) == make_bipolar_level(x)
        else column
        for x, column in zip(circuit.inputs, columns, strict=False)
    ]


def _dequantize_inputs(circuit: Circuit, codes: Array) -> Array:
    """Return the real values of ``codes``, whose columns are the first inputs of ``circuit``."""
    formats = circuit.input_formats[: codes.shape[1]]
    return np.asarray(codes * np.array([float(input_format.unit) for input_format in formats]))


def _run_float_reference(
    model: Model, unrounded_model: Model, codes: Array, simulated: SignalValues
) -> tuple[SignalValues, int | None]:
    """Return the float reference, and the first row on which an endpoint's decision differs."""
    circuit = unrounded_model.circuit
    if _is_float_exact(model) and model == unrounded_model:
        sums = {name: column.astype(float) for name, column in simulated.sums.items()}
        return SignalValues({name: simulated.signals[name] for name in circuit.drivers}, sums), None

    decisions = {node.name for node in circuit.nodes if isinstance(node, Neuron | Argmax)}
    batches, divergence_index, batch_size = [], None, compute_batch_size(len(circuit.ranges))
    for start in range(0, len(codes), batch_size):
        rows = slice(start, start + batch_size)
        state = {r.name: simulated.signals[r.name][rows] for r in circuit.registers}
        reference = evaluate_float(unrounded_model, _dequantize_inputs(circuit, codes[rows]), state)
        pairs = [
            (simulated.signals[x][rows], reference.signals[x])
            for x in circuit.drivers
            if x in decisions
        ]
        for register in (r for r in circuit.registers if r.inputs[0] in decisions):
            expected_state = reference.signals[register.inputs[0]]
            simulated_state = simulated.signals[register.name][start + 1 : start + batch_size + 1]
            pairs.append(
                (np.r_[simulated_state, expected_state[len(simulated_state) :]], expected_state)
            )
        differs = np.any([a != b for a, b in pairs], axis=0)
        if divergence_index is None and differs.any():
            divergence_index = start + int(differs.argmax())
        outputs = {name: reference.signals[name] for name in circuit.drivers}
        batches.append(
            SignalValues(outputs, {name: reference.sums[name] for name in simulated.sums})
        )
    signals, sums = (
        {
            name: np.concatenate([batch[name] for batch in field_batches])
            for name in field_batches[0]
        }
        for field_batches in zip(*batches, strict=True)
    )
    return SignalValues(signals, sums), divergence_index


def _is_float_exact(model: Model) -> bool:
    """Return whether float64 is exact: all weights are small integers on logic inputs."""
    has_integer_weights = all(unit == 1 for unit in model.units.values())
    requantizes = any(isinstance(node, Requantize) for node in model.circuit.nodes)
    return (
        has_integer_weights
        and not requantizes
        and model.circuit.format == LOGIC
        and model.weight_bits <= 32
    )


def _diagnose_row(
    model: Model, unrounded_model: Model, codes: Array, simulated: SignalValues, index: int
) -> Divergence:
    """Diagnose the row ``index`` from the last neuron or argmax whose decision differs."""
    circuit, row = model.circuit, codes[index : index + 1]
    state = {r.name: simulated.signals[r.name][index : index + 1] for r in circuit.registers}
    exact = evaluate_circuit(circuit, row, state)
    unrounded = evaluate_circuit(unrounded_model.circuit, row, state)
    float_values = evaluate_float(unrounded_model, _dequantize_inputs(circuit, row), state)
    decision_nodes = (node for node in circuit.nodes[::-1] if isinstance(node, Neuron | Argmax))
    node = next(n for n in decision_nodes if exact.signals[n.name] != float_values.signals[n.name])

    y, float_y = int(exact.signals[node.name][0]), int(float_values.signals[node.name][0])
    cause = "float-tie" if unrounded.signals[node.name] == y else "weight-rounding"
    reason = None
    if cause == "float-tie" and _has_rounded_input(exact, float_values, model):
        cause, reason = (
            "input-rounding",
            "the circuit rounds and saturates the inputs of its layers",
        )
    if isinstance(node, Neuron):
        u = int(exact.sums[node.name][0]) * model.get_sum_unit(node)
        float_u = float(float_values.sums[node.name][0])
        return describe_divergence(index, cause, u, float_u, reason=reason)
    # Between classes, the sum to report is the lead of the circuit's class over the reference's.
    chosen, other = node.inputs[y], node.inputs[float_y]
    lead = (int(exact.signals[chosen][0]) - int(exact.signals[other][0])) * model.signal_units[
        chosen
    ]
    float_lead = float(float_values.signals[chosen][0] - float_values.signals[other][0])
    subject = f"lead of its class {y} over the float reference's class {float_y}"
    return describe_divergence(
        index, cause, lead, float_lead, "lead", reason=reason, subject=subject
    )


def _has_rounded_input(exact: SignalValues, float_values: SignalValues, model: Model) -> bool:
    """Return whether a requantization truncated or saturated its input."""
    requantized = (node.name for node in model.circuit.nodes if isinstance(node, Requantize))
    units = model.signal_units
    return any(
        float(int(exact.signals[x][0]) * units[x]) != float_values.signals[x][0]
        for x in requantized
    )
