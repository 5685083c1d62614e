# amaranth: UnusedElaboratable=no
"""Proofs and refutations of combinational and pipelined neurons."""

import random
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from perceptron_hdl import Format, GateParameters, Inputs, fixed_circuit
from perceptron_hdl.circuit import Neuron
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_netlist
from perceptron_sim.backends.formal.feedforward_proof import FeedforwardProof
from perceptron_sim.backends.formal.proof_dispatch import prove_netlist
from perceptron_sim.backends.verilog.fixed_module import FixedModule
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.model.evaluation import classify_rows
from tools import needs, needs_fpga

pytestmark = [needs_fpga, pytest.mark.filterwarnings("error")]


def create_neuron(count, input_format, weight_bits, seed=0, **feature_options):
    inputs, rng = Inputs(count, Format.parse(input_format), **feature_options), random.Random(seed)
    half = 1 << weight_bits - 1
    weights = [rng.randrange(-half, half) for _ in inputs.circuit.outputs]
    gate = GateParameters(inputs, weights, 0)
    sum_range = gate.compute_sum_range(*gate.neurons)
    return GateParameters(inputs, weights, -(sum_range.low + sum_range.high) // (2 * inputs.one))


WIDE = create_neuron(64, "s8", 16)
HIDDEN = [replace(*create_neuron(6, "u8", 8, seed).neurons, name=f"h{seed}") for seed in range(3)]
NETWORK = Inputs(6, Format.parse("u8")).circuit.append_nodes(
    [*HIDDEN, Neuron("y", ("h0", "h1", "h2"), (2, -1, 1), -1)], ["y"]
)
EXPORTS = {
    "wide": (WIDE, 0),
    "pipelined": (create_neuron(12, "u8", 10), 3),
    "bipolar": (create_neuron(40, "u1", 8, bipolar=True), 0),
    "pairs": (create_neuron(4, "SQ3.5", 8, pairs=True), 0),
    "bipolar_pairs": (create_neuron(8, "u1", 6, bipolar=True, pairs=True), 1),
    "huge_numbers": (create_neuron(3, "s32", 70), 0),
    "never": (GateParameters(Inputs(4, Format.parse("u8")), (1, 2, 3, 4), -9999), 2),
    "network": (NETWORK, 2),
}


def create_module(circuit, latency=0, **controls):
    return FixedModule(fixed_circuit(circuit, pipeline=latency), **controls)


@pytest.fixture(scope="module")
def exported_verilog():
    return {
        name: to_verilog(create_module(*arguments), name) for name, arguments in EXPORTS.items()
    }


@pytest.fixture
def read_source(tmp_path):
    def read(text):
        (tmp_path / "design.v").write_text(text)
        return read_netlist(tmp_path / "design.v", Deadline(120))

    return read


@pytest.fixture
def prove(read_source):
    return lambda text, circuit, latency=0: prove_netlist(
        read_source(text), create_module(circuit, latency), Deadline(120)
    )


def write_plain_verilog(gate, *, condition="u > 0", sum_bits=32, unsigned=()):
    """Return the neuron as a plain sum of products, compared by ``condition``."""
    input_format, indices = gate.format, range(1, len(gate.inputs) + 1)
    ports = "".join(f"input signed [{input_format.width - 1}:0] x{index}, " for index in indices)
    x = [f"$signed({{1'b0, x{index}}})" if index in unsigned else f"x{index}" for index in indices]
    terms = " + ".join(
        f"{code} * ({w})" for code, w in zip(x, gate.neurons[0].weights, strict=True)
    )
    return (
        f"module plain({ports}output y);\n"
        f"wire signed [{sum_bits - 1}:0] u = {terms} + ({gate.neurons[0].bias});\n"
        f"assign y = {condition};\nendmodule\n"
    )


def simulate_row(text, row, directory):
    name = re.search(r"^module (\w+)", text, re.M)[1]
    ports = "".join(f".x{index}(8'd{code % 256}), " for index, code in enumerate(row, 1))
    bench = f'module tb; wire y; {name} m({ports}.y(y)); initial #1 $display("%b", y); endmodule'
    (directory / "tb.v").write_text(text + bench)
    subprocess.run(["iverilog", "-o", "tb.vvp", "tb.v"], cwd=directory, check=True)
    return int(subprocess.check_output(["vvp", "tb.vvp"], cwd=directory))


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_proved_by_algebra(name, exported_verilog, read_source):
    proof = FeedforwardProof(
        read_source(exported_verilog[name]), create_module(*EXPORTS[name]), Deadline(120)
    )
    assert proof.prove_by_algebra().result == "proved"


@pytest.mark.parametrize("condition", ["u > 0", "u >= 1", "!(u <= 0)", "0 < u"])
def test_plain_wide_neuron_is_proved(condition, prove):
    assert prove(write_plain_verilog(WIDE, condition=condition), WIDE).result == "proved"


def test_minimum_width_accumulator_is_proved(prove):
    assert (
        prove(
            write_plain_verilog(WIDE, sum_bits=WIDE.compute_sum_range(*WIDE.neurons).signed_bits),
            WIDE,
        ).result
        == "proved"
    )


def perturb_weight(circuit, index, delta):
    """Add ``delta`` to weight ``index`` of the first neuron, or to its bias if that is None."""
    old = circuit.neurons[0]
    weights = tuple(w + delta if i == index else w for i, w in enumerate(old.weights))
    new = replace(old, weights=weights, bias=old.bias + delta if index is None else old.bias)
    return replace(circuit, nodes=tuple(new if node is old else node for node in circuit.nodes))


BUGS = {
    "a weight off by one": lambda _: write_plain_verilog(perturb_weight(WIDE, 17, 1)),
    ">= for >": lambda _: write_plain_verilog(WIDE, condition="u >= 0"),
    "a lost sign": lambda _: write_plain_verilog(WIDE, unsigned=[5]),
    "a narrowed accumulator": lambda _: write_plain_verilog(
        WIDE, sum_bits=WIDE.compute_sum_range(*WIDE.neurons).signed_bits - 1
    ),
    "a narrowed adder in the export": lambda text: re.sub(
        r"(wire .*) = (.* \+ .*);", r"\1 = (\2) & 31;", text, count=1
    ),
    "a lost carry in the export": lambda text: text.replace("1'b1};", "1'b0};"),
}


@needs("iverilog", "vvp")
@pytest.mark.parametrize("bug", BUGS)
def test_counterexample_for_64_inputs_reproduces_in_icarus(bug, exported_verilog, prove, tmp_path):
    text = BUGS[bug](exported_verilog["wide"])
    result = prove(text, WIDE)
    assert result.result == "refuted"
    row = result.counterexample
    assert simulate_row(text, row, tmp_path) != classify_rows(WIDE, np.array([row]))[0]


@pytest.mark.parametrize("name", ["wide", "pipelined", "bipolar", "pairs"])
def test_off_by_one_model_is_refuted_by_search(name, exported_verilog, read_source):
    module, (gate, latency) = read_source(exported_verilog[name]), EXPORTS[name]
    step = {"bipolar": 2, "pairs": 1024}.get(name, 1)  # the smallest observable change
    others = [perturb_weight(gate, index, delta) for index in (0, 3) for delta in (1, -1)]
    others += [perturb_weight(gate, None, delta) for delta in (step, -step)]
    for other in others:
        proof = FeedforwardProof(module, create_module(other, latency), Deadline(120))
        assert proof.prove_by_algebra() is None
        rows = np.array([proof.refute_by_search().counterexample])
        assert classify_rows(gate, rows) != classify_rows(other, rows)


def test_wrong_hidden_neuron_is_refuted(exported_verilog, prove):
    other = perturb_weight(NETWORK, 2, 1)
    assert prove(exported_verilog["network"], other, 2).result == "refuted"


SMALL = GateParameters(Inputs(3, Format.parse("s8")), (3, -2, 1), 5)


def test_single_failing_input_is_found_by_sat(prove):
    result = prove(
        write_plain_verilog(SMALL, condition="(u > 0) ^ (x1 == -93 && x2 == 41 && x3 == 7)"), SMALL
    )
    assert (result.result, result.counterexample) == ("refuted", [-93, 41, 7])


def test_sat_proves_logic_that_algebra_cannot(prove):
    result = prove(write_plain_verilog(SMALL, condition="!u[31] && u != 0"), SMALL)
    assert (result.result, "SAT" in result.reason) == ("proved", True)


AND = GateParameters(Inputs(2), (1, 1), -1)


def wrap_module(body, ports="input x1, x2, output y"):
    return f"module m({ports}); {body} endmodule"


@pytest.mark.parametrize(
    "body",
    [
        "assign y = x1 ? x2 : 1'bx;",
        "wire loose; assign y = x1 & x2 | ~x1 & loose;",
        "wire [2:0] t = 0; assign y = x1 & x2 | t[{x1, ~x2}];",
        "wire t = x1 & x2;",
        "reg t; always @* case ({x1, x2}) 0, 1: t = 0; 3: t = 1; default: t = 1'bx; endcase "
        "assign y = t;",
        "reg t; always @* begin t = 1'bx; if (x1) t = x2; end assign y = x1 & t | ~x1 & t & x2;",
        "reg t [0:3]; initial begin t[0] = 0; t[1] = 0; t[3] = 1; end assign y = t[{x1, x2}];",
        "reg t [0:1]; initial begin t[0] = 0; t[1] = 1; end assign y = t[{2{x1 & x2}}];",
    ],
)
def test_undefined_output_is_refuted(body, prove):
    result = prove(wrap_module(body), AND)
    assert (result.result, "an x" in result.reason) == ("refuted", True)


def test_unreachable_x_is_proved(prove):
    body = "reg t; always @* case ({x1, x2}) 0, 1, 2: t = 0; 3: t = 1; default: t = 1'bx; endcase"
    assert prove(wrap_module(f"{body} assign y = t;"), AND).result == "proved"


@pytest.mark.parametrize("latency", [2, 4])
def test_wrong_latency_is_refuted(latency, exported_verilog, prove):
    result = prove(exported_verilog["pipelined"], EXPORTS["pipelined"][0], latency)
    assert result.result == "refuted"
    assert f"{latency} cycles before" in result.reason


CLOCKED = "input clk, x1, x2, output reg y"


def test_fault_in_a_deep_state_is_undecided(prove):
    body = "reg [15:0] n = 0; always @(posedge clk) begin n <= n + 1; y <= x1 & x2 | &n; end"
    assert prove(wrap_module(body, CLOCKED), AND, 1).result == "undecided"


def test_path_of_3000_gates_is_proved(prove):
    wires = "".join(f"wire t{index + 1} = ~x1 ^ t{index};\n" for index in range(3000))
    assert (
        prove(wrap_module(f"wire t0 = x1 & x2; {wires} assign y = t3000;"), AND).result == "proved"
    )


@pytest.mark.parametrize(
    ("text", "latency", "message"),
    [
        (wrap_module("assign y = x1 &;"), 0, r"design.v, line 1: syntax error"),
        (
            wrap_module("assign y = 0;") + " module n(input a); endmodule",
            0,
            r"top modules \('m', 'n'\).*`name`",
        ),
        (wrap_module("reg t; always @(x1) t = x1 & x2; assign y = t;"), 0, "list omits 'x2'"),
        ("// nothing", 0, "holds no module"),
        (wrap_module("other o(x1, y);"), 0, "line 1: there is no module 'other'"),
        (wrap_module("assign y = a;", "input a, x2, output y"), 0, "has no input x1"),
        (
            wrap_module("assign y = x1;", "input [1:0] x1, x2, output y"),
            0,
            "x1 of module m has 2 bits",
        ),
        (wrap_module("always @(posedge clk) y <= x1;", CLOCKED), 0, "`pipeline=N`"),
        (wrap_module("assign y = x1 & x2;"), 1, "no input clk; drop `pipeline`"),
        (wrap_module("always @(negedge clk) y <= x1 & x2;", CLOCKED), 1, "falling clock edge"),
        (wrap_module("always @(posedge x1) y <= x2;", CLOCKED), 1, "clk does not clock"),
        (wrap_module("reg t; always @* if (x1) t = x2; assign y = t;"), 0, "a latch"),
        (wrap_module("assign y = x1 & x2; assign y = 0;"), 0, "assigned twice"),
        (
            wrap_module("wire t; assign t = 0; assign t = 1; assign y = x1 & x2 | t;"),
            0,
            "assigned twice",
        ),
        (wrap_module("assign y = x1 & x2 | y;"), 0, "combinational loop"),
        (wrap_module("assign y = x1 / x2;"), 0, r"a \$div cell"),
    ],
)
def test_unsupported_verilog_raises_one_line_error(text, latency, message, prove):
    with pytest.raises(ValueError, match=message) as error:
        prove(text, AND, latency)
    assert "\n" not in str(error.value)
