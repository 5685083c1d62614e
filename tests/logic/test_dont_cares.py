from itertools import product

import numpy as np
import pytest

from perceptron_sim.logic import TruthTable, parse_function, refute, solve
from perceptron_sim.model.evaluation import compute_outputs
from perceptron_sim.model.input_vectors import enumerate_rows


def apply_care_mask(table, cares):
    return TruthTable.from_outputs("".join(np.where(cares, list(table.outputs), "x")))


def matches_table(circuit, table):
    return (compute_outputs(circuit, enumerate_rows(table.input_count))[:, 0] == table.values)[
        table.cares
    ].all()


@pytest.mark.parametrize(
    ("rows", "weights", "bias"), [("01x1", (0, 1), 0), ("011x", (1, 1), 0), ("xxxx", (0, 0), 0)]
)
def test_dont_cares_reduce_weights(rows, weights, bias):
    (neuron,) = solve(TruthTable.from_outputs(rows)).circuit.nodes
    assert (neuron.weights, neuron.bias) == (weights, bias)


def test_neuron_exists_iff_some_completion_is_separable():
    random = np.random.default_rng(0)
    for _ in range(40):
        rows = "".join(random.choice(list("00111x"), 8))
        completions = product(*("01" if bit == "x" else bit for bit in rows))
        full = [solve(TruthTable.from_outputs("".join(candidate))) for candidate in completions]
        sizes = [
            sum(map(abs, candidate.output.weights))
            for candidate in full
            if not candidate.certificate
        ]
        solution = solve(table := TruthTable.from_outputs(rows))
        assert matches_table(solution.circuit, table)
        if sizes:
            assert not solution.hidden and sum(map(abs, solution.output.weights)) == min(sizes)
        else:
            assert {rows[int(row, 2)] for row in solution.certificate.false_rows} == {"0"}
            assert {rows[int(row, 2)] for row in solution.certificate.true_rows} == {"1"}


def test_partial_table_certificate_has_three_rows_per_side():
    given = dict.fromkeys(["0011", "0101", "0110"], "1") | dict.fromkeys(["0000", "0111"], "0")
    certificate = refute(
        TruthTable.from_outputs("".join(given.get(f"{r:04b}", "x") for r in range(16)))
    )
    assert certificate.true_rows == ("0011", "0101", "0110")
    assert certificate.false_rows == ("0000", "0111", "0111")


def test_large_partial_table_is_fitted_incrementally(tabulate):
    table = tabulate(12, lambda x: x @ np.arange(1, 13) > 40)
    table = apply_care_mask(table, np.random.default_rng(0).random(4096) < 0.7)
    solution = solve(table)
    assert matches_table(solution.circuit, table) and sum(solution.output.weights) <= 78


def test_pair_features_use_dont_cares():
    assert refute(TruthTable.from_outputs("0110100x"), pairs=True) is None
    assert len(refute(TruthTable.from_outputs("01101001" + "x" * 8), pairs=True).true_rows) == 4


def test_deep_and_fan_in_select_the_mapper():
    xor = parse_function("a ^ b")
    assert len(solve(xor).circuit.neurons) == 3
    deep = solve(xor, deep=True)
    assert len(deep.circuit.neurons) == 2 and deep.certificate == refute(xor)
    narrow = solve(wide := parse_function("a & b & c & d & e"), fan_in=3)
    assert [len(neuron.inputs) for neuron in narrow.circuit.neurons] == [3, 3]
    assert matches_table(narrow.circuit, wide) and narrow.certificate is None
