# amaranth: UnusedElaboratable=no
"""Proofs of deep circuits, classes, requantization, registers and a pipeline's controls."""

import random
import re
from dataclasses import replace

import pytest

from perceptron_hdl import Format, Inputs, Network
from perceptron_hdl.circuit import Circuit, Neuron, Register, Requantize
from perceptron_hdl.feature_maps import append_bipolar_levels, append_output_layer
from perceptron_sim import verify
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_netlist
from perceptron_sim.backends.formal.proof_dispatch import prove_netlist
from perceptron_sim.backends.verilog.fixed_module import FixedModule
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.model.evaluation import compute_outputs
from tools import needs_fpga

pytestmark = needs_fpga


@pytest.fixture
def prove(tmp_path):
    def run(circuit, text=None, *, exported=None, edit=("", ""), pipeline=0, **controls):
        """Prove ``text``, or else the export of ``exported`` or of the circuit, after an edit."""
        module, source = (
            FixedModule(Network(variant, pipeline=pipeline), **controls)
            for variant in (circuit, exported or circuit)
        )
        text = text or to_verilog(source, "m")
        assert edit[0] in text
        (tmp_path / "m.v").write_text(text.replace(*edit))
        return prove_netlist(read_netlist(tmp_path / "m.v", Deadline(120)), module, Deadline(120))

    return run


def replace_node(circuit, name, **fields):
    nodes = (replace(node, **fields) if node.name == name else node for node in circuit.nodes)
    return replace(circuit, nodes=tuple(nodes))


def build_adder(bits):
    nodes, carry = [], "0"
    for i in range(bits):
        x = f"a[{i}]", f"b[{i}]", carry
        nodes += [Neuron(carry := f"c{i}", x, (1, 1, 1), -1)]
        nodes += [Neuron(f"s[{i}]", (*x, carry), (1, 1, 1, -2))]
    inputs = tuple(f"{bus}[{i}]" for bus in "ab" for i in range(bits))
    return Circuit(inputs, tuple(nodes), tuple((f"s[{i}]",) * 2 for i in range(bits)))


def add_random_layer(features, classes):
    rng = random.Random(0)
    size = len(features.outputs) + 1
    return append_output_layer(
        features, [[rng.randrange(-99, 99) for _ in range(size)] for _ in range(classes)]
    )


def build_hidden_layer(count):
    rng, inputs = random.Random(0), Inputs(6, Format.parse("u8")).circuit
    nodes = [
        Neuron(f"h{k}", tuple(rng.sample(inputs.inputs, 3)), (1, -1, 1), -rng.randrange(250))
        for k in range(count)
    ]
    return append_bipolar_levels(inputs.append_nodes(nodes, [node.name for node in nodes]))


def build_requantized_inputs():
    raw = Inputs(3, Format.parse("u20")).circuit
    nodes = [Requantize(f"{x}_scaled", (x,), 4 * k, 100, 300 + k) for k, x in enumerate(raw.inputs)]
    return raw.append_nodes(nodes, [node.name for node in nodes])


CIRCUITS = {
    "deep": (build_adder(200), 0),
    "classes": (add_random_layer(Inputs(6, Format.parse("s8")).circuit, 5), 3),
    "hidden": (add_random_layer(build_hidden_layer(24), 3), 0),
    "scaled": (add_random_layer(build_requantized_inputs(), 3), 0),
}


@pytest.mark.parametrize("name", CIRCUITS)
def test_circuit_is_proved_by_node_matching(name, prove):
    circuit, pipeline = CIRCUITS[name]
    result = prove(circuit, pipeline=pipeline)
    assert (result.result, "nodes was found" in result.reason) == ("proved", True)


@pytest.mark.parametrize(
    ("name", "node", "fields"),
    [
        ("deep", "c77", {"bias": -2}),
        ("classes", "u3", {"bias": 1000}),
        ("hidden", "h7", {"weights": (1, 1, 1)}),
        ("scaled", "x1_scaled", {"high": 3000}),
    ],
)
def test_one_wrong_node_is_refuted(name, node, fields, prove):
    circuit, pipeline = CIRCUITS[name]
    wrong = replace_node(circuit, node, **fields)
    result = prove(circuit, exported=wrong, pipeline=pipeline)
    assert result.result == "refuted"
    rows = [result.counterexample]
    assert (compute_outputs(circuit, rows) != compute_outputs(wrong, rows)).any()


def test_wrong_argmax_tie_break_is_refuted(prove):
    circuit = append_output_layer(
        Inputs(3, Format.parse("s8")).circuit, [(0, 1, 2, 3), (5, 3, 2, 1), (1,) * 4]
    )
    assert prove(circuit, edit=(") > $signed", ") >= $signed")).result == "refuted"


def test_behavioral_adder_is_proved(prove):
    text = "module m(input [23:0] a, b, output [23:0] s); assign s = a + b; endmodule"
    assert prove(build_adder(24), text).result == "proved"


COUNTER = Circuit(
    ("go",),
    (
        *(Register(f"q[{i}]", (f"d{i}",)) for i in range(2)),
        Neuron("c0", ("go", "q[0]"), (1, 1), -1),
        Neuron("d0", ("go", "q[0]", "c0"), (1, 1, -2)),
        Neuron("c1", ("c0", "q[1]"), (1, 1), -1),
        Neuron("d1", ("c0", "q[1]", "c1"), (1, 1, -2)),
    ),
    (("q[0]", "q[0]"), ("q[1]", "q[1]")),
)
ONE_HOT = """
module m(input clk, go, output [1:0] q);
  reg [3:0] hot = 1;
  reg [7:0] age = 0;
  always @(posedge clk) if (go) {hot, age} <= {hot[2:0], hot[3], age + 8'd1};
  assign q = {hot[3] | hot[2], hot[3] | hot[1]};
endmodule
"""


def test_exported_counter_is_proved_by_register_correspondence(prove):
    result = prove(COUNTER)
    assert (result.result, "the model's registers" in result.reason) == ("proved", True)


def test_source_with_rst_input_is_proved_against_itself(tmp_path):
    source = tmp_path / "count.v"
    source.write_text(
        "module count(input clk, rst, en, output reg [2:0] q = 1);"
        "always @(posedge clk) if (rst) q <= 5; else if (en) q <= q + 1; endmodule"
    )
    assert verify(source, verilog=source).result == "proved"


def test_one_hot_counter_is_proved_by_induction(prove):
    assert prove(COUNTER, ONE_HOT).reason == "by induction over clock cycles"


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (None, ("q_1 = 1'b0", "q_1 = 1'b1")),
        (None, ("if (rst)", "if (0)")),
        (None, ("q_1 <= d1", "q_1 <= d1 | q_1")),
        (ONE_HOT, ("hot[1]}", "hot[1] | age == 70}")),
    ],
    ids=["a wrong start", "no reset", "wrong logic", "a late fault"],
)
def test_wrong_counter_is_refuted_with_trace(text, edit, prove):
    result = prove(COUNTER, text, edit=edit)
    assert re.fullmatch(rf"in cycle {len(result.trace) - 1}, q\[.\] is not what .*", result.reason)
    assert {"go", "q"} <= result.trace[0].keys()


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("", ""), "inputs were tried"),
        (("if (enable)", "if (1)"), "while enable is low"),
        (("if (rst)", "if (rst & enable)"), "reset leaves a result valid"),
        (("valid_stages[1];", "valid_stages[0];"), "out_valid is not in_valid"),
    ],
)
def test_valid_and_enable_controls_are_checked(edit, reason, prove):
    result = prove(build_adder(3), edit=edit, pipeline=2, valid=True, enable=True)
    assert (result.result, reason in result.reason) == ("refuted" if edit[0] else "proved", True)


WIDE_DELAY = Circuit(
    ("a", "b"),
    (Register("q", ("a",), -4, 3), Neuron("y", ("q", "b"), (1, -1), 1)),
    (("y", "y"),),
    (Format.parse("s3"), Format.parse("u2")),
)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [(("", ""), "proved"), (("q <= a;", "q <= a & 3'd5;"), "refuted")],
    ids=["export", "stuck middle bit"],
)
def test_multi_bit_register_is_compared_in_every_bit(edit, expected, prove):
    assert prove(WIDE_DELAY, edit=edit).result == expected
