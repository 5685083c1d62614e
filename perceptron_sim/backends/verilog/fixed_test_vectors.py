"""The inputs and expected outputs of a fixed circuit's testbench, for each clock cycle."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from perceptron_hdl.circuit import Circuit

from ...model.code_arrays import Array
from ...model.evaluation import compute_outputs
from ...model.input_vectors import (
    MAX_PROBED_NODES,
    enumerate_input_rows,
    generate_random_rows,
    generate_test_vectors,
)
from .fixed_module import FixedModule

MAX_EXHAUSTIVE_BITS = 12
RANDOM_ROW_COUNT = 128
MAX_SEARCHED_WEIGHTS = 20_000
SEQUENTIAL_ROW_COUNTS = (300, 30)  # before and after a reset

type PortValues = dict[str, int]
"""Control ports by name, and the circuit's inputs and outputs as two words, ``x`` and ``y``."""


def generate_fixed_cycles(module: FixedModule) -> Iterator[tuple[PortValues, PortValues]]:
    """Yield the nonzero inputs and the checked outputs of ``module`` for each cycle."""
    circuit = module.circuit
    if not circuit.registers:
        yield from _generate_pipeline_cycles(
            module, _generate_samples(module, generate_test_rows(circuit))
        )
        return
    rng = np.random.default_rng(0)
    for count in SEQUENTIAL_ROW_COUNTS[: 1 + module.has_reset]:
        rows = generate_random_rows(circuit, count, rng)
        # Hold each input for 20 cycles: a counter reaches more states than with random inputs.
        rows[count // 2 :] = rows[count // 2 :][np.arange(count - count // 2) // 20 * 20]
        yield from _generate_samples(module, rows)
        if module.has_reset:
            yield {"rst": 1}, {}


def generate_test_rows(circuit: Circuit, count: int = RANDOM_ROW_COUNT, effort: int = 4) -> Array:
    """Return all input rows of a small ``circuit``, or extreme, random and near-threshold rows.

    ``count`` is the number of random rows, and ``effort`` scales the search near thresholds.
    """
    if sum(input_format.width for input_format in circuit.input_formats) <= MAX_EXHAUSTIVE_BITS:
        return enumerate_input_rows(circuit)
    weight_count = sum(len(node.inputs) for node in circuit.compared_sums)
    if weight_count * min(len(circuit.compared_sums), MAX_PROBED_NODES) <= MAX_SEARCHED_WEIGHTS:
        return generate_test_vectors(circuit, count, effort)
    return generate_test_vectors(circuit, 4 * count)


def _generate_samples(module: FixedModule, rows: Array) -> Iterator[tuple[PortValues, PortValues]]:
    circuit = module.circuit
    x_indices, y_indices = (
        [index for mapping in port_mappings.values() for index in mapping.indices]
        for port_mappings in (module.inputs, module.outputs)
    )
    x_words = _pack_rows(
        rows[:, x_indices], [circuit.input_formats[index].width for index in x_indices]
    )
    output_shapes, outputs = circuit.output_shapes, compute_outputs(circuit, rows)
    y_words = _pack_rows(outputs[:, y_indices], [output_shapes[index].width for index in y_indices])
    for x, y in zip(x_words, y_words, strict=True):
        yield {"x": x}, {"y": y}


def _pack_rows(rows: Array, widths: Sequence[int]) -> Iterator[int]:
    """Concatenate the codes of each row into one word, with the first code in the lowest bits."""
    fields = [(f"0{width}b", (1 << width) - 1) for width in reversed(widths)]
    for row in rows[:, ::-1].tolist():
        digits = (format(code & mask, spec) for code, (spec, mask) in zip(row, fields, strict=True))
        yield int("0" + "".join(digits), 2)


def _generate_pipeline_cycles(
    module: FixedModule, samples: Iterator[tuple[PortValues, PortValues]]
) -> Iterator[tuple[PortValues, PortValues]]:
    """Delay each result by the latency. Idle cycles, stalls and a reset test the controls."""
    rng, idle_outputs = np.random.default_rng(0), {"out_valid": 0} if module.valid else {}
    enabled, valid = {"enable": 1} if module.enable else {}, module.valid
    stages = deque([idle_outputs] * module.latency)

    def advance_cycle(inputs: PortValues, result: PortValues) -> tuple[PortValues, PortValues]:
        stages.append(result)
        return inputs | enabled, stages.popleft()

    x: PortValues = {}
    for x, y in samples:
        while module.enable and rng.random() < 0.3:
            yield {"x": ~x["x"]}, stages[0]
        while valid and rng.random() < 0.3:
            yield advance_cycle(x, idle_outputs)
        yield (
            advance_cycle(x | {"in_valid": 1}, y | {"out_valid": 1})
            if valid
            else advance_cycle(x, y)
        )
    yield from (
        advance_cycle(x | {"in_valid": 1} if valid else x, {}) for _ in range(module.latency)
    )
    if valid:
        yield {"rst": 1, "in_valid": 1}, {}
        yield from ((enabled, idle_outputs) for _ in range(module.latency))
