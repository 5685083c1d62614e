from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
from generated_logic import (
    add_carry_select,
    add_kogge_stone,
    add_ripple_carry,
    build_adder,
    build_equality,
    build_multiplier,
    build_parity,
    build_priority_encoder,
    build_random_pla,
    build_rotator,
    create_operands,
    set_outputs,
)

from perceptron_hdl.circuit import Neuron
from perceptron_sim import gate
from perceptron_sim.logic import TruthTable
from perceptron_sim.logic.aig import FALSE, TRUE, Aig
from perceptron_sim.logic.bit_columns import build_input_columns
from perceptron_sim.logic.mapping import map_logic, map_tables, mapper, mapping_proof
from perceptron_sim.logic.mapping.aig_covering import cover_aig
from perceptron_sim.logic.mapping.bdd import BddManager
from perceptron_sim.logic.mapping.circuit_naming import build_named_circuit
from perceptron_sim.logic.mapping.depth_reduction import DepthReduction
from perceptron_sim.logic.mapping.neuron_merging import factor_pair
from perceptron_sim.logic.mapping.resubstitution import Resubstitution
from perceptron_sim.logic.mapping.threshold_network import ThresholdGate
from perceptron_sim.model.evaluation import compute_outputs, evaluate_circuit
from perceptron_sim.model.input_vectors import enumerate_rows
from perceptron_sim.support.errors import CheckFailed

PARITY = "a ^ b ^ c ^ d ^ e ^ f ^ g"
SEGMENTS = "1111110 0110000 1101101 1111001 0110011 1011011 1011111 1110000 1111111 1111011"


def evaluate_aig(aig, literals, rows):
    values = {0: np.zeros(len(rows), int)}
    values |= {x >> 1: column for x, column in zip(aig.inputs.values(), rows.T, strict=True)}
    for node, (a, b) in aig.gates.items():
        values[node] = (values[a >> 1] ^ a & 1) & (values[b >> 1] ^ b & 1)
    return np.column_stack([values[x >> 1] ^ x & 1 for x in literals])


def map_and_check(aig, fan_in=16, objective="neurons"):
    """Map ``aig`` and check the circuit by simulation, independently of the proof."""
    circuit, count = map_logic(aig, fan_in=fan_in, objective=objective), len(aig.inputs)
    rows = (
        enumerate_rows(count)
        if count <= 10
        else np.random.default_rng(0).integers(0, 2, (500, count))
    )
    actual = evaluate_circuit(circuit, rows).stack_columns(circuit.drivers)
    mismatches = actual != evaluate_aig(aig, aig.outputs.values(), rows)
    assert not (
        mismatches & evaluate_aig(aig, [aig.cares.get(y, TRUE) for y in aig.outputs], rows)
    ).any()
    assert all(len(neuron.inputs) <= fan_in for neuron in circuit.neurons)
    return circuit


def build_tables(count, bits, function):
    """Return a truth table for each bit of ``function(row_index)``."""
    columns = (
        "".join(str(function(row) >> i & 1) for row in range(1 << count)) for i in range(bits)
    )
    return {f"y{i}": TruthTable.from_outputs(column) for i, column in enumerate(columns)}


def build_random_logic(random, inputs, gates):
    aig, (signals,) = create_operands(inputs, "a")
    for _ in range(gates):
        a, b, c = (x ^ random.getrandbits(1) for x in random.choices(signals[-20:], k=3))
        kinds = [(aig.and_, a, b), (aig.and_, a, c), (aig.xor, a, b), (aig.mux, a, b, c)]
        build, *literals = random.choice(kinds)
        signals.append(build(*literals))
    set_outputs(aig, [x ^ random.getrandbits(1) for x in random.choices(signals[inputs:], k=5)])
    aig.cares["y[0]"] = random.choice(signals)
    return aig


def test_full_adder_sum_reads_the_carry_neuron():
    aig, ((a,), (b,), (c,)) = create_operands(1, "abc")
    aig.outputs["sum"], aig.outputs["cout"] = add_ripple_carry(aig, [a], [b], c)
    assert map_logic(aig).nodes == (
        Neuron("cout", ("a[0]", "b[0]", "c[0]"), (1, 1, 1), -1),
        Neuron("sum", ("a[0]", "b[0]", "c[0]", "cout"), (1, 1, 1, -2), 0),
    )


@pytest.mark.parametrize("structure", [add_ripple_carry, add_kogge_stone, add_carry_select])
def test_adder_needs_two_neurons_per_bit(structure):
    assert len(map_and_check(build_adder(10, structure)).neurons) <= 20


@pytest.mark.parametrize(
    ("count", "bits", "function", "neurons"),
    [
        (2, 1, int.bit_count, 2),
        (7, 1, int.bit_count, 3),
        (13, 1, int.bit_count, 4),
        (7, 3, int.bit_count, 3),
        (8, 5, lambda row: row // 16 + row % 16, 8),
        (14, 1, lambda row: row // 128 == row % 128, 2),
        (11, 1, lambda row: row.bit_count() == 5, 2),
    ],
)
def test_truth_tables_map_to_known_sizes(count, bits, function, neurons):
    circuit = map_tables(build_tables(count, bits, function))
    assert len(circuit.neurons) <= neurons
    numbers = compute_outputs(circuit, enumerate_rows(count)) @ 2 ** np.arange(bits)
    assert numbers.tolist() == [function(row) % 2**bits for row in range(2**count)]


def test_fan_in_above_default_reduces_neuron_count():
    assert len(map_and_check(build_parity(20), fan_in=24).neurons) == 5
    assert len(map_and_check(build_equality(10, by_subtracting=True), fan_in=21).neurons) == 2


def test_dont_cares_reduce_display_decoder_to_one_neuron_per_segment():
    columns = ["".join(column) for column in zip(*SEGMENTS.split(), strict=True)]
    circuit = map_tables(
        {y: TruthTable.from_outputs(c + "x" * 6) for y, c in zip("abcdefg", columns, strict=True)}
    )
    assert len(circuit.neurons) == 7
    assert [
        "".join(map(str, row)) for row in compute_outputs(circuit, enumerate_rows(4)[:10])
    ] == SEGMENTS.split()


@pytest.mark.parametrize(("inputs", "fan_in"), list(product([1, 4, 7, 18], [2, 3, 6, 16])))
def test_random_logic_maps_to_equivalent_network(inputs, fan_in):
    map_and_check(build_random_logic(Random(inputs * fan_in), inputs, 16), fan_in)


@pytest.mark.parametrize("objective", ["neurons", "depth"])
def test_mapping_is_deterministic(objective):
    first, second = (
        map_logic(build_random_logic(Random(1), 6, 30), objective=objective) for _ in range(2)
    )
    assert first == second


@pytest.mark.parametrize("objective", ["neurons", "depth"])
def test_wide_logic_without_gates_needs_no_neuron(objective):
    aig, (a,) = create_operands(20, "a")
    assert not map_and_check(set_outputs(aig, [*a, FALSE]), objective=objective).neurons


def test_wide_sum_of_products_is_shallow_by_default():
    aig, (a, b) = create_operands(20)
    circuit = map_and_check(set_outputs(aig, [aig.or_all(map(aig.and_, a, b, strict=True))]))
    assert circuit.depth <= 3
    assert len(circuit.neurons) <= 22


@pytest.mark.parametrize(
    ("aig", "depth", "neuron_count"),
    [(build_parity(7), 2, 4), (build_parity(11), 2, 6)],
    ids=["parity7", "parity11"],
)
def test_depth_objective_reaches_known_depth(aig, depth, neuron_count):
    circuit = map_and_check(aig, objective="depth")
    assert circuit.depth <= depth
    assert len(circuit.neurons) <= neuron_count


@pytest.mark.parametrize(("inputs", "fan_in"), [(1, 16), (5, 2), (7, 4), (18, 16)])
def test_depth_objective_is_never_deeper_than_default(inputs, fan_in):
    aig = build_random_logic(Random(inputs), inputs, 16)
    assert map_and_check(aig, fan_in, "depth").depth <= map_logic(aig, fan_in=fan_in).depth


@pytest.mark.parametrize(
    "design", [PARITY, f"input a, b, c, d, e, f, g; y = {PARITY}", "parity.bench"]
)
def test_gate_passes_objective_to_the_mapper(tmp_path, monkeypatch, design):
    monkeypatch.chdir(tmp_path)
    ports = "".join(f"INPUT({name})\n" for name in "abcdefg")
    (tmp_path / "parity.bench").write_text(f"{ports}OUTPUT(y)\ny = XOR(a, b, c, d, e, f, g)\n")
    depths = [gate(design, deep=True, objective=x).depth for x in ("neurons", "depth")]
    assert depths == [3, 2]


@pytest.mark.parametrize("fan_in", [3, 6, 16])
@pytest.mark.parametrize(
    "aig",
    [build_multiplier(4), build_rotator(3), build_priority_encoder(4), build_random_pla(12, 2, 40)],
    ids=["multiplier", "rotator", "encoder", "pla"],
)
def test_remove_level_preserves_function_and_limits(aig, fan_in):
    network, _ = cover_aig(aig, min(fan_in, 4))
    initial_depth = network.compute_size().depth
    reduction = DepthReduction(Resubstitution(network, fan_in, effort=4_000))
    for _ in range(2):
        reduction.remove_level()
    depth = network.compute_size().depth
    assert depth < initial_depth if fan_in > 3 else depth <= initial_depth
    Resubstitution(network, fan_in, effort=500, max_depth=depth).remove_neurons()
    assert network.compute_size().depth <= depth
    assert all(len(neuron.weights) <= fan_in for neuron in network.neurons.values())
    assert mapping_proof.prove_mapping(build_named_circuit(network, aig), aig)


def test_remove_level_adds_carry_lookahead():
    aig = build_adder(16)
    network, carry_nodes = cover_aig(aig, 16)
    resubstitution = Resubstitution(network, 16, effort=20_000)
    resubstitution.remove_neurons(carry_nodes)
    reduction = DepthReduction(resubstitution)
    reduction.refit_critical_neurons()
    assert network.compute_size()[:2] == (32, 4)
    reduction.remove_level()
    assert network.compute_size().depth == 3
    assert len(network.neurons) <= 36
    assert mapping_proof.prove_mapping(build_named_circuit(network, aig), aig)


def test_factor_pair_preserves_reader_function():
    inputs, ones = build_input_columns(3)
    columns, factored_count = dict(enumerate(inputs, 1)), 0
    for *weights, bias in product([-3, -1, 1, 2], [-2, 1, 3], [-2, 1], range(-4, 5)):
        reader = ThresholdGate(dict(enumerate(weights, 1)), bias)
        if gates := factor_pair(reader, 1, 2, joined=4):
            factored_count += 1
            joined = {4: gates[0].evaluate_columns(columns, ones)}
            actual = gates[1].evaluate_columns(columns | joined, ones)
            assert actual == reader.evaluate_columns(columns, ones)
    assert factored_count > 100


def test_constants_and_wires_need_no_neuron_unless_inverted():
    aig = Aig(["a", "h1"])
    a, b = aig.inputs.values()
    both = aig.and_(a, b)
    aig.outputs = {"low": FALSE, "high": TRUE, "wire": a, "a": a ^ 1, "p": both, "q": both}
    drivers = dict(map_and_check(aig).outputs)
    assert drivers == {"low": "0", "high": "1", "wire": "a", "a": "h2", "p": "p", "q": "p"}


def test_sifting_interleaves_operands_and_preserves_function():
    aig, (a, b) = create_operands(5)
    unsorted = aig.xor_all(a + b)  # visited first, which gives a poor initial variable order
    pairs = aig.or_all(map(aig.and_, a, b, strict=True))
    diagrams = BddManager(aig, [unsorted, pairs], max_steps=10_000)
    diagrams.sift_variables()
    assert [name[1:] for name in diagrams.order[::2]] == [name[1:] for name in diagrams.order[1::2]]
    rebuilt, rows = diagrams.build_multiplexers(aig, diagrams.roots), enumerate_rows(10)
    assert (evaluate_aig(aig, rebuilt, rows) == evaluate_aig(aig, [unsorted, pairs], rows)).all()


@pytest.mark.parametrize(
    ("bits", "diagram_steps"), [(7, 0), (20, 100_000), (20, 0)], ids=["rows", "diagrams", "sat"]
)
def test_proof_detects_rarely_observable_fault(monkeypatch, bits, diagram_steps):
    aig, (a,) = create_operands(2 * bits, "a")
    circuit = map_logic(set_outputs(aig, [aig.and_all(a)]))
    monkeypatch.setattr(mapping_proof, "_MAX_BDD_STEPS", diagram_steps)
    assert mapping_proof.prove_mapping(circuit, aig)
    first, *rest = circuit.nodes
    with pytest.raises(CheckFailed, match="differs"):
        mapping_proof.prove_mapping(
            replace(circuit, nodes=(replace(first, bias=first.bias + 1), *rest)), aig
        )


def test_sat_sweeping_proves_multiplier(monkeypatch):
    monkeypatch.setattr(mapping_proof, "_MAX_BDD_STEPS", 0)
    monkeypatch.setattr(mapping_proof, "_MAX_CONFLICTS", 1)
    aig = build_multiplier(9)
    network, _ = cover_aig(aig, 16)
    circuit = build_named_circuit(network, aig)
    assert mapping_proof.prove_mapping(circuit, aig)


def test_proof_detects_injected_search_bug(monkeypatch):
    monkeypatch.setattr(
        "perceptron_sim.logic.mapping.resubstitution.merge_neurons", lambda *args: args[2]
    )
    with pytest.raises(CheckFailed, match="differs"):
        map_logic(build_multiplier(2))


def test_inconclusive_proof_raises(monkeypatch):
    monkeypatch.setattr(mapping_proof, "_compare_with_source", lambda *_: None)
    with pytest.raises(CheckFailed, match="no network could be proved"):
        map_logic(build_adder(1))


def test_invalid_options_and_oversized_logic_raise(monkeypatch):
    with pytest.raises(ValueError, match="`fan_in` must be at least 2; got 1"):
        map_logic(build_adder(1), fan_in=1)
    with pytest.raises(ValueError, match="`objective` must be 'neurons' or 'depth'; got 'area'"):
        map_logic(build_adder(1), objective="area")
    monkeypatch.setattr(mapper, "MAX_GATES", 5)
    with pytest.raises(ValueError, match="has 9 two-input gates, and the limit is 5"):
        map_logic(build_adder(1))
