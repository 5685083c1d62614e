import re
import subprocess

import numpy as np
import pytest

from perceptron_sim.commands.view import view
from perceptron_sim.simulation.waves.trace_variables import Variable
from perceptron_sim.simulation.waves.waveform_recorder import WaveformRecorder
from perceptron_sim.views.pages import waveform_page as waveform_page
from tools import ROOT, needs

MARKUP_NAME = "</script><b>${x}<!--"
LONG_NAME = "受信" * 30
HEADER = f"""$timescale 1 ns $end
$scope module tb $end
$var wire 1 c clk $end
$var wire 8 n count [7:0] $end
$var wire 80 w wide [79:0] $end
$var real 64 r level $end
$var wire 4 h {MARKUP_NAME} $end
$var wire 1 c {LONG_NAME}_full $end
$upscope $end
$enddefinitions $end
#0\n0c\nb0 n\nb{2**79 + 1:b} w\nrinf r\nbx h
"""
# For each pixel column of a lane, the height from its first to its last opaque blue pixel.
COLUMN_HEIGHTS_SCRIPT = """(() => {
    const canvas = $('[data-path="top.%s"] canvas'), { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    return Array.from({ length: width }, (_, x) => {
        const read = (y, channel) => data[4 * (y * width + x) + channel];
        const isBlue = (y) => read(y, 3) > 90 && read(y, 2) > read(y, 0) + 60;
        const rows = [...Array(height).keys()].filter(isBlue);
        return rows.length && rows.at(-1) - rows[0] + 1;
    });
})()"""


@pytest.fixture(scope="module")
def counter_page(tmp_path_factory):
    """200 cycles of a counter, whose clock stops for 1 us before cycle 190.

    The bus MARKUP_NAME changes twice, in the middle of cycles 3 and 150.
    """
    directory, extra_changes = tmp_path_factory.mktemp("page"), {3: "b1z h\n", 150: "b11 h\n"}
    edge_times = {cycle: 10 * cycle + 1000 * (cycle >= 190) for cycle in range(1, 200)}
    body = "".join(
        f"#{time}\n1c\nb{cycle:b} n\nr{cycle / 3} r\n"
        f"#{time + 5}\n0c\n{extra_changes.get(cycle, '')}"
        for cycle, time in edge_times.items()
    )
    (directory / "<i>.vcd").write_text(HEADER + body, encoding="utf-8")
    view(directory / "<i>.vcd", output=directory / "page.html")
    return directory / "page.html"


def format_lane_selector(name, descendant=""):
    return f'[data-path$=".{name}"] {descendant}'


def get_lane_values(tab, *names):
    return [tab.get_text(format_lane_selector(name, ".value")) for name in names]


def get_cursor(tab):
    return tab.evaluate("[$('#cycle').valueAsNumber, $('#time').value]")


def get_visible_names(tab):
    return tab.get_texts("#lanes .lane:not([hidden]) .name")


def test_keys_move_cursor_and_cycle_radix(open_page, counter_page):
    tab = open_page(counter_page)
    assert get_lane_values(tab, "level") == ["inf"]
    tab.press_keys("Shift+Right", "Right", "Right", "Left")
    assert (get_lane_values(tab, "count", "level"), get_cursor(tab)) == (
        ["11", "≈3.66667"],
        [11, "110 ns"],
    )

    tab.press_keys("End")
    tab.evaluate(f"$({format_lane_selector('count', '.radix')!r}).focus()")
    value_by_radix = {}
    for _ in range(4):
        value_by_radix[tab.get_text(format_lane_selector("count", ".radix"))] = get_lane_values(
            tab, "count"
        )[0]
        tab.press_keys("Enter")
    assert value_by_radix == {"±dec": "-57", "dec": "199", "hex": "0xc7", "bin": "0b11000111"}


def test_click_position_follows_zoom_pan_and_paused_clock(open_page, counter_page):
    tab, canvas = open_page(counter_page), format_lane_selector("count", "canvas")
    tab.click("#zoom-fit")
    tab.click(canvas, 0.8)
    cycle, time = get_cursor(tab)
    assert (int(cycle), float(time.removesuffix(" us"))) == (189, pytest.approx(2.397, abs=0.005))
    tab.press_keys("Right")
    assert get_cursor(tab) == [190, "2.9 us"]

    tab.press_keys("Home", "+")
    tab.click(canvas, 0.501)
    assert get_cursor(tab)[0] == 75
    tab.click(canvas, 0.6, 0.4)
    assert get_cursor(tab)[0] == 75
    tab.click(canvas, 0.501)
    assert get_cursor(tab)[0] == 105


def test_markup_in_name_is_escaped_and_changes_are_navigable(open_page, counter_page):
    tab = open_page(counter_page)
    assert (tab.get_text("h1"), tab.get_texts("b, i")) == ("<i>.vcd", [])
    tab.click(format_lane_selector(MARKUP_NAME, ".name"))
    observed = get_lane_values(tab, MARKUP_NAME)
    for action in ("#next-change", "n", "#previous-change"):
        tab.press_keys(action) if action == "n" else tab.click(action)
        observed += [get_cursor(tab)[0], *get_lane_values(tab, MARKUP_NAME)]
    assert observed == ["X", 3.5, "Z", 150.5, "3", 3.5, "Z"]


def test_filter_accepts_patterns_and_inputs_release_focus(open_page, counter_page):
    tab = open_page(counter_page)
    tab.fill_input("#cycle", "199")
    tab.fill_input("#filter", "tb.c*t:u,LEV,nope")
    assert (get_visible_names(tab), get_lane_values(tab, "count")) == (["count", "level"], ["199"])
    assert tab.get_text("#unmatched") == "No signal matches “nope”."
    tab.press_keys("Left")
    tab.evaluate("$('#cycle').focus()")
    tab.press_keys("p")
    assert get_cursor(tab)[0] == 197

    tab.wait_until("location.hash.includes('cursor=2970')")
    tab.reload()
    assert get_cursor(tab)[0] == 197


def test_tap_shows_untruncated_value_and_focus_stays_visible(open_page, counter_page):
    tab = open_page(counter_page, width=340, height=520)
    tab.press_keys("Right")
    assert get_lane_values(tab, "wide") == ["0x8000000…000001"]
    for name, text in {
        "wide": hex(2**79 + 1),
        "level": str(1 / 3),
        f"{LONG_NAME}_full": "1",
    }.items():
        tab.evaluate(f"$({format_lane_selector(name)!r}).scrollIntoView({{block: 'end'}})")
        tab.click(format_lane_selector(name, ".value"), pointer="touch")
        tab.wait_until(f"$('#selected-signal').textContent === 'tb.{name} = {text}'")
    assert not tab.evaluate(
        "$$('html, #selected-signal, .label').some((node) => node.scrollWidth > node.clientWidth)"
    )

    tab.evaluate(f"[$({format_lane_selector('count', '.label')!r}).focus(), scrollTo(0, 9999)]")
    tab.press_keys("Shift+Tab")
    toolbar_bottom = "$('.viewer-toolbar').getBoundingClientRect().bottom"
    tab.wait_until(f"document.activeElement.getBoundingClientRect().top >= {toolbar_bottom}")


@pytest.fixture(scope="module")
def picosecond_page(tmp_path_factory):
    directory = tmp_path_factory.mktemp("picoseconds")
    subprocess.run(["iverilog", ROOT / "tests/cases/vcd/late_cycles.v"], cwd=directory, check=True)
    subprocess.run(["vvp", "a.out"], cwd=directory, check=True, capture_output=True)
    view(directory / "late_cycles.vcd", output=directory / "page.html")
    return directory / "page.html"


@needs("iverilog")
def test_late_cycles_of_a_picosecond_file_read_exactly(open_page, picosecond_page):
    tab = open_page(picosecond_page)
    tab.fill_input("#cycle", "450002")
    for cycle in range(450_002, 450_010):
        assert get_lane_values(tab, "count") == [str(cycle)]
        assert get_cursor(tab) == [cycle, f"{(83_334 * cycle - 41_667) / 10**9} ms"]
        tab.press_keys("Right")


def record_waveform(trace):
    recorder = WaveformRecorder(list(trace))
    recorder.write(0, list(trace.values()))
    return recorder.build_waveform()


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    cycles, path = np.arange(1_000_000), tmp_path_factory.mktemp("long") / "long.html"
    trace = {
        Variable(("top",), "pulse", 4): cycles == 700_001,
        Variable(("top",), "w", 0, is_analog=True): (cycles % 4 == 3) / 10,
        Variable(("top",), "n", 20): cycles,
    }
    path.write_text(
        waveform_page.render_waveform_page("long", record_waveform(trace))[0], encoding="utf-8"
    )
    return path


def test_million_cycle_page_is_not_downsampled(open_page, long_page):
    tab = open_page(long_page)
    tab.fill_input("#cycle", "999983")
    assert get_lane_values(tab, "n", "w") == ["999983", "0.1"]
    tab.click(format_lane_selector("pulse", ".name"))
    tab.press_keys("p", "p", "0")
    assert get_lane_values(tab, "n", "pulse") == ["700001", "1"]
    assert min(tab.evaluate(COLUMN_HEIGHTS_SCRIPT % "w")[5:500]) >= 40
    assert tab.evaluate("$('#data').textContent.length") < 30_000


def test_size_limit_keeps_whole_intervals_and_marks_gap(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(waveform_page, "MAX_DATA_SIZE", 100_000)
    monkeypatch.setattr(waveform_page, "_CHANGES_PER_CHUNK", 9000)
    noise = np.random.default_rng(0).normal(size=30_000)
    waveform = record_waveform({Variable(("top",), "w", 0, is_analog=True): noise})
    text, included = waveform_page.render_waveform_page("noise", waveform)
    (tmp_path / "noise.html").write_text(text, encoding="utf-8")
    first_interval, last_interval = included.intervals
    assert (first_interval.start, last_interval.stop) == (0, 30_000)
    assert 8000 < len(first_interval) < 10_000

    tab = open_page(tmp_path / "noise.html")
    assert (
        f"this page to cycles 0 to {first_interval[-1]:,}, {last_interval[0]:,} to 29,999"
        in tab.get_text("#notes")
    )
    tab.click(format_lane_selector("w", ".name"))
    for cycle in (1, 4567, first_interval[-1], last_interval[0]):
        tab.fill_input("#cycle", str(cycle))
        assert float(tab.get_text("#selected-signal").split()[-1]) == noise[cycle]
    tab.press_keys("Left", "0")
    assert tab.get_text("#selected-signal") == "top.w is omitted from the page here"
    heights = tab.evaluate(COLUMN_HEIGHTS_SCRIPT % "w")
    assert all(heights[5 : len(heights) // 4])
    assert not any(heights[len(heights) // 2 : -30])


@pytest.mark.parametrize("scheme", [0, 1], ids=["light", "dark"])
def test_text_colors_meet_wcag_contrast_ratio(scheme):
    assets = ROOT / "perceptron_sim/views/pages/assets"
    css = "".join(
        (assets / f"{name}.css").read_text("utf-8") for name in ("page", "viewer", "report")
    )
    assert "opacity" not in css

    def compute_luminance(name):
        channels = np.array([*bytes.fromhex(re.findall(rf"--{name}: #(\w+)", css)[scheme])]) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    for foreground in ("text", "muted", "circuit", "float", "level", "error", "marker"):
        for background in ("page", "card"):
            darker, lighter = sorted([compute_luminance(foreground), compute_luminance(background)])
            assert lighter / darker >= 4.5, (foreground, background)
