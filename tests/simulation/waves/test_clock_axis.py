import subprocess

import numpy as np
import pytest

from perceptron_sim import view
from perceptron_sim.simulation.waves.waveform import Axis
from tools import needs

# `count` is the number of rising edges so far, so it must equal the cycle number.
COUNTER_TESTBENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, run = 1;
  reg [7:0] count = 0;
  always #5 if (run) clk = ~clk;
  always @(posedge clk) count <= count + 1;
  initial begin $dumpfile("tb.vcd"); $dumpvars; %s #100 $finish; end
endmodule
"""


def simulate_counter(directory, statements):
    (directory / "tb.v").write_text(COUNTER_TESTBENCH % statements)
    subprocess.run(["iverilog", "tb.v"], cwd=directory, check=True)
    subprocess.run(["vvp", "a.out"], cwd=directory, check=True, capture_output=True)
    return view(directory / "tb.vcd", signals=["count"]).waveform


@needs("iverilog")
@pytest.mark.parametrize(
    "statements",
    [
        "#42 $dumpoff; #200 $dumpon;",
        "#47 $dumpoff; #200 $dumpon;",
        "#45 $dumpoff; #200 $dumpon;",
        "#42 $dumpoff; #200 $dumpon; #10 $dumpoff; #55 $dumpon;",
    ],
    ids=["clock low", "clock high", "on an edge", "two gaps"],
)
def test_cycle_numbers_continue_through_a_dumpoff_gap(tmp_path, statements):
    waveform = simulate_counter(tmp_path, statements)
    (track,) = waveform.tracks
    entries = [entry for entry in zip(track.at, track.values, strict=True) if entry[1] != "x" * 8]
    assert entries[-1][1] >= 34
    assert all(int(position) == count for position, count in entries)
    assert "assume that the clock kept its period" in waveform.notes[1]


@needs("iverilog")
@pytest.mark.parametrize(
    ("statements", "interval"),
    [
        ("#42 $dumpoff; run = 0; #5 run = 1; #200 $dumpon;", "42 ns to 247 ns"),
        ("#1 $dumpoff; #200 $dumpon;", "1 ns to 201 ns"),
        ("#42 $dumpoff;", "42 ns to the end"),
    ],
    ids=["phase changes", "before the first edge", "never resumed"],
)
def test_dumpoff_gap_that_cannot_be_extrapolated_is_reported(tmp_path, statements, interval):
    note = simulate_counter(tmp_path, statements).notes[1]
    assert f"from {interval}. The clock's edges there are unknown" in note


@pytest.mark.parametrize("clock", [None, "clk"])
@pytest.mark.parametrize("levels", ["LLHH", "0LH1", "L01H", "llhh"])
def test_weak_levels_give_one_rising_edge_per_period(tmp_path, levels, clock):
    body = "".join(f"#{time} {level}c " for time, level in enumerate(levels * 5))
    (tmp_path / "weak.vcd").write_text(f"$var reg 1 c clk $end $enddefinitions $end {body}\n")
    waveform = view(tmp_path / "weak.vcd", clock=clock).waveform
    assert (waveform.unit, waveform.span) == ("cycle", range(6))
    assert waveform.axis.to_times(range(1, 6)).tolist() == [2, 6, 10, 14, 18]


def test_late_clock_edges_map_to_integer_positions():
    cycles = np.arange(10**8 - 1000, 10**8)
    axis = Axis(np.array([0, 83_334e8]), np.array([0, 1e8]))
    np.testing.assert_array_equal(axis.to_positions(cycles * 83_334), cycles)
