"""Generates the input rows that ``gate`` simulates."""

import numpy as np

from perceptron_hdl import Circuit

from ..model.code_arrays import Array
from ..model.evaluation import evaluate_circuit
from ..model.input_vectors import enumerate_input_rows, generate_test_vectors, has_truth_table

RANDOM_ROW_COUNT = 1000
CONSTANT_INPUT_CYCLES = 20
_MAX_SEARCH_SIZE = 100_000  # inputs × nodes; larger circuits get no constant-input rows


def generate_gate_stimulus(circuit: Circuit) -> Array:
    """Return the full truth table of ``circuit``, or else extreme and seeded random rows.

    With registers, each row is a clock cycle. Random inputs would keep resetting a counter, so
    they follow a run of constant inputs, if some constant input keeps the state changing.
    """
    if has_truth_table(circuit):
        return enumerate_input_rows(circuit)
    rows = generate_test_vectors(circuit, RANDOM_ROW_COUNT)
    if circuit.registers:
        row, state_count = find_active_inputs(circuit)
        if state_count > 2:
            return np.vstack([np.tile(row, (CONSTANT_INPUT_CYCLES, 1)), rows]).astype(rows.dtype)
    return rows


def find_active_inputs(circuit: Circuit) -> tuple[Array, int]:
    """Return the constant input row on which ``circuit`` visits the most states, and their count.

    The candidates have at most one 1 or one 0. A circuit too large to search gets a row of zeros.
    """
    input_count = len(circuit.inputs)
    if input_count * len(circuit.nodes) > _MAX_SEARCH_SIZE:
        return np.zeros(input_count, np.uint8), 1
    one_hot_rows = np.vstack([np.zeros(input_count, np.uint8), np.eye(input_count, dtype=np.uint8)])
    candidates = np.vstack([one_hot_rows, 1 - one_hot_rows])
    state = {register.name: np.zeros(len(candidates), np.int8) for register in circuit.registers}
    visited: list[set[bytes]] = [set() for _ in candidates]
    for _ in range(CONSTANT_INPUT_CYCLES):
        for states, current_state in zip(visited, np.array(list(state.values())).T, strict=True):
            states.add(current_state.tobytes())
        signals = evaluate_circuit(circuit, candidates, state).signals
        state = {register.name: signals[register.inputs[0]] for register in circuit.registers}
    best_index = int(np.argmax([len(states) for states in visited]))
    return candidates[best_index], len(visited[best_index])
