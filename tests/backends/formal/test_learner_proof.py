# amaranth: UnusedElaboratable=no
"""Learner proofs, and faults injected into the Amaranth source or the Verilog text."""

import re
from dataclasses import replace
from fractions import Fraction

import pytest

from icarus import run_testbench, write_exports
from perceptron_hdl import CORES, Format, Inputs, LearnerParameters, learning_core
from perceptron_hdl.circuit import Neuron
from perceptron_hdl.feature_maps import append_bipolar_levels
from perceptron_sim.backends.formal import reduced_cores
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_component, read_netlist
from perceptron_sim.backends.formal.directed_simulation import simulate_directed_cases
from perceptron_sim.backends.formal.learner_proof import (
    check_bounded_steps,
    prove_compositionally,
    prove_learner,
)
from perceptron_sim.backends.formal.learner_properties import COVERS
from perceptron_sim.backends.formal.monitored_core import MonitoredCore
from perceptron_sim.backends.formal.port_checks import find_undocumented_path
from perceptron_sim.backends.formal.transition_system import ends_in_fault
from perceptron_sim.backends.verilog.verilog_conversion import get_ports, to_verilog
from tools import needs, needs_fpga

pytestmark = needs_fpga

PARAMETERS = LearnerParameters.from_zero(Inputs(2, Format.parse("s2")), weight_bits=3)


@pytest.fixture(scope="module")
def core():
    return learning_core(PARAMETERS)


@pytest.fixture(scope="module")
def text(core):
    return to_verilog(core, "good")


@pytest.fixture
def check_verilog(tmp_path, core):
    def run(text, core=core, proof_function=prove_learner):
        (tmp_path / "core.v").write_text(text)
        return proof_function(read_netlist(tmp_path / "core.v", Deadline(120)), core, Deadline(60))

    return run


def wrap_with_faulty_port(text, core, port, expression, extra=""):
    """Wrap the core, driving ``port`` from ``expression``. ``was`` is the core's own output."""
    declarations, connections = [], []
    for name, (flow, value, *_) in get_ports(core).items():
        is_input = flow.name == "In"
        declarations.append(f"{'input' if is_input else 'output'} [{len(value) - 1}:0] {name}")
        connections.append(
            f".{name}({(expression if is_input else 'was') if name == port else name})"
        )
        if name == port and not is_input:
            extra = f"wire [{len(value) - 1}:0] was; {extra} assign {port} = {expression};"
    return (
        f"{text}module bad({', '.join(declarations)}); {extra} good g({', '.join(connections)}); "
        "endmodule"
    )


@pytest.mark.parametrize(
    ("port", "expression", "expected_reason"),
    [
        (
            "s_axis_tuser",
            "s_axis_tuser | 2'd2",
            "y does not follow|read back|saturated|number of mistakes",
        ),
        ("s_axis_tdata", "s_axis_tdata & 8'hfd", "y does not follow|read back"),
        ("weight_rdata", "was == 3 ? -4 : was", "a weight is read back"),
        ("m_axis_tready", "1'b1", "changes before it is taken|stated throughput"),
        ("m_axis_tlast", "0", "wrong tlast"),
        ("saturated", "0", "saturated or misaligned"),
        ("converged", "was | m_axis_tlast", "saturated or misaligned"),
        ("mistakes", "was & 3", "not the number of mistakes"),
        ("weight_valid", "1'b0", "stated throughput"),
        (
            "rst",
            "1'b0",
            "comes for no sample|read back|y does not|saturated or|during reset|number of mistakes",
        ),
        ("weight_ready", "1'b1", "during reset"),
        ("misaligned", "m_axis_tlast", "or misaligned"),
    ],
)
def test_port_fault_is_refuted_with_trace(
    port, expression, expected_reason, text, core, check_verilog
):
    result = check_verilog(wrap_with_faulty_port(text, core, port, expression))
    assert result.result == "refuted"
    assert re.search(expected_reason, result.reason)
    assert result.reason.startswith(f"in cycle {len(result.trace) - 1},")


def test_constant_output_core_is_refuted(core, check_verilog):
    declared = {
        name: (flow.name.lower(), len(v)) for name, (flow, v, *_) in get_ports(core).items()
    }
    head = ", ".join(
        f"{direction}put [{bits - 1}:0] {name}" for name, (direction, bits) in declared.items()
    )
    body = "".join(
        f"assign {name} = 0; " for name, (direction, _) in declared.items() if direction == "out"
    )
    result = check_verilog(f"module idle({head}); {body}endmodule")
    assert (result.result, len(result.trace)) == ("refuted", 1)


def test_rare_fault_is_found_by_pdr(text, core, check_verilog):
    count = (
        "reg [3:0] n = 0; always @(posedge clk) "
        "n <= weight_valid & weight_write & weight_wdata == 1 ? n + 1 : 0;"
    )
    result = check_verilog(wrap_with_faulty_port(text, core, "saturated", "was | n == 12", count))
    assert result.result == "refuted"
    assert [cycle["weight_wdata"] for cycle in result.trace[-13:-1]] == [1] * 12


@pytest.mark.parametrize("proof_function", [prove_learner, check_bounded_steps])
def test_accumulator_overflow_is_refuted(proof_function, monkeypatch, check_verilog):
    full_range = PARAMETERS.sum_range
    with monkeypatch.context() as patch:
        half = type(full_range)(full_range.low // 2, full_range.high // 2)
        patch.setattr(LearnerParameters, "sum_range", half)
        text = to_verilog(learning_core(PARAMETERS), "narrow")
    result = check_verilog(text, proof_function=proof_function)
    assert (result.result, "y does not follow" in result.reason) == ("refuted", True)


FULL_SIZE = LearnerParameters.from_zero(Inputs(8, Format.parse("s8")), weight_bits=16)


@needs("iverilog", "vvp")
@pytest.mark.parametrize(
    ("kind", "pattern", "replacement"),
    [
        ("parallel", r"(u_t5 =) (.*);", r"\1 $signed(cut); wire [23:0] cut = \2;"),
        ("parallel", "16'h7fff", "16'h7ffe"),
        ("pipelined", ">= 1'sd0", "> 1'sd0"),
        (
            "folded",
            r"total <= (\$signed\(total\) \+ .*);",
            r"total <= ((\1) <<< 1) >>> 1;",
        ),
    ],
    ids=["a narrow adder", "saturation one short", "a sum of 1 gives 0", "a narrow accumulator"],
)
def test_extreme_value_fault_fails_proof_and_testbench(
    kind, pattern, replacement, check_verilog, tmp_path
):
    core = learning_core(FULL_SIZE, kind)
    write_exports(tmp_path, {"full": core})
    text = re.sub(pattern, replacement, (tmp_path / "full.v").read_text(), count=1)
    (tmp_path / "full.v").write_text(text)
    assert "FAIL" in run_testbench(tmp_path, "full").stdout
    assert check_verilog(text, core).result == "refuted"


def create_parameters(count, input_format="s8", classes=2, **fields):
    inputs = Inputs(count, Format.parse(input_format), pairs=fields.pop("pairs", False))
    return replace(LearnerParameters.from_zero(inputs, 16, classes=classes), **fields)


def create_hidden_layer_parameters():
    plain = Inputs(4, Format.parse("u8")).circuit
    hidden = [Neuron(f"h{k}", plain.inputs[k % 2 :][:3], (1, -1, 1), -40 * k) for k in range(5)]
    features = append_bipolar_levels(plain.append_nodes(hidden, [node.name for node in hidden]))
    return LearnerParameters(features, 1, ((0,) * 6,) * 3, 12, margin=50)


CONFIGURATIONS = {
    "classes": create_parameters(6, classes=3, margin=5000),
    "rounded": create_parameters(
        3, "UQ2.6", step=Fraction(3, 10), tie=1, learns_bias=False, margin=9
    ),
    "pairs": create_parameters(3, "SQ2.4", pairs=True),
    "hidden": create_hidden_layer_parameters(),
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_parallel_core_is_proved_at_full_size(name, check_verilog):
    core = learning_core(CONFIGURATIONS[name])
    result = check_verilog(to_verilog(core, "chip"), core, prove_compositionally)
    assert (result.result, result.parameters) == ("proved", reduced_cores.get_configuration(core))


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(\$signed\(x5\) \* \$signed\()w5", r"\g<1>w4"),
        (r"(\$signed\(x5\) \* \$signed\(w5\))", r"\1 + (w5 == 12345 && x5 == 67)"),
        ("5000", "5001"),
        (r"( w3 <= )(\w+_next)", r"\1\2 ^ (w3 == 12345)"),
        (r"(overtakes0 = \S+) > ", r"\1 >= "),
    ],
    ids=["another's weight", "one wrong product", "the margin", "one wrong update", "a tie"],
)
def test_compositional_proof_rejects_fault(pattern, replacement, check_verilog):
    core = learning_core(CONFIGURATIONS["classes"])
    text, count = re.subn(pattern, replacement, to_verilog(core, "chip"), count=1)
    assert count and check_verilog(text, core, prove_compositionally) is None


@needs("iverilog", "vvp")
@pytest.mark.parametrize("classes", [2, 3])
def test_off_by_one_margin_fails_proof_and_testbench(classes, check_verilog, tmp_path):
    core = learning_core(create_parameters(2, classes=classes, margin=5000))
    write_exports(tmp_path, {"chip": core})
    (tmp_path / "chip.v").write_text(text := to_verilog(core, "chip").replace("sd5000", "sd5001"))
    assert "FAIL" in run_testbench(tmp_path, "chip").stdout
    assert check_verilog(text, core).result == "refuted"


@pytest.mark.parametrize("kind", CORES)
def test_export_has_only_documented_combinational_paths(kind):
    netlist = read_component(learning_core(CONFIGURATIONS["hidden"], kind), Deadline(60))
    assert find_undocumented_path(netlist, Deadline(60)) is None


@pytest.mark.parametrize(
    ("name", "kind", "lanes"),
    [("classes", "pipelined", None), ("classes", "folded", 4), ("hidden", "folded", 1)],
)
def test_full_size_core_has_its_stated_timing_in_simulation(name, kind, lanes):
    core, deadline = learning_core(CONFIGURATIONS[name], kind, lanes), Deadline(120)
    system = MonitoredCore(read_component(core, deadline), core, deadline)
    cycles = simulate_directed_cases(system)
    assert not ends_in_fault(cycles)
    assert any(cycle[COVERS["burst"]][0] for cycle in cycles)


def test_different_learning_rate_is_refuted(text, check_verilog):
    other = learning_core(replace(PARAMETERS, step=Fraction(3, 2)))
    assert check_verilog(text, other, check_bounded_steps).result == "refuted"


def test_reduced_core_keeps_kind_lanes_and_rounding():
    large = LearnerParameters.from_zero(Inputs(784, Format.parse("UQ1.7")), 24, Fraction(1, 10))
    size = reduced_cores.get_configuration(
        reduced_cores.reduce_for_bounded_check(learning_core(large, "folded", 8))
    )
    assert (size.core, size.inputs, size.lanes) == ("folded", 3, 2)
    assert (size.input_format, size.weight_bits, size.step) == ("UQ2.1", 5, "5/6")
