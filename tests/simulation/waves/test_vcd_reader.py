import os
import subprocess
from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_sim.simulation.waves import vcd_file
from perceptron_sim.simulation.waves.trace_variables import Variable
from perceptron_sim.simulation.waves.vcd_reader import read_vcd
from tools import ROOT, needs
from traces import snapshot_waveform

TESTBENCH = Path(__file__).with_name("bench.v")
CASE_DIRECTORY = ROOT / "tests" / "cases" / "vcd"
HEADER = """$timescale 10 ps $end
$scope module tb $end
$var wire 4 # bus [3:0] $end
$var real 64 r level $end
$upscope $end
$enddefinitions $end
"""
COUNTER = {Variable(("top",), "n", 16): np.arange(3000)}


def read_cycle_values(path, signal, **options):
    waveform, _ = read_vcd(path, signals=[signal], **options)
    track = waveform.tracks[0]
    return [track.get_value(bisect_right(track.at, cycle) - 1) for cycle in waveform.span]


@pytest.fixture
def save_vcd(tmp_path):
    def save_text(text):
        (tmp_path / "input.vcd").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "input.vcd"

    return save_text


@needs("iverilog")
def test_read_icarus_vcd_with_x_and_z(tmp_path):
    subprocess.run(["iverilog", TESTBENCH], cwd=tmp_path, check=True)
    subprocess.run(["vvp", "a.out"], cwd=tmp_path, check=True)
    path = tmp_path / "bench.vcd"
    assert read_cycle_values(path, "inner.count:s") == [2, 1, 0, -1, -2, -3, -4, -5, -6]
    assert read_cycle_values(path, "inner.count", cycles=range(2, 5)) == [0, 255, 254]
    assert read_cycle_values(path, "late")[2:6] == ["xxxx", "01x0", "01x0", 5]
    assert read_cycle_values(path, "pad")[4:6] == ["z", 1]
    assert read_cycle_values(path, "wide")[0] == 2**99 + 1


@needs("verilator", "make", "g++")
def test_read_verilator_vcd(tmp_path):
    build_flags = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    command = ["verilator", "--binary", "--trace", "-Wno-fatal", *build_flags, TESTBENCH]
    subprocess.run(command, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "obj_dir" / "Vbench"], cwd=tmp_path, check=True)
    assert read_cycle_values(tmp_path / "bench.vcd", "inner.count:s")[:5] == [2, 1, 0, -1, -2]
    assert read_cycle_values(tmp_path / "bench.vcd", "level")[:3] == [0, 0.25, 0.5]


def test_axis_is_time_without_clock(save_vcd):
    waveform, truncated = read_vcd(save_vcd(HEADER + "#0\nb1 #\n#7\nb10 #\n"))
    assert (waveform.unit, waveform.span, truncated) == ("ps", range(80), False)
    assert [*waveform.tracks[0].at, *waveform.tracks[0].values] == [0, 70, 1, 2]
    assert "No clock" in waveform.notes[0]


def test_buses_are_unsigned_unless_declared_integer_or_requested_signed(save_vcd):
    header = HEADER.replace("$upscope", "$var integer 4 # total $end\n$upscope")
    path = save_vcd(header.replace("10 ps", "1 ps") + "#0 b111 # #1 b1000 # #2 b1001 #\n")
    assert read_cycle_values(path, "bus") == [7, 8, 9]
    assert read_cycle_values(path, "total") == read_cycle_values(path, "*:s") == [7, -8, -7]
    assert "NAME:s" in read_vcd(path)[0].notes[-1]
    assert "NAME:s" not in read_vcd(path, signals=["bus:u"])[0].notes[-1]


def test_select_array_element_by_verilog_name(save_vcd):
    path = save_vcd(HEADER.replace("bus", "memory[2]") + "#0\nb11 #\n")
    assert read_cycle_values(path, "tb.memory[2]")[0] == 3


def test_cycles_follow_a_clock_that_pauses(save_vcd):
    header = HEADER.replace("$upscope", "$var wire 1 c sys_clk $end\n$upscope")
    edge_times = [10, 20, 500, 510]
    body = "".join(
        f"#{time}\n1c\nb{index + 1:b} #\n#{time + 5}\n0c\n" for index, time in enumerate(edge_times)
    )
    assert read_cycle_values(save_vcd(header + "#0\n0c\nb0 #\n" + body), "bus") == [0, 1, 2, 3, 4]


def test_truncated_file_yields_only_correct_values(write_vcd, save_vcd, capfd):
    content = write_vcd(COUNTER).read_bytes()
    start = content.index(b"#120\n")
    for size in range(start + 6, start + 60):
        waveform, truncated = read_vcd(save_vcd(content[:size]))
        assert list(waveform.tracks[1].values) == list(waveform.span)
        assert len(waveform.span) >= 12
        # Truncation directly after a rising edge's timestamp leaves a valid, shorter trace.
        assert truncated or content[:size].splitlines()[-1] in (b"#130", b"#140")
        assert truncated == any("truncated" in note for note in waveform.notes)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a VCD file"),
        ("x1,x2,y\n0,1,1\n", "is not a VCD file"),
        (b"\x89PNG\r\n\x00\xff", "is not a VCD file"),
        (HEADER[:60], "ends before its first value"),
        (HEADER, "ends before its first value"),
        ("$enddefinitions $end\n#0\n#5\n", "ends before its first value"),
        (b"\0" * 7 + b"\1\x49", "is an FST file; convert it with GTKWave's fst2vcd"),
        (HEADER.encode("utf-16"), "is UTF-16 text"),
        (HEADER.replace("[3:0] $end", ""), r"line 3: \$var has no \$end"),
        (HEADER.replace(" 4 ", " "), r"line 3: a \$var needs"),
        (HEADER + "#0\nb11111111 #\n", "8 bits to tb.bus, whose declared width is 4"),
        (HEADER + "#0\nb12 #\n", "line 8: '12' is not a bit vector"),
        (HEADER + "#0\nrabc r\n", "line 8: 'rabc' is not a number"),
        (HEADER + "#0\ngarbage\n", "line 8: 'garbage' is neither a timestamp nor a value change"),
        (HEADER + "#0\n1?\n", "line 8: '.' is not a declared identifier code"),
        (HEADER + "#9\nb1 #\n#8\n", "line 9: '#8' is less than the previous timestamp"),
        (HEADER + f"#0\nb1 #\n#{10**30}\n", "is too large"),
        (HEADER + f"#0\nb1 #\n#{2**53 + 1}\n", "is too large"),
        (HEADER + f"#0\nb1 #\n#{10**18}\n", "is longer than"),
        (HEADER.replace(" 4 ", " 4000000000 ") + "#0\nbx #\n", "the limit is 65,536"),
    ],
)
def test_invalid_file_raises_one_line_error(save_vcd, capfd, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read_vcd(save_vcd(text))
    assert "\n" not in str(error.value)
    assert capfd.readouterr() == ("", "")


def test_max_changes_shortens_span_without_dropping_changes(write_vcd, monkeypatch):
    monkeypatch.setattr(vcd_file, "BLOCK_BYTES", 1000)
    path = write_vcd(COUNTER)
    waveform, _ = read_vcd(path, signals=["n"], cycles=range(1000, 9999), max_changes=400)
    assert list(waveform.tracks[0].values) == list(waveform.span)
    assert 1350 < waveform.span.stop < 1450
    assert f"--cycles {waveform.span.stop}: continues" in waveform.notes[0]


def test_invalid_signal_or_range_error_suggests_valid_one(save_vcd):
    path = save_vcd(HEADER + "#0\nb1 #\n#7\n")
    with pytest.raises(ValueError, match="no signal is named 'levl'; try level"):
        read_vcd(path, signals=["levl"])
    with pytest.raises(ValueError, match=r"overlap the trace's range 0:80 \(ps\)"):
        read_vcd(path, cycles=range(100, 200))


@pytest.mark.parametrize(
    "reencode",
    [
        bytes.rstrip,
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b"\r\n"),
    ],
    ids=["no final newline", "byte order mark", "CR", "CRLF"],
)
def test_line_endings_and_byte_order_mark_do_not_change_result(write_vcd, save_vcd, reencode):
    for text in (write_vcd(COUNTER).read_bytes(), f"{HEADER}#0\nb1 #\n#7\n".encode()):
        assert snapshot_waveform(read_vcd(save_vcd(reencode(text)))[0]) == snapshot_waveform(
            read_vcd(save_vcd(text))[0]
        )


def test_read_from_pipe(save_vcd):
    text = HEADER + "#0\nb1 #\n#7\n"
    read_fd, write_fd = os.pipe()
    os.write(write_fd, text.encode())
    os.close(write_fd)
    assert snapshot_waveform(read_vcd(Path(f"/dev/fd/{read_fd}"))[0]) == snapshot_waveform(
        read_vcd(save_vcd(text))[0]
    )
    os.close(read_fd)


def test_unterminated_last_change_is_read_unless_its_code_is_ambiguous(save_vcd):
    body = "#0\nb1 #\n#7\nb10 #"
    waveform, truncated = read_vcd(save_vcd(HEADER + body))
    assert (list(waveform.tracks[0].values), truncated) == ([1, 2], False)
    waveform, truncated = read_vcd(save_vcd(HEADER.replace(" r ", " #r ") + body))
    assert (list(waveform.tracks[0].values), truncated) == ([1], True)


def read_changes(path, **options):
    tracks = read_vcd(path, **options)[0].tracks
    return {track.variable.name: dict(zip(track.at, track.values, strict=True)) for track in tracks}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("float-stamps", {"go": {0: 0, 5: 1, 10: 0, 15: 1}}),
        ("values-before-time", {"a": {0: 3, 100: 5, 120: 6}, "rst": {0: 1, 100: 0}}),
        ("one-line", {"clk": {0: 0, 1: 1, 1.5: 0, 2: 1, 2.5: 0, 3: 1, 3.5: 0}, "d": {0: 1, 2: 2}}),
        ("string-on-real", {"mode": {0: "IDLE", 10: "RUN"}, "go": {0: 0, 10: 1}}),
        ("real-parameter", {"RATE": {0: 0.25}, "go": {0: 0, 10: 1}}),
        ("no-enddefinitions", {"go": {0: 0, 5: 1, 10: 0}}),
        ("escaped-array", {"lane[0]": {0: 0}, "lane[1]": {0: 1}, "w[0]": {0: 3}, "w[1]": {0: 5}}),
    ],
)
def test_read_vcd_dialects(case, expected):
    assert read_changes(CASE_DIRECTORY / f"{case}.vcd") == expected


def test_select_escaped_array_element():
    assert read_changes(CASE_DIRECTORY / "escaped-array.vcd", signals=["w[1]"]) == {"w[1]": {0: 5}}


def format_two_clock_vcd(fast, slow):
    """Return a VCD in which ``fast`` rises every 10 ticks, and ``slow`` every 20."""
    body = "".join(f"#{5 * index} {index % 2}a {index // 2 % 2}b " for index in range(40))
    return f"$var wire 1 a {fast} $end $var wire 1 b {slow} $end $enddefinitions $end {body}\n"


@pytest.mark.parametrize("name", ["clk_sys", "sysclk", "clk_a", "CLOCK_50", "i_clk", "clk_core"])
def test_clocks_are_found_by_name(save_vcd, name):
    waveform, _ = read_vcd(save_vcd(format_two_clock_vcd("clk_en", name)))
    assert (waveform.notes[0], len(waveform.span)) == (f"Cycles are those of {name}.", 11)


def test_clock_with_most_edges_is_the_default(save_vcd):
    path = save_vcd(format_two_clock_vcd("clk_a", "clk_b"))
    assert [len(read_vcd(path, clock=clock)[0].span) for clock in (None, "clk_b")] == [21, 11]
    with pytest.raises(ValueError, match="bus is not one bit wide"):
        read_vcd(save_vcd(HEADER + "#0\nb1 #\n"), clock="bus")
    with pytest.raises(ValueError, match="never rises"):
        read_vcd(CASE_DIRECTORY / "escaped-array.vcd", clock="lane[0]")


CODES = ["b", "r1", "#1", "$", "0", "sss", "a_long_code"]
BITS = st.text("01", min_size=1, max_size=70) | st.text("01xz", min_size=1, max_size=3)


@given(
    time_steps=st.lists(st.dictionaries(st.sampled_from(CODES), BITS, min_size=1), min_size=1),
    separator=st.sampled_from(["\n", " ", "\r\n", " $comment #9 b1 b $end\t"]),
    block_bytes=st.integers(8, 200),
    start=st.integers(0, 3),
)
def test_result_is_independent_of_codes_whitespace_and_block_size(
    save_vcd, monkeypatch, time_steps, separator, block_bytes, start
):
    monkeypatch.setattr(vcd_file, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(vcd_file, "_MAX_CACHED_BLOCKS", 2)
    time_steps = [dict.fromkeys(CODES, "0"), *time_steps, {}, {}]
    tokens = [f"$var wire 70 {code} v{index} $end" for index, code in enumerate(CODES)]
    for time, changes in enumerate(time_steps):
        tokens.append(f"#{time}")
        tokens += [
            bits + code if len(bits) == 1 else f"b{bits} {code}" for code, bits in changes.items()
        ]
    waveform, _ = read_vcd(save_vcd(separator.join(tokens) + "\n"), cycles=range(start, 99))
    for code, track in zip(CODES, waveform.tracks, strict=True):
        for time in waveform.span:
            bits = [changes[code] for changes in time_steps[: time + 1] if code in changes][-1]
            extended = bits.rjust(70, bits[0].replace("1", "0"))
            value = track.values[bisect_right(track.at, time) - 1]
            assert value == (extended if bits.strip("01") else int(bits, 2))


def test_concurrent_reads_do_not_redirect_stdout(write_vcd, capfd):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_vcd, [write_vcd(COUNTER)] * 8))
    os.write(1, b"still here")
    assert capfd.readouterr().out == "still here"
