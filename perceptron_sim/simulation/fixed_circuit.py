# amaranth: UnusedElaboratable=no
"""Simulates a fixed-weight circuit at one row per cycle, checked against the integer model."""

from collections.abc import Sequence

import numpy as np
from amaranth.hdl import Module, Signal

from perceptron_hdl import LOGIC, Circuit, Network

from ..model.code_arrays import Array
from ..model.evaluation import IntegerModel, SignalValues
from .core_harness import slice_codes
from .engine import InputFeed, SignalTap, SimulationBench, create_engine
from .model_checks import check_columns
from .samples import compute_batch_size


def simulate_circuit(
    circuit: Circuit,
    codes: Array,
    engine: str = "compiled",
    *,
    signals: Sequence[str] = (),
    sums: Sequence[str] = (),
) -> SignalValues:
    """Simulate ``circuit`` on rows of input ``codes``, with the named ``engine``.

    Returns the outputs, the registers, the further ``signals``, and the ``sums`` of the named
    nodes. Raises ``CheckFailed`` if any of them differs from the integer model.
    """
    m, input_count = Module(), len(circuit.inputs)
    m.submodules.network = network = Network(circuit)
    stimulus = (
        codes if input_count else np.zeros((len(codes), 1), codes.dtype)
    )  # a feed cannot be empty
    row = Signal(stimulus.shape[1] * 8 * codes.itemsize)
    wires = slice_codes(row, stimulus.shape[1], circuit.format.width)[:input_count]
    m.d.comb += [x.eq(wire) for x, wire in zip(network.x, wires, strict=True)]
    register_names = [register.name for register in circuit.registers]
    recorded = {name: network.signals[name] for name in (*register_names, *signals)}
    recorded |= zip(circuit.drivers, network.outputs, strict=True)
    taps = [SignalTap([*recorded.values(), *map(network.get_sum, sums)])]
    simulator = create_engine(SimulationBench(m, [InputFeed(row)], taps), engine)

    cells_per_row = stimulus.shape[1] + len(circuit.nodes)
    # A logic value takes at most one byte, so a batch can hold more rows.
    batch_size = compute_batch_size(cells_per_row) * (4 if circuit.format == LOGIC else 1)
    results: list[Array] = []
    # The model reads the simulated registers, and predicts their next values.
    next_states = [register.inputs[0] for register in circuit.registers]
    integer_model = IntegerModel(circuit, [*recorded, *next_states], sums)
    next_register_values = dict.fromkeys(register_names, 0)
    for start in range(0, len(codes), batch_size):
        rows = codes[start : start + batch_size]
        columns = simulator.run(
            [stimulus[start : start + batch_size]], [len(rows)], len(rows)
        ).records[0]
        actual = dict(zip(recorded, columns, strict=False))
        reference = integer_model(rows, {name: actual[name] for name in register_names})
        for register in circuit.registers:
            register_values = np.r_[
                next_register_values[register.name], reference.signals[register.inputs[0]]
            ]
            reference.signals[register.name], next_register_values[register.name] = (
                register_values[:-1],
                register_values[-1],
            )
        expected = [reference.signals[name] for name in recorded] + [
            reference.sums[name] for name in sums
        ]
        labels = [*recorded, *(f"the sum of {name}" for name in sums)]
        check_columns(labels, columns, expected, rows, start)
        results = results or [np.empty(len(codes), column.dtype) for column in expected]
        for result, column in zip(results, columns, strict=True):
            result[start : start + batch_size] = column
    return SignalValues(
        dict(zip(recorded, results, strict=False)),
        dict(zip(sums, results[len(recorded) :], strict=True)),
    )


def simulate_outputs(circuit: Circuit, codes: Array, engine: str = "compiled") -> Array:
    """Return a column for each simulated output. The last compared sum is checked too."""
    if not len(codes):
        return np.zeros((0, len(circuit.outputs)), np.uint8)
    checked_sums = [node.name for node in circuit.compared_sums[-1:]]
    signals = simulate_circuit(circuit, codes, engine, sums=checked_sums).signals
    return np.array([signals[name] for name in circuit.drivers]).T
