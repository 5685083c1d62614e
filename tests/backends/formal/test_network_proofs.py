# amaranth: UnusedElaboratable=no
"""Proofs of ReLU networks with shared adders and pipeline stages."""

from dataclasses import replace

import numpy as np
import pytest

from perceptron_hdl import Network
from perceptron_hdl.circuit import Requantize
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_component
from perceptron_sim.backends.formal.local_checks import isolate_fault
from perceptron_sim.backends.formal.proof_dispatch import prove_netlist
from perceptron_sim.backends.verilog.fixed_module import FixedModule
from perceptron_sim.logic.aig import FALSE, Aig
from perceptron_sim.logic.cones import Cone
from perceptron_sim.model.evaluation import compute_outputs, evaluate_circuit
from perceptron_sim.model.input_vectors import generate_test_vectors
from relu_circuits import generate_relu_circuit
from tools import needs_fpga

CIRCUIT = generate_relu_circuit((6, 10, 6, 3), density=0.7)
PIPELINE = 5


def replace_node(name, **fields):
    nodes = (replace(node, **fields) if node.name == name else node for node in CIRCUIT.nodes)
    return replace(CIRCUIT, nodes=tuple(nodes))


def increment_first_weight(name):
    first, *others = CIRCUIT.nodes_by_name[name].weights
    return replace_node(name, weights=(first + 1, *others))


@pytest.fixture(scope="module")
def netlist():
    network = Network(CIRCUIT, pipeline=PIPELINE, effort=1)
    netlist = read_component(FixedModule(network), Deadline(120))
    assert any("_shared" in name for name in netlist.wires)
    return netlist


def prove_against(netlist, circuit):
    return prove_netlist(netlist, FixedModule(Network(circuit, pipeline=PIPELINE)), Deadline(120))


@needs_fpga
def test_network_is_proved_by_node_matching(netlist):
    result = prove_against(netlist, CIRCUIT)
    assert result.result == "proved"
    assert "each of the model's nodes" in result.reason


@needs_fpga
@pytest.mark.parametrize(
    "circuit",
    [
        increment_first_weight("u1_2"),
        increment_first_weight("u3_0"),
        replace_node("u2_1", bias=CIRCUIT.nodes_by_name["u2_1"].bias + 1),
        replace_node("u1_2_narrow", high=14),
    ],
    ids=["first_layer_weight", "last_layer_weight", "bias", "saturation_limit"],
)
def test_off_by_one_parameter_is_refuted(netlist, circuit):
    result = prove_against(netlist, circuit)
    assert result.result == "refuted"
    row = np.array([result.counterexample])
    assert compute_outputs(circuit, row) != compute_outputs(CIRCUIT, row)


def test_vectors_reach_the_boundaries_between_requantized_scores():
    circuit = generate_relu_circuit((8, 3), input_format="s12")
    *layers, argmax = circuit.nodes
    scores = [Requantize(f"{x}_code", (x,), 4, -99999, 99999) for x in argmax.inputs]
    argmax = replace(argmax, inputs=tuple(node.name for node in scores))
    circuit = replace(circuit, nodes=(*layers, *scores, argmax))
    signals = evaluate_circuit(circuit, generate_test_vectors(circuit, 30, effort=0)).signals
    *_, second, first = np.sort([signals[name] for name in argmax.inputs], axis=0)
    assert np.count_nonzero(first - second <= 1) >= 30


def test_isolated_fault_treats_operands_as_free_variables():
    aig = Aig()
    a, b = aig.add_variables(2)
    both = aig.and_(a, b)
    fault = aig.and_(aig.add_buffer(both), a ^ 1)
    assert isolate_fault(aig, fault, [a, b]) == FALSE
    assert isolate_fault(aig, fault, [a, both]) is None


def test_rare_fault_of_a_wide_node_is_copied_for_the_solver():
    aig = Aig()
    bits = aig.add_variables(40)
    copy = isolate_fault(aig, aig.or_all(bits) ^ 1, bits)
    cone = Cone(aig, [copy])
    assert len(set(cone.variables) - set(bits)) == 40
    assert cone.simulate({}, 1)[copy] == 1
