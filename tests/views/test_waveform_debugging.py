"""The viewer's search, marker, lane arrangement, typed times, URL state and lane labels."""

import pytest

from perceptron_sim import view

HEADER = """$timescale 100 ps $end
$scope module tb $end
$var wire 1 c clk $end
$var reg 8 n count [15:8] $end
$var reg 12 p partial [11:0] $end
$var reg 80 w wide [79:0] $end
$var integer 64 s sum [63:0] $end
$var real 1 r level $end
$var event 1 e done $end
$scope module dut $end
$var reg 4 q state [0:3] $end
$upscope $end
$upscope $end
$enddefinitions $end
"""
CYCLE_COUNT = 300
PARTIAL_BY_CYCLE = {0: "x", 2: "1xxxx0101", 4: "100z11111", 6: "101010111100", 8: "1xxxx0101"}
EVENT_CYCLES = (3, 4, 200)  # each triggers 2 ns after the clock edge
DEFAULT_ORDER = ["clk", "count", "partial", "wide", "sum", "level", "done", "state"]


def compute_values(cycle):
    """Return the value that the VCD gives to each fully known signal in ``cycle``."""
    return {
        "count": cycle % 256,
        "wide": 2**79 + cycle,
        "sum": -1234567890123456789 + cycle,
        "level": (cycle - 2) / 3,
        "state": cycle % 16,
    }


def format_cycle(cycle):
    count, wide, total, level, state = compute_values(cycle).values()
    changes = f"1c b{count:b} n b{wide:b} w b{total % 2**64:b} s r{level} r b{state:b} q"
    if cycle in PARTIAL_BY_CYCLE:
        changes += f" b{PARTIAL_BY_CYCLE[cycle]} p"
    if cycle == 0:
        changes = f"$dumpvars {changes} 1e $end"  # as Icarus does, though no event triggers
    trigger = f"#{100 * cycle + 20} 1e\n" if cycle in EVENT_CYCLES else ""
    return f"#{100 * cycle} {changes}\n{trigger}#{100 * cycle + 50} 0c\n"


@pytest.fixture(scope="module")
def vcd_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("debugging") / "trace.vcd"
    path.write_text(HEADER + "".join(map(format_cycle, range(CYCLE_COUNT))))
    return path


@pytest.fixture(scope="module")
def page(vcd_path):
    view(vcd_path, output=vcd_path.with_suffix(".html"))
    return vcd_path.with_suffix(".html")


def format_selector(name, descendant):
    return f'[data-path$=".{name}"] {descendant}'


def get_time(tab):
    return tab.evaluate("$('#time').value")


def get_visible_names(tab):
    return tab.evaluate("$$('.name').filter((e) => e.checkVisibility()).map((e) => e.textContent)")


def search_value(tab, name, text):
    """Search ``name`` from the start, and return the cycle of the match or the error message."""
    return tab.evaluate(f"""(() => {{
        $({format_selector(name, ".name")!r}).click();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key: "Home", bubbles: true }}));
        $("#search").value = {text!r};
        $("#next-match").click();
        return $("#viewer-status").textContent || $("#cycle").valueAsNumber;
    }})()""")


def test_search_accepts_each_notation_and_explains_failures(open_page, page):
    tab = open_page(page)
    expected_results = {
        ("count", "200"): 200,
        ("count", "0xC8"): 200,
        ("count", "8'b1100_1000"): 200,
        ("count", "-56"): 200,
        ("count", "256"): "256 does not fit in the 8 bits of count.",
        ("count", "X"): "No change of count to X after the cursor.",
        ("wide", f"{2**79 + 77:x}"): 77,
        ("sum", str(compute_values(41)["sum"])): 41,
        ("level", "3.66667"): 13,
        ("level", str(-1 / 3)): 1,
        ("level", "3.6667"): "No change of level to 3.6667 after the cursor.",
        ("level", "abc"): "“abc” is not a number.",
        ("partial", "x"): 2,
        ("partial", "z"): 4,
        ("partial", "0x1Zf"): 4,
        ("partial", "0b1XXXX0101"): 2,
        ("partial", "0x1X4"): "No change of partial to 0x1X4 after the cursor.",
        ("partial", "2748"): 6,
        ("done", "1"): 3.2,
    }
    assert {case: search_value(tab, *case) for case in expected_results} == expected_results
    assert search_value(tab, "count", "ff").startswith("Cannot read “ff” as unsigned.")


def test_keys_search_in_both_directions_and_measure_from_marker(open_page, page):
    tab = open_page(page, width=360, height=640)
    tab.press_keys("Down", "/", "5", "Enter", "b", "f")
    assert tab.get_text("#marker-readout") == "marker 50 ns · Δ 2.56 us · 256 cycles"
    tab.press_keys("b", "Shift+F")
    assert tab.get_text("#marker-readout") == "marker 2.61 us · Δ -2.56 us · -256 cycles"
    tab.press_keys("Shift+F")
    assert tab.get_text("#viewer-status") == "No change of count to 5 before the cursor."
    tab.click("#set-marker", pointer="touch")
    tab.wait_until("$('#marker-readout').textContent.startsWith('marker 50 ns')")
    tab.fill_input("#time", "57.5")  # without a unit, in the file's ps
    assert get_time(tab) == "57.5 ps"
    tab.fill_input("#time", "57.5ns")
    assert tab.get_text("#marker-readout") == "marker 50 ns · Δ 7.5 ns · 0.75 cycles"
    assert tab.get_text(format_selector("clk", ".value")) == "0"
    assert tab.evaluate("$('html').scrollWidth <= $('html').clientWidth")

    tab.fill_input("#time", "1,5us")
    assert tab.get_text("#viewer-status").startswith("Cannot read “1,5us” as a time.")
    assert get_time(tab) == "57.5 ns"
    tab.fill_input("#time", "2us")
    tab.press_keys("Shift+B")
    assert tab.evaluate("[$('#cycle').value, $('#marker').hidden]") == ["200", True]


def test_url_restores_arrangement_after_reload_and_in_open_tab(open_page, page):
    tab = open_page(page)
    tab.press_keys("k", "Down", "Shift+Down", "Right", "b", "Right")
    tab.drag(format_selector("level", ".name"), format_selector("partial", ".name"))
    tab.drag(format_selector("state", ".name"), format_selector("clk", ".name"))
    tab.click(format_selector("count", ".radix"))
    tab.fill_input("#filter", "count,level,partial")

    def read_state():
        readouts = tab.get_texts("#selected-signal, #marker:not([hidden]) span")
        return get_visible_names(tab), readouts

    expected_state = (
        ["dut.state", "tb.clk", "level", "partial", "count"],
        ["tb.count = 0x02", "marker 10 ns · Δ 10 ns · 1 cycle"],
    )
    assert read_state() == expected_state
    tab.wait_until("location.hash.includes('%2Cpartial')")
    fragment = tab.evaluate("location.hash")
    tab.reload()
    assert read_state() == expected_state
    tab.navigate_to_fragment("cursor=700&signal=tb.count&pin=missing&order=missing&length=x")
    assert read_state() == (DEFAULT_ORDER, ["tb.count = 7"])
    tab.navigate_to_fragment(fragment)
    assert read_state() == expected_state


def test_filter_expands_collapsed_scopes_until_cleared(open_page, page):
    tab = open_page(page)
    tab.click("#lanes details:last-child summary")
    assert get_visible_names(tab) == DEFAULT_ORDER[:-1]
    tab.fill_input("#filter", "state")
    assert get_visible_names(tab) == ["state"]
    tab.fill_input("#filter", " ")
    assert get_visible_names(tab) == DEFAULT_ORDER[:-1]


def test_lanes_show_types_scale_and_values_of_vcd(open_page, page):
    tab = open_page(page)
    assert tab.get_texts(".type") == [
        *("", "[15:8] 8 bits", "[11:0] 12 bits", "[79:0] 80 bits", "[63:0] 64 bits"),
        *("real", "event", "[0:3] 4 bits"),
    ]
    tab.navigate_to_fragment("cursor=260&left=0&length=1100")
    assert tab.get_texts(".scale span") == ["≈2.667", "≈-0.6667"]
    assert tab.get_text(format_selector("sum", ".value")) == "-1234567…3456787"
    for radix, expected in {"hex": "0x1X5", "binary": "0b0001XXXX0101", "signed": "X"}.items():
        tab.navigate_to_fragment(f"cursor=260&{radix}=tb.partial")
        assert tab.get_text(format_selector("partial", ".value")) == expected

    read_values_script = """Object.fromEntries($$('#lanes .lane').map((lane) => {
        lane.click();
        return $('#selected-signal').textContent.split('.').slice(1).join('.').split(' = ');
    }))"""
    for cycle in (0, 131, CYCLE_COUNT - 1):
        tab.navigate_to_fragment(f"cursor={100 * cycle + 30}&unsigned=tb.wide")
        texts = tab.evaluate(read_values_script)
        texts["state"] = texts["dut.state"]
        for name, value in compute_values(cycle).items():
            assert type(value)(texts[name]) == value, (cycle, name)


def test_event_is_drawn_and_read_as_pulse(open_page, page):
    tab = open_page(page)
    tab.navigate_to_fragment("left=0&length=1000&signal=tb.done")
    observed = []
    for key in ("Home", "n", "Right", "n", "n"):
        tab.press_keys(key)
        observed.append((get_time(tab), tab.get_text(format_selector("done", ".value"))))
    assert observed == [
        *[("0 ps", "0"), ("32 ns", "1"), ("40 ns", "0"), ("42 ns", "1"), ("2.002 us", "1")]
    ]
    tab.navigate_to_fragment("left=0&length=1000")
    pulse_percentages = tab.evaluate(f"""(() => {{
        const canvas = $({format_selector("done", "canvas")!r}), {{ width, height }} = canvas;
        const {{ data }} = canvas.getContext("2d").getImageData(0, height >> 1, width, 1);
        const isGreen = (x) => data[4 * x + 3] > 90 && data[4 * x + 1] > data[4 * x] + 60;
        return [...Array(width).keys()].filter(isGreen).map((x) => Math.round(100 * x / width));
    }})()""")
    assert set(pulse_percentages) == {32, 42}


@pytest.mark.parametrize(("cycles", "expected"), [(":", [320, 420, 20020]), ("5:", [20020])])
def test_event_has_one_entry_per_trigger(vcd_path, cycles, expected):
    (track,) = view(vcd_path, signals=["done"], cycles=cycles).waveform.tracks
    assert track.times.tolist() == expected
