import gc
import json
from pathlib import Path

import pytest

from perceptron_sim import export, train, verify
from perceptron_sim.cli import run
from tools import ROOT, needs_fpga

pytestmark = needs_fpga

IRIS = ROOT / "examples" / "iris.csv"


def test_cli_proves_pipelined_network(capsys):
    assert run(["verify", "xor", "--pipeline", "2"]) == 0
    assert capsys.readouterr().out.startswith("Proved. xor_gate equals the model on every input")


def test_trained_model_is_proved():
    assert verify(train(IRIS, positive="setosa")).result == "proved"


def test_wrong_file_is_refuted_with_exit_status_1(tmp_path, capsys):
    path = export("and", output=tmp_path / "a folder; with spaces").verilog
    assert run(["verify", "or", "--verilog", path, "--json"]) == 1
    output = json.loads(capsys.readouterr().out)
    assert (output["result"], output["counterexample"]) == ("refuted", [0, 1])
    assert run(["verify", "or", "--verilog", path]) == 1
    assert "x1=0 x2=1" in capsys.readouterr().out


def test_name_selects_top_module(tmp_path):
    combined_path = tmp_path / "both.v"
    combined_path.write_text(
        "".join(Path(export(gate, output=tmp_path).verilog).read_text() for gate in ("and", "or"))
    )
    assert verify("or", verilog=combined_path, name="or_gate").result == "proved"
    assert verify("or", verilog=combined_path, name="and_gate").result == "refuted"


@pytest.mark.parametrize("design", ["and", "xor"])
def test_unelaborated_circuit_emits_no_warning(design, tmp_path, recwarn):
    gc.collect()
    recwarn.clear()
    (tmp_path / "empty.v").touch()
    with pytest.raises(ValueError, match="holds no module"):
        verify(design, verilog=tmp_path / "empty.v")
    gc.collect()
    assert not recwarn.list


def test_cli_proves_parallel_core_at_requested_size(capsys):
    assert run(["verify", "--learner", "--inputs=8"]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert output.startswith("Proved. A parallel core with 8 SQ3.5 inputs, a margin of")


@pytest.mark.parametrize("core", ["pipelined", "folded"])
def test_cli_reports_reduced_core_with_exit_status_0(core, capsys):
    assert run(["verify", "--learner", "--inputs=8", "--core", core, "--time-limit=200"]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert output.startswith(f"Only a smaller core is proved. A {core} core with 2 SQ1.0 inputs")
    assert "5-bit weights" in output
    assert "was not itself checked" in output


@pytest.mark.parametrize(("weight_bits", "expected"), [(2, "proved"), (3, "partial")])
def test_result_is_partial_only_if_the_proved_core_is_smaller(weight_bits, expected):
    options = {"inputs": 1, "input_format": "u1", "margin": 0, "weight_bits": weight_bits}
    result = verify(learner=True, core="pipelined", **options)
    assert (result.result, result.reduced) == (expected, expected == "partial")


def test_learner_file_is_checked_at_full_size(tmp_path, capsys):
    options = ["--learner", "--inputs=2", "--input-format=u1", "--weight-bits=3"]
    path = export(output=tmp_path, learner=True, inputs=2, input_format="u1", weight_bits=3).verilog
    assert run(["verify", *options, "--verilog", path, "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["parameters"]["weight_bits"], output["reduced"]) == (3, False)
    assert run(["verify", *options, "--verilog", path, "--bipolar"]) == 1
    assert "s_axis_tdata" in capsys.readouterr().out


def test_elaboration_timeout_is_undecided(tmp_path):
    (tmp_path / "slow.v").write_text(
        "module m(input x1, x2, output reg y); integer i;\n"
        "always @* for (i = 0; i < 1; i = i) y = x1; endmodule\n"
    )
    result = verify("and", verilog=tmp_path / "slow.v", time_limit=0.5)
    assert (result.result, result.counterexample) == ("undecided", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"verilog": "missing.v"}, "there is no file missing.v"),
        ({"time_limit": 0}, "`time_limit` must be above 0"),
        ({"time_limit": float("nan")}, "`time_limit` must be above 0"),
        ({"core": "folded"}, "add `learner`"),
    ],
)
def test_invalid_options_raise_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        verify("and", **options)
