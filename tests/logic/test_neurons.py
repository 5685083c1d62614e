import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from perceptron_sim.logic import TruthTable, parse_function, refute, solve
from perceptron_sim.logic import solutions as module
from perceptron_sim.logic.minimal_weights import evaluate_neuron
from perceptron_sim.model.input_vectors import enumerate_rows
from perceptron_sim.support.errors import CheckFailed


@pytest.mark.parametrize(
    ("text", "weights", "bias"),
    [
        ("and", (1, 1), -1),
        ("nor", (-1, -1), 1),
        ("majority", (1, 1, 1), -1),
        ("a & (b | ~c)", (2, 1, -1), -1),
        ("table:0101", (0, 1), 0),
        ("table:0000", (0, 0), 0),
        ("1", (0,), 1),
    ],
)
def test_solve_returns_known_minimal_weights(text, weights, bias):
    (neuron,) = solve(parse_function(text)).circuit.nodes
    assert (neuron.weights, neuron.bias) == (weights, bias)


@pytest.mark.parametrize(("count", "separable"), [(1, 4), (2, 14), (3, 104)])
def test_threshold_function_counts_match_published_values(count, separable):
    tables = (TruthTable.from_outputs("".join(bits)) for bits in product("01", repeat=2**count))
    assert sum(refute(table) is None for table in tables) == separable


def test_five_input_weights_match_exhaustive_minimum():
    rows, min_weight_sums = enumerate_rows(5), {}
    for weights in sorted(product(range(6), repeat=5), key=sum):
        sums = rows @ weights
        if list(weights) == sorted(weights):
            for threshold in range(-1, sum(weights) + 1):
                min_weight_sums.setdefault(
                    "".join(np.where(sums > threshold, "1", "0")), sum(weights)
                )
    assert len(min_weight_sums) == 119  # all classes under input permutation and negation
    for outputs, total in min_weight_sums.items():
        assert sum(map(abs, solve(TruthTable.from_outputs(outputs)).output.weights)) == total


@pytest.mark.parametrize("largest", [5, 100, 10**9])
def test_sixteen_input_weights_do_not_exceed_generating_weights(tabulate, largest):
    weights = np.random.default_rng(largest).integers(-largest, largest, 16)
    table = tabulate(16, lambda x: 2 * x @ weights > weights.sum())
    neuron = solve(table).output
    assert np.array_equal(table.rows @ np.array(neuron.weights) + neuron.bias > 0, table.values)
    assert sum(map(abs, neuron.weights)) <= abs(weights).sum()


def test_comparing_two_bytes_needs_powers_of_two(tabulate):
    bit_weights = 2 ** np.arange(8)
    neuron = solve(tabulate(16, lambda x: x[:, :8] @ bit_weights > x[:, 8:] @ bit_weights)).output
    assert (neuron.weights, neuron.bias) == ((*bit_weights, *-bit_weights), 0)


def test_sums_past_64_bits_stay_exact():
    neuron = (2**70, 1, -(2**70))
    assert evaluate_neuron(neuron, enumerate_rows(2)).tolist() == [False, False, False, True]


def test_solve_rejects_incorrect_weights(monkeypatch):
    monkeypatch.setattr(module, "find_single_neuron", lambda *_: (1, 1, 0))
    with pytest.raises(CheckFailed, match="exact check"):
        solve(parse_function("and"))


def test_named_gates_do_not_import_the_solver():
    script = (
        "import sys; from perceptron_sim.logic import NAMED_FUNCTIONS, solve\n"
        "[solve(table) for table in NAMED_FUNCTIONS.values()]; print('highspy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
