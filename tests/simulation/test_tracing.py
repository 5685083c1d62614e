import numpy as np
import pytest

from perceptron_hdl import CORES
from perceptron_sim import gate, train, view


def read_signal(vcd, name, cycles):
    """Return the value of the signal ``name`` in each of ``cycles``."""
    (track,) = view(vcd, signals=[name]).waveform.tracks
    return [
        [
            value
            for change_cycle, value in zip(track.at, track.values, strict=True)
            if change_cycle <= cycle
        ][-1]
        for cycle in cycles
    ]


@pytest.mark.parametrize("core", CORES)
def test_both_engines_write_the_same_vcd(work_directory, core):
    options = {"positive": "virginica", "epochs": 1, "core": core, "holdout": 0.8}
    compiled = train("examples/iris.csv", vcd="a.vcd", **options)
    amaranth = train("examples/iris.csv", vcd="b.vcd", engine="amaranth", **options)
    assert (work_directory / "a.vcd").read_bytes() == (work_directory / "b.vcd").read_bytes()
    assert (compiled.history, compiled.cycles) == (amaranth.history, amaranth.cycles)
    assert (compiled.model, compiled.holdout) == (amaranth.model, amaranth.holdout)


def test_float_reference_is_aligned_with_circuit_cycles(work_directory):
    run = train("nand", vcd="nand.vcd")
    assert run.divergence.cycle == 14
    assert read_signal("nand.vcd", "real.u", [14]) == [0]
    assert read_signal("nand.vcd", "float.u", [14]) == [run.divergence.float_u]
    assert read_signal("nand.vcd", "real.b", [0, 1, 24]) == [0, 0.1, 0.3]
    assert read_signal("nand.vcd", "float.b", [0, 1, 24]) == [0, 0.1, 0.20000000000000004]
    header = (work_directory / "nand.vcd").read_text().partition("$enddefinitions")[0]
    assert "$timescale 1 ns $end" in header
    assert "$date" not in header


@pytest.mark.parametrize("core", CORES)
def test_cycle_range_matches_full_trace(work_directory, core):
    options = {"positive": "versicolor", "epochs": 2, "core": core}
    train("examples/iris.csv", vcd="whole.vcd", **options)
    train("examples/iris.csv", vcd="part.vcd", trace_cycles="200:230", **options)
    part = view("part.vcd")
    assert (part.start, part.stop) == (200, 230)
    for name in ("codes.step", "real.u", "float.u", "float.w2", "real.w2"):
        cycles = range(200, 230)
        assert read_signal("part.vcd", name, cycles) == read_signal("whole.vcd", name, cycles)


def test_network_trace_includes_hidden_neurons(work_directory):
    gate("xor", vcd="a.vcd")
    gate("xor", vcd="b.vcd", engine="amaranth")
    assert (work_directory / "a.vcd").read_bytes() == (work_directory / "b.vcd").read_bytes()
    assert read_signal("a.vcd", "h1", range(4)) == [0, 1, 1, 1]
    assert read_signal("a.vcd", "h2", range(4)) == [0, 0, 0, 1]


def test_inputs_have_user_names_as_aliases(work_directory):
    gate("b & ~a", vcd="gate.vcd")
    b, a = (np.array(read_signal("gate.vcd", f"named.{x}", range(4))) for x in ("b", "a"))
    assert read_signal("gate.vcd", "gate.y", range(4)) == list(b & ~a)

    train("examples/iris.csv", positive="setosa", vcd="iris.vcd")
    cycles = range(50)
    assert read_signal("iris.vcd", "petal_length", cycles) == read_signal(
        "iris.vcd", "codes.x3", cycles
    )

    train("nand", vcd="nand.vcd")
    assert "named" not in (work_directory / "nand.vcd").read_text()


def test_input_data_port_is_traced_up_to_64_bits(work_directory):
    rows = np.array([[255] * 9, [1] + [0] * 8])
    for count in (8, 9):
        train(rows[:, :count], [0, 1], input_format="UQ8.0", shuffle=False, vcd=f"{count}.vcd")
    assert read_signal("8.vcd", "s_axis_tdata", range(2)) == [2**64 - 1, 1]
    assert "learner.s_axis_tdata" not in view("9.vcd").signals
