import io
from pathlib import Path

import pytest
from rich.console import Console

from perceptron_sim import CheckFailed, synth
from perceptron_sim.backends.synthesis.targets import DEVICES, ICE40, Device
from perceptron_sim.support import external_tools
from perceptron_sim.views.synth_view import show_synth
from tools import needs_fpga

pytestmark = needs_fpga


def render_result(result):
    console = Console(file=io.StringIO(), width=200)
    show_synth(console, result)
    return " ".join(console.file.getvalue().split())


def test_learner_throughput_decreases_with_mistake_rate(tmp_path):
    result = synth(
        learner=True,
        inputs=1,
        input_format="u1",
        weight_bits=3,
        core="pipelined",
        target="ecp5-25k",
        output=tmp_path,
    )
    assert result.fits
    assert result.flip_flops > 32 + 2 * 3  # the mistake counter, and the weights
    no_mistakes, ten_percent, fifty_percent = (
        throughput.samples_per_second for throughput in result.throughput
    )
    assert no_mistakes == result.fmax_mhz * 1e6
    assert no_mistakes > ten_percent == result.samples_per_second > fifty_percent
    assert "at 10% mistakes" in render_result(result)
    assert (tmp_path / "learner_ecp5-25k" / "nextpnr-seed-3.log").exists()


def test_oversized_design_reports_advice(monkeypatch):
    # A design that exceeds the family's smallest device synthesizes quickly.
    monkeypatch.setitem(DEVICES, "ice40-hx8k", Device(ICE40, ("--lp384", "--package", "qn32")))
    result = synth(learner=True, inputs=3, input_format="s4", weight_bits=8, target="ice40-hx8k")
    assert (result.fits, result.fmax_mhz, result.samples_per_second) == (False, None, None)
    assert "logic cells, and the chip has 384. Try --core folded, or" in render_result(result)


def test_board_target_gives_bitstream_and_load_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = synth("xor", target="icebreaker")
    assert Path(result.bitstream) == Path("build/xor_gate_icebreaker.bin")
    assert Path(result.bitstream).stat().st_size == 104_090  # any whole UP5K image
    assert result.demo.table == "0110"
    assert "the mistakes will never stop" in render_result(result)
    assert (
        f"never run on a physical board. To load it: iceprog {result.bitstream}"
        in render_result(result)
    )


def test_failed_run_leaves_output_directory_unchanged(tmp_path, monkeypatch):
    def raise_check_failed(*arguments, **options):
        raise CheckFailed("yosys failed")

    monkeypatch.setattr(external_tools, "run_tool", raise_check_failed)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    existing_file = tmp_path / "out" / "and_gate.v"
    existing_file.parent.mkdir()
    existing_file.write_text("mine")
    with pytest.raises(CheckFailed):
        synth("and", target="ice40-hx8k", output=existing_file.parent)
    assert [path.read_text() for path in existing_file.parent.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "and", "target": "ice40"}, "no target 'ice40'; use one of ice40-hx8k"),
        ({"design": "majority", "target": "ulx3s"}, "learns a gate of two inputs"),
        ({"learner": True, "inputs": 8, "target": "ulx3s"}, "its own learner, so drop `inputs`"),
        ({"learner": True, "inputs": 784, "target": "ecp5-25k"}, "at most .*; try --core folded"),
    ],
)
def test_invalid_options_raise_before_synthesis(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        synth(**options, output=tmp_path)
    assert not list(tmp_path.iterdir())


def test_module_name_of_device_primitive_raises_value_error():
    with pytest.raises(
        ValueError, match="the device has a cell called SB_LUT4; give another `name`"
    ):
        synth("and", target="ice40-hx8k", name="SB_LUT4")
