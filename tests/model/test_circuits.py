"""On random circuits of every node kind, the hardware, the integer model and a plain loop agree."""

from typing import get_args

import numpy as np
import pytest
from amaranth.hdl import Module
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptron_hdl import LOGIC, Circuit, Format, GateParameters, Inputs, Network, Range
from perceptron_hdl.circuit import (
    BIT,
    Argmax,
    Clip,
    CombinationalNode,
    Lookup,
    Neuron,
    Product,
    RangeCheck,
    Register,
    Requantize,
    Sum,
)
from perceptron_hdl.feature_maps import append_output_layer
from perceptron_sim import CheckFailed
from perceptron_sim.model.decision_diagrams import build_decision_diagram, evaluate_diagrams
from perceptron_sim.model.evaluation import compute_outputs, evaluate_circuit
from perceptron_sim.model.input_vectors import enumerate_rows, generate_test_vectors
from perceptron_sim.simulation.engine import InputFeed, SignalTap, SimulationBench, create_engine
from perceptron_sim.simulation.fixed_circuit import simulate_circuit
from tools import ROOT

INPUT_NAMES = ("a", "b", "c")
FORMATS = st.sampled_from(["u1", "s3", "u8", "s32"]).map(Format.parse)
REGISTER_RANGES = {"bit": BIT, "word": Range(-9, 300)}


@st.composite
def generate_circuits(draw, registers=False):
    formats = draw(st.just((LOGIC,) * 3) | st.tuples(FORMATS, FORMATS, FORMATS))
    register_ranges = REGISTER_RANGES if registers else {}
    signals, nodes = ["0", "1", *INPUT_NAMES, *register_ranges], []
    integers = st.integers(-draw(st.sampled_from([2, 300])), 300)
    for name in (f"n{index}" for index in range(draw(st.integers(1, 6)))):
        x = tuple(draw(st.lists(st.sampled_from(signals), min_size=1, max_size=4)))
        weights, bias = tuple(draw(integers) for _ in x), draw(integers)
        neuron = Neuron(name, x, weights, bias, draw(st.integers(0, 1)))
        index = Requantize(f"{name}_index", x[:1], 0, -3, 4)
        candidates = [
            [neuron],
            [neuron],
            [Sum(name, x, weights, bias)],
            [Product(name, (x[0], "b"))],
            [Requantize(name, x[:1], draw(st.integers(-2, 3)), bias - 9, bias + 20)],
            [Clip(name, x[:1], *draw(st.sampled_from([(0, None), (None, bias), (bias, 301)])))],
            [index, Lookup(name, (index.name,), -3, (*(weights * 8)[:7], bias))],
            [Argmax(name, x)],
            [RangeCheck(name, x, tuple(Range(weight - 50, weight) for weight in weights))],
        ]
        nodes += draw(st.sampled_from(candidates))
        signals.append(name)
    for name, codes in register_ranges.items():
        source = draw(st.sampled_from(signals))
        nodes.append(Requantize(f"{name}_next", (source,), 0, codes.low, codes.high))
        nodes.append(Register(name, (f"{name}_next",), codes.low, codes.high))
    drivers = [signals[-1], *register_ranges, *draw(st.lists(st.sampled_from(signals), max_size=2))]
    outputs = tuple((f"y{index}", driver) for index, driver in enumerate(drivers))
    return Circuit(INPUT_NAMES, tuple(nodes), outputs, formats)


def evaluate_node(node, x):
    match node:
        case Sum():
            u = node.bias + sum(weight * code for weight, code in zip(node.weights, x, strict=True))
            return (int(u > 0) if u else node.tie) if isinstance(node, Neuron) else u
        case Requantize():
            return min(max((x[0] << 8) >> 8 + node.shift, node.low), node.high)
        case Clip():
            value = x[0] if node.low is None else max(x[0], node.low)
            return value if node.high is None else min(value, node.high)
        case Lookup():
            return node.entries[x[0] - node.first_code]
        case Product():
            return x[0] * x[1]
        case Argmax():
            return x.index(max(x))
        case RangeCheck():
            return int(any(code not in bound for code, bound in zip(x, node.bounds, strict=True)))


def compute_expected_outputs(circuit, rows):
    state, outputs = {register.name: 0 for register in circuit.registers}, []
    for row in rows.tolist():
        values = {"0": 0, "1": 1, **dict(zip(circuit.inputs, row, strict=True)), **state}
        for node in circuit.combinational_nodes:
            values[node.name] = evaluate_node(node, [values[name] for name in node.inputs])
        state = {register.name: values[register.inputs[0]] for register in circuit.registers}
        outputs.append([values[name] for name in circuit.drivers])
    return outputs


@settings(max_examples=80)
@given(generate_circuits() | generate_circuits(registers=True))
def test_simulation_and_integer_model_match_scalar_evaluation(circuit):
    rows = generate_test_vectors(circuit, 20)
    expected = compute_expected_outputs(circuit, rows)
    assert compute_outputs(circuit, rows).tolist() == expected
    simulated = simulate_circuit(circuit, rows, sums=[node.name for node in circuit.compared_sums])
    assert simulated.stack_columns(circuit.drivers).tolist() == expected


@given(generate_circuits(), st.integers(1, 6))
def test_pipeline_only_delays_outputs(circuit, pipeline):
    m, rows = Module(), generate_test_vectors(circuit, 12)
    m.submodules.network = network = Network(circuit, pipeline=pipeline)
    simulator = create_engine(
        SimulationBench(m, [InputFeed(x) for x in network.x], [SignalTap(network.outputs)]),
        "amaranth",
    )
    columns = [column.view(f"u{rows.itemsize}") for column in rows.T.copy()]
    actual = np.transpose(simulator.run(columns, [len(rows)], len(rows)).records[0])
    assert actual[pipeline:].tolist() == compute_expected_outputs(circuit, rows)[:-pipeline]


@given(st.lists(st.integers(-40, 40), max_size=9), st.integers(-60, 60), st.integers(0, 1))
def test_decision_diagram_matches_weighted_sum(weights, bias, tie):
    inputs = tuple("abcdefghi")
    neuron = Neuron("y", inputs[: len(weights)], tuple(weights), bias, tie)
    circuit, rows = Circuit(inputs, (neuron,), (("y", "y"),)), enumerate_rows(9)[3:]
    columns = {"0": 0 * rows[:, 0], "1": 1 + 0 * rows[:, 0]} | dict(
        zip(inputs, rows.T, strict=True)
    )
    diagram = build_decision_diagram(neuron.weights, bias + tie)
    actual = evaluate_diagrams(circuit, [diagram], columns, ["y"])
    assert actual["y"].tolist() == [y for (y,) in compute_expected_outputs(circuit, rows)]


def test_stuck_register_fails_check(monkeypatch):
    delay = Circuit(("d",), (Register("q", ("d",)),), (("q", "q"),))
    stuck = Circuit(("d",), (Register("q", ("q",)),), (("q", "q"),))
    monkeypatch.setattr("perceptron_sim.simulation.fixed_circuit.Network", lambda _: Network(stuck))
    with pytest.raises(CheckFailed, match="in cycle 2"):
        simulate_circuit(delay, np.uint8([[0], [1], [0]]))


def test_vectors_reach_both_sides_of_threshold():
    weights = np.random.default_rng(0).integers(-9999, 9999, 64).tolist()
    circuit = GateParameters(Inputs(64, Format.parse("s8")), weights, 12345)
    sums = evaluate_circuit(circuit, generate_test_vectors(circuit, 16, effort=10)).sums
    assert {0, 1} <= set(sums["y"].tolist())


def test_vectors_include_tie_between_classes():
    rows = np.random.default_rng(0).integers(-99, 99, (3, 9)).tolist()
    circuit = append_output_layer(Inputs(8, Format.parse("s8")).circuit, rows)
    sums = evaluate_circuit(circuit, generate_test_vectors(circuit, 32, effort=6)).sums
    *_, second, highest = np.sort([*sums.values()], axis=0)
    assert (highest == second).any()


def test_page_script_evaluates_every_node_kind():
    script = (ROOT / "perceptron_sim/views/pages/assets/network_model.js").read_text()
    kinds = set(get_args(CombinationalNode.__value__)) - {Sum, Neuron}
    assert [kind for kind in kinds if f"  {kind.__name__}: (" not in script] == []


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([Neuron("y", ("z",), (1,))], "'y' reads 'z' before it has a value"),
        ([Neuron("y", ("a",), (1,))] * 2, "the same name"),
        ([], "no signal called 'y'"),
        ([Sum("s", ("a",), (2,)), Register("y", ("s",))], "codes 0 to 1, but needs 0 to 2"),
    ],
)
def test_invalid_circuit_is_rejected(nodes, message):
    with pytest.raises(ValueError, match=message):
        Circuit(("a",), tuple(nodes), (("y", "y"),))
