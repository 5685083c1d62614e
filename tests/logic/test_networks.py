import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_hdl.circuit import Neuron
from perceptron_sim.logic import NAMED_FUNCTIONS, TruthTable, parse_function, solve
from perceptron_sim.logic import solutions as module
from perceptron_sim.support.errors import CheckFailed


def count_checked_neurons(table):
    """Solve ``table``, check the network by matrix arithmetic, and return its neuron count."""
    solution = solve(table)
    signals = table.rows.astype(int)
    for layer in filter(None, (solution.hidden, [solution.output])):
        signals = signals @ np.array([n.weights for n in layer]).T + [n.bias for n in layer] > 0
    assert np.array_equal(signals[:, 0], table.values)
    assert bool(solution.hidden) == bool(solution.certificate)
    return len(solution.hidden) + 1


def test_xor_is_or_but_not_and():
    assert solve(NAMED_FUNCTIONS["xor"]).circuit.nodes == (
        Neuron("h1", ("x1", "x2"), (1, 1), 0),
        Neuron("h2", ("x1", "x2"), (1, 1), -1),
        Neuron("y", ("h1", "h2"), (1, -1), 0),
    )


def test_neuron_names_do_not_collide_with_inputs():
    circuit = solve(parse_function("h1 ^ y")).circuit
    assert [node.name for node in circuit.nodes] == ["h1_", "h2", "y_"]
    assert circuit.outputs == (("y", "y_"),)


def test_sum_of_products_maps_to_or_of_ands():
    solution = solve(parse_function("a & b | c & d"))
    assert {(*h.weights, h.bias) for h in solution.hidden} == {(1, 1, 0, 0, -1), (0, 0, 1, 1, -1)}
    assert (solution.output.weights, solution.output.bias) == ((1, 1), 0)


@given(st.lists(st.booleans(), min_size=3, max_size=9), st.integers(0, 3))
def test_symmetric_function_needs_at_most_support_size_plus_one_neurons(tabulate, by_count, unused):
    used = len(by_count) - 1
    table = tabulate(used + unused, lambda x: np.array(by_count)[x[:, unused:].sum(axis=1)])
    assert count_checked_neurons(table) <= used + 1


def test_symmetric_function_supports_sixteen_inputs_and_inversions(tabulate):
    assert count_checked_neurons(tabulate(16, lambda x: x.sum(axis=1) % 2)) == 17
    assert (
        count_checked_neurons(tabulate(16, lambda x: x[:, :9].sum(axis=1) == x[:, 9:].sum(axis=1)))
        == 3
    )


@given(st.integers(0, 2**32 - 1))
def test_five_input_table_needs_at_most_seven_neurons(number):
    assert (
        count_checked_neurons(TruthTable.from_outputs(f"{number * 2654435761 % 2**32:032b}")) <= 7
    )


def test_random_eight_input_table_needs_at_most_twenty_neurons(tabulate):
    table = tabulate(8, lambda x: np.random.default_rng(0).random(len(x)) < 0.5)
    assert count_checked_neurons(table) <= 20


def test_equality_needs_three_neurons(tabulate):
    assert count_checked_neurons(tabulate(10, lambda x: (x[:, :5] == x[:, 5:]).all(axis=1))) == 3


def test_unused_inputs_do_not_count_towards_the_limit(tabulate):
    assert count_checked_neurons(tabulate(16, lambda x: np.where(x[:, 3], x[:, 15], x[:, 8]))) == 3


def test_function_above_two_layer_limit_uses_the_mapper():
    circuit = solve(parse_function("a & b | c & d | e & f | g & h | i & j & k")).circuit
    assert len(circuit.neurons) == 5


def test_solve_rejects_incorrect_network(monkeypatch):
    monkeypatch.setattr(module, "build_two_layer_network", lambda *_: [(1, 1, 0), (1, 0)])
    with pytest.raises(CheckFailed, match="exact check"):
        solve(NAMED_FUNCTIONS["xor"])
