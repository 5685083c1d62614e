"""Classify every function of four inputs, then time the largest neurons, proofs and networks.

The peer is the plain method: one integer program over all rows of the table, on the same solver.
"""

import time
from itertools import product

import numpy as np

from perceptron_sim.logic import TruthTable, refute, solve
from perceptron_sim.logic.input_ranking import RankedFunction, find_boundary_rows, rank_inputs
from perceptron_sim.logic.linear_programs import LinearProgram
from perceptron_sim.logic.truth_tables import negate_false_rows
from perceptron_sim.model.input_vectors import enumerate_rows


def tabulate(values):
    return TruthTable.from_outputs("".join(np.where(values, "1", "0")))


def solve_plain_program(table):
    """Return the minimal sum of weight magnitudes, or None if no neuron computes ``table``."""
    matrix = negate_false_rows(np.c_[table.rows, np.ones(len(table.outputs))], table.values)
    program = LinearProgram(([1] * table.count + [0]) * 2)
    program.add_constraints(np.c_[matrix, -matrix], table.values)
    parts = program.solve_integer()
    return parts and int(np.reshape(parts, (2, -1))[:, :-1].sum())


def count_threshold_functions(tables):
    neurons = [solve(table).output for table in tables if refute(table) is None]
    largest = max(abs(weight) for neuron in neurons for weight in neuron.weights)
    assert (len(neurons), largest) == (1882, 3), (len(neurons), largest)  # OEIS A000609
    return f"{len(neurons):,} need one neuron; largest weight {largest}"


def compute_weight_magnitude(table):
    return sum(map(abs, solve(table).output.weights))


def measure_cpu_time(function, argument):
    start = time.process_time()
    return function(argument), time.process_time() - start


def print_row(case, result, seconds, peer=""):
    print(f"| {case} | {result} | {seconds:.2f} | {peer} |", flush=True)


def main():
    rng = np.random.default_rng(0)
    print("| case | result | CPU seconds | plain integer program |\n| --- | --- | --- | --- |")

    tables = [TruthTable.from_outputs("".join(bits)) for bits in product("01", repeat=16)]
    _, seconds = measure_cpu_time(
        lambda sample: [solve_plain_program(table) for table in sample], tables[::61]
    )
    peer = f"{seconds * 61:.0f} (from one function in 61)"
    print_row(
        "all 65,536 functions of 4 inputs",
        *measure_cpu_time(count_threshold_functions, tables),
        peer,
    )

    for largest in 10, 1000, 10**9:
        weights = rng.integers(-largest, largest + 1, 16)
        table = tabulate(enumerate_rows(16) @ weights > weights.sum() / 2)
        total, seconds = measure_cpu_time(compute_weight_magnitude, table)
        peer_total, peer_seconds = measure_cpu_time(solve_plain_program, table)
        assert total == peer_total
        peer = f"{peer_seconds:.1f}"
        print_row(
            f"16 random weights up to {largest:,}", f"magnitudes sum to {total:,}", seconds, peer
        )

    values = rank_inputs(table.values).values
    flipped = (
        tabulate(values ^ (np.arange(len(values)) == row)) for row in find_boundary_rows(values)
    )
    outcomes = (
        measure_cpu_time(refute, table)
        for table in flipped
        if isinstance(rank_inputs(table.values), RankedFunction)
    )
    certificate, seconds = next(outcome for outcome in outcomes if outcome[0])
    print_row(
        "16 inputs, one row away from a neuron",
        f"{len(certificate.true_rows)} rows a side",
        seconds,
    )

    a, b = np.divmod(np.arange(1024), 32)
    for case, values in {
        "parity of 16 inputs": enumerate_rows(16).sum(axis=1) % 2,
        "two 5-bit numbers are equal": a == b,
        "bit 4 of their sum": a + b & 16,
        "a random table of 10 inputs": rng.random(1024) < 0.5,
    }.items():
        solution, seconds = measure_cpu_time(solve, tabulate(values))
        print_row(case, f"{len(solution.hidden) + 1} neurons", seconds)


if __name__ == "__main__":
    main()
