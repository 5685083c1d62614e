import json
import tracemalloc
from bisect import bisect_right
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from perceptron_sim.simulation.waves.trace_variables import Variable
from perceptron_sim.simulation.waves.vcd_reader import read_vcd
from perceptron_sim.simulation.waves.vcd_writer import VcdWriter

TOP = ("top",)


def test_short_trace_matches_expected_text(write_vcd):
    trace = {
        Variable(TOP, "y", 1): np.array([False, True]),
        Variable((*TOP, "codes"), "w", 4, signed=True): np.array([-3, -3], dtype=np.int8),
        Variable(TOP, "u", 0): np.array([0.1, np.nan]),
    }
    assert write_vcd(trace, first_cycle=2).read_text().splitlines() == [
        "$version perceptron-sim $end",
        "$timescale 1 ns $end",
        "$scope module top $end",
        "$var wire 1 a clk $end",
        "$var wire 1 b y $end",
        "$var real 64 d u $end",
        "$scope module codes $end",
        "$var integer 4 c w [3:0] $end",
        "$upscope $end",
        "$upscope $end",
        "$enddefinitions $end",
        *("#20", "$dumpvars", "1a", "0b", "b1101 c", "r0.1 d", "$end", "#25", "0a"),
        *("#30", "1a", "1b", "rnan d", "#35", "0a"),
        "#40",
    ]


@st.composite
def draw_column(draw):
    width, signed = draw(st.sampled_from([0, 1, 2, 8, 63, 64, 65, 200])), draw(st.booleans())
    if width == 0:
        return Variable(TOP, "v", 0), draw(st.lists(st.floats() | st.none(), min_size=1)), float
    low = -(2 ** (width - 1)) if signed else 0
    values = draw(st.lists(st.integers(low, low + 2**width - 1), min_size=1))
    return Variable(TOP, "v", width, signed), values, np.int64 if width < 64 else object


@given(column=draw_column(), first_cycle=st.integers(0, 10**9), batch_size=st.integers(1, 9))
def test_write_read_round_trip(write_vcd, column, first_cycle, batch_size):
    variable, values, dtype = column
    path = write_vcd(
        {variable: np.array(values, dtype)}, first_cycle=first_cycle, batch_size=batch_size
    )
    waveform, truncated = read_vcd(path, signals=["v"])
    (track,) = waveform.tracks
    actual = [track.get_value(bisect_right(track.at, cycle) - 1) for cycle in waveform.span]
    assert actual == [value if value == value else None for value in values]
    assert (waveform.span.start, truncated) == (first_cycle, False)


def test_batching_does_not_change_the_file(write_vcd):
    rng = np.random.default_rng(0)
    trace = {
        Variable(TOP, "a", 2): rng.integers(0, 4, 9000),
        Variable(TOP, "r", 0): rng.choice([-0.0, 0.0, 0.1, np.nan], 9000),
    }
    assert write_vcd(trace).read_bytes() == write_vcd(trace, batch_size=37).read_bytes()


def test_names_are_sanitized_and_unique(write_vcd):
    names = ["</script><b>", "a $end\n#5", "clk", "", "é", "ü", *["same"] * 60]
    trace = {
        Variable(("$up scope",), name, 8 + index): np.array([index])
        for index, name in enumerate(names)
    }
    _, *tracks = read_vcd(write_vcd(trace))[0].tracks
    assert [list(track.values) for track in tracks] == [[index] for index in range(len(names))]
    assert [track.variable.name for track in tracks[:3]] == ["__script__b_", "a__end__5", "clk_2"]
    assert len({track.variable.path for track in tracks}) == len(names)


def test_memory_use_is_independent_of_trace_length():
    def measure_peak_memory(cycle_count):
        column = np.arange(cycle_count)
        tracemalloc.start()
        VcdWriter(SimpleNamespace(write=len), [Variable(TOP, "n", 32)]).write(0, [column])
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(50_000) < 1.2 * measure_peak_memory(10_000)


def test_alias_is_escaped_losslessly_and_does_not_change_body(write_vcd):
    name, column = '2 $end\n#5 "重"', np.array([3, 4])
    without_alias = write_vcd({Variable(TOP, "x1", 8): column}, name="plain.vcd").read_text()
    path = write_vcd({Variable(TOP, "x1", 8, alias=name): column})
    header, _, body = path.read_text(encoding="ascii").partition("$enddefinitions")
    assert without_alias.endswith(body)
    assert json.loads(header.partition("$comment top.x1 is ")[2].partition("$end")[0]) == name
    _, x1, alias = read_vcd(path)[0].tracks
    assert alias.variable.path == "top.named._2__end__5____"
    assert list(x1.values) == list(alias.values) == [3, 4]
