import csv
from functools import cache

import numpy as np
import pytest

from perceptron_sim import train
from perceptron_sim.views.pages.report_page import render_report_page

READ_PANELS_SCRIPT = """({
    cycle: $("#cycle").valueAsNumber,
    ...Object.fromEntries($$("[data-box]").map(
        ({ dataset }) => [dataset.box, Number(dataset.tooltip.split(" = ")[1])])),
    misclassified: $$("#samples .misclassified").length,
    narration: $("#narration").textContent,
})"""

# The region under each sample: "|" for a boundary, "=" for the sample's class, "x" for another.
READ_REGIONS_SCRIPT = """$$("#samples .sample").map((marker) => {
    const area = $("#regions").getBoundingClientRect(), context = $("#regions").getContext("2d");
    const { x, y, width, height } = marker.getBoundingClientRect();
    const [left, top] = [x + width / 2 - area.x, y + height / 2 - area.y];
    const scale = context.canvas.width / area.width;
    const pixels = context.getImageData(scale * left - 2, scale * top - 2, 5, 5).data;
    const color = getComputedStyle(marker).fill.match(/\\d+/g);
    if (pixels.some((alpha, index) => index % 4 === 3 && alpha > 100)) return "|";
    return color.every((channel, index) => Math.abs(channel - pixels[index]) < 8) ? "=" : "x";
}).join("")"""

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(200, 4)), RNG.integers(0, 2, 200)
CORNERS = [[0, 0], [1, 0], [8, 1], [9, 0], [4, 9], [5, 8]], [0, 0, 1, 1, 2, 2]
RUNS = {
    "nand": lambda: train("nand", keep_trace=True),
    "xor": lambda: train("xor", epochs=5, keep_trace=True),
    "pairs": lambda: train(
        "xor", features="pairs", bipolar=True, weights=[0, 0, 0], bias="0.05", keep_trace=True
    ),
    "pipelined": lambda: train("and", core="pipelined", keep_trace=True),
    "folded": lambda: train("and", core="folded", keep_trace=True),
    "saturated": lambda: train("and", weight_bits=2, epochs=4, keep_trace=True),
    "rounded": lambda: train(
        [[1 / 128], [1]],
        [1, 0],
        input_format="UQ1.7",
        weight_format="SQ4.4",
        margin=0,
        shuffle=False,
        epochs=2,
        keep_trace=True,
    ),
    "margin": lambda: train("or", margin="0.25", keep_trace=True),
    "classes": lambda: train(*CORNERS, shuffle=False, epochs=30, keep_trace=True),
    "hidden": lambda: train("xor", hidden=16, keep_trace=True),
    "hidden seed 3": lambda: train("xor", hidden=16, seed=3, keep_trace=True),
    "rivals": lambda: train(
        [[4], [-0.3], [1]],
        [*"bca"],
        rate=1,
        margin=0,
        input_format="s4",
        shuffle=False,
        epochs=2,
        keep_trace=True,
    ),
    "weighted": lambda: train("and", class_weight="1,2", keep_trace=True),
    "folded xor": lambda: train("xor", core="folded", epochs=2, keep_trace=True),
    "layers": lambda: train("xor", layers=4, seed=1, epochs=40, keep_trace=True),
    "deep": lambda: train(*CORNERS, layers=(5, 4), epochs=12, keep_trace=True),
    "untraced layers": lambda: train("xor", layers=90, epochs=12, keep_trace=True),
    "wide": lambda: train(CORNERS[0], [0, 1, 1, 1, 0, 1], hidden=300, epochs=30, keep_trace=True),
    "long xor": lambda: train("xor", epochs=3000, keep_trace=True),
    "excerpt": lambda: train("xor", epochs=50, trace_cycles="40:60", keep_trace=True),
    "noise": lambda: train(*NOISE, epochs=60, keep_trace=True),
}


@cache
def train_cached(name):
    return RUNS[name]()


@pytest.fixture
def open_report(open_page, tmp_path):
    def open_report(*names, **viewport):
        text = render_report_page([train_cached(name) for name in names])
        (tmp_path / "report.html").write_text(text, encoding="utf-8")
        return open_page(tmp_path / "report.html", **viewport)

    return open_report


def press_and_read_panels(tab, *keys):
    tab.press_keys(*keys)
    return tab.evaluate(READ_PANELS_SCRIPT)


def get_chart_readouts(tab, chart):
    return tab.get_texts(f'[data-chart="{chart}"] b')


def test_nand_report_matches_learning_rule_in_every_cycle(open_report):
    tab = open_report("nand")
    assert tab.get_text("#settings").startswith("parallel core · rate η = 0.1 · margin 0")
    rows, targets = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]]), np.array([1, 1, 1, 0])
    tenths, panels = np.zeros(3, dtype=int), press_and_read_panels(tab)
    for cycle in range(24):
        x, target = rows[cycle % 4], targets[cycle % 4]
        u = tenths @ x
        assert ("η·x is" in panels.pop("narration")) == (target != (u > 0))
        assert panels == {
            **dict(zip(("x0", "x1", "x2"), x, strict=True)),
            **dict(zip(("b", "w1", "w2"), tenths / 10, strict=True)),
            **{"cycle": cycle, "u": u / 10, "y": u > 0, "target": target},
            "misclassified": np.sum((rows @ tenths > 0) != targets),
        }
        tenths += (target - (u > 0)) * x
        panels = press_and_read_panels(tab, "Right")
    assert "converged" in panels["narration"]
    assert (get_chart_readouts(tab, "b"), get_chart_readouts(tab, "mistakes")) == (
        ["0.3", "≈0.2"],
        ["0", "stopped"],
    )

    panels = press_and_read_panels(tab, "d")
    assert (panels["cycle"], "u ≈ 2.77556e-17" in panels["narration"]) == (14, True)
    assert "float-tie" in tab.get_text("#divergence")
    assert (get_chart_readouts(tab, "mistakes"), get_chart_readouts(tab, "criterion")) == (
        ["2", "0"],
        ["0.1", "0"],
    )
    # Row 10 has a sum of 0, so it lies in the region of class 0, and is misclassified.
    tab.wait_until(f"{READ_REGIONS_SCRIPT} === '==x='")


def test_shortcuts_work_with_any_focus_and_reload_restores_cursor(open_report):
    tab = open_report("nand", "xor")
    assert [
        press_and_read_panels(tab, key)["cycle"] for key in ("m", "m", "Shift+M", "e", "e")
    ] == [3, 4, 3, 4, 8]
    tab.evaluate("[$('#speed').focus(), $('#speed').value = 600]")
    tab.press_keys("Space")
    tab.wait_until("$('#cycle').value === '24' && $('#play').textContent === 'Play'")

    tab.evaluate("$$('#runs button')[1].focus()")
    assert press_and_read_panels(tab, "Space", "Right")["cycle"] == 1
    assert "still made 4 mistakes in epoch 5" in tab.get_text("#summary")
    tab.evaluate("$('#speed').value = 0.5")
    tab.press_keys("Space")
    assert tab.get_text("#play") == "Pause"
    cycle = press_and_read_panels(tab, "Space", "End")["cycle"]
    tab.wait_until(f"location.hash.includes('cursor={10 * cycle}')")
    tab.reload()
    assert (tab.get_text("h1"), press_and_read_panels(tab)["cycle"]) == ("Learning XOR", cycle)


@pytest.mark.parametrize("core", ["pipelined", "folded"])
def test_multicycle_cores_show_each_mistake_with_its_weights(open_report, core):
    tab = open_report(core)
    panels = press_and_read_panels(tab)
    assert (panels["u"], panels["y"], panels["x1"]) == (None, None, None)
    assert panels["narration"] == "The core has not decided a sample yet."
    for _ in range(train_cached(core).mistakes):
        assert tab.evaluate("$('#to-mistake').ariaDisabled") == "false"
        panels = press_and_read_panels(tab, "m")
        total = panels["b"] + panels["w1"] * panels["x1"] + panels["w2"] * panels["x2"]
        assert (panels["u"], panels["y"]) == (pytest.approx(total), 1 - panels["target"])
        assert ("η·x will be" if core == "folded" else "η·x is") in panels["narration"]
    assert tab.evaluate("$('#to-mistake').ariaDisabled") == "true"


def test_folded_core_shows_the_weights_that_a_mistake_leads_to(open_report):
    tab, result = open_report("folded xor"), train_cached("folded xor")
    for _ in range(result.mistakes):
        panels = press_and_read_panels(tab, "m")
        step = 0.1 if panels["target"] else -0.1
        expected = {
            name: pytest.approx(panels[name] + step)
            for name, x in (("b", 1), ("w1", panels["x1"]), ("w2", panels["x2"]))
            if x
        }
        captions = (text.split(" → ") for text in tab.get_texts("#datapath .updating .name"))
        assert {name: float(value) for name, value in captions} == expected
    assert (panels["x1"], panels["x2"]) == (1, 1)  # the run's last decision is a mistake


@pytest.mark.parametrize(("name", "width"), [("layers", 1240), ("deep", 360)])
def test_network_panel_matches_trace_and_saved_model(open_report, name, width):
    tab, result = open_report(name, width=width), train_cached(name)
    tracks = {track.variable.path: track for track in result.story.waveform.tracks}

    def read_trace(path, cycle):
        track = tracks[f"learner.real.{path}"]
        return track.get_value(track.at.searchsorted(cycle, "right") - 1)

    def read_tooltips(attribute):
        elements = f"$$('[data-{attribute}]').map(({{ dataset }}) => dataset)"
        return {item[attribute]: item["tooltip"].split(" = ") for item in tab.evaluate(elements)}

    for _ in range(3):
        tab.press_keys("u")
        cycle, edges = tab.evaluate("$('#cycle').valueAsNumber"), read_tooltips("weight")
        assert any("→" in value for _, value in edges.values())
        for path, value in edges.values():
            assert float(value.split(" → ")[0]) == read_trace(path, cycle)
        # The page's own activations must give the sum that the core traced.
        depth, scope = len(result.layers), "class0." if name == "deep" else ""
        nodes, setup = read_tooltips("node"), result.story.setup
        step = float(setup.unit * 2**setup.parameters.truncated_bits)
        u = read_trace(f"{scope}b", cycle) // step * step
        for index in range(len(result.layers[-1])):
            h = float(nodes[f"{depth}.{index}"][1].split(",")[0])
            u += read_trace(f"{scope}w{index + 1}", cycle) // step * step * h
        assert u == read_trace(f"{scope}u", cycle)

    first_regions = tab.evaluate("$('#regions').toDataURL()")
    errors = round((1 - result.accuracy) * result.rows)
    tab.press_keys("End")
    assert len(tab.get_texts("#samples .misclassified")) == errors
    tab.wait_until(f"{READ_REGIONS_SCRIPT}.split('=').length - 1 === {result.rows - errors}")
    assert tab.evaluate("$('#regions').toDataURL()") != first_regions
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_network_with_untraced_weights_shows_final_regions(open_report):
    tab = open_report("untraced layers")
    result = train_cached("untraced layers")
    rows = [(0, 0), (0, 1), (1, 0), (1, 1)]
    expected = "".join("=" if result(a, b) == a ^ b else "x" for a, b in rows)
    assert "end of the run" in tab.get_text("#plane-note")
    assert "layer 1: 16 of 90" in tab.get_texts("#datapath > text")
    tab.wait_until(f"{READ_REGIONS_SCRIPT} === {expected!r}")


def test_narration_reports_rivals_and_class_weights(open_report):
    tab = open_report("rivals", "weighted")
    assert press_and_read_panels(tab, "d")["narration"].endswith(
        "the circuit gets y = 1 (b) with the rival 1 (b), "
        "and the float reference y = 0 (a) with the rival 0 (a)."
    )
    tab.click("#runs :nth-child(2)")
    assert press_and_read_panels(tab, "m")["narration"].endswith("η·c·x is added to the weights.")


def test_narration_reports_rounding_saturation_and_margin(open_report):
    tab = open_report("rounded", "saturated", "margin")
    assert (
        "η·x should be added to the weights. The change to w1 rounds to zero."
        in press_and_read_panels(tab)["narration"]
    )
    tab.click("#runs :nth-child(2)")
    narrations = [press_and_read_panels(tab, "m")["narration"] for _ in range(6)]
    assert any("Saturation limits w1" in narration for narration in narrations)
    tab.click("#runs :nth-child(3)")
    assert "margin 0.25" in tab.get_text("#settings")
    # The first row's sum of 0 is correct but within the margin, and the second's is a mistake.
    assert (
        "its lead, 0, is under the margin, so η·x is subtracted"
        in press_and_read_panels(tab)["narration"]
    )
    assert press_and_read_panels(tab, "u")["cycle"] == 1
    assert get_chart_readouts(tab, "updates")[0] > get_chart_readouts(tab, "mistakes")[0]


def test_decision_regions_match_samples_for_each_feature_map(open_report):
    names = ("pairs", "classes", "hidden", "hidden seed 3", "wide")
    tab = open_report(*names)
    for index, name in enumerate(names, 1):
        tab.click(f"#runs :nth-child({index})")
        assert press_and_read_panels(tab, "End")["misclassified"] == 0
        # With numeric inputs, a boundary may pass within half a code, or two pixels, of a sample.
        symbols = "=|" if name == "wide" else "="
        tab.wait_until(f"/^[{symbols}]+$/.test({READ_REGIONS_SCRIPT})")
        assert ("end of the run" in tab.get_text("#plane-note")) == (name == "wide")
        panels = press_and_read_panels(tab, "Home", "m")
        if name == "pairs":
            assert tab.get_text('[data-chart="w3"] span') == "w1,2, on x1·x2"
            assert panels["x3"] == panels["x1"] * panels["x2"]
        elif name == "classes":
            assert "of class 1 and subtracted from those of class 0." in panels["narration"]
            assert tab.get_texts("#sums td:nth-child(2)") == ["rival", "target", ""]
        else:
            assert {panels[f"x{index}"] for index in range(1, 9)} <= {-1, 1}


def test_narrow_viewport_shows_column_names_and_raw_units(open_page, tmp_path):
    names = [f"</script><i>{'重さ' * 12}_{suffix}" for suffix in ("grams", "days")]
    rows = [[1000, 2, "green"], [1100, 1, "green"], [1300, 5, "ripe"], [1400, 4, "ripe"]]
    with (tmp_path / "<i>.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*names, "kind"], *rows])
    train(tmp_path / "<i>.csv", positive="ripe", shuffle=False, report=tmp_path / "page.html")
    tab = open_page(tmp_path / "page.html", width=375)
    assert (tab.get_text("h1"), tab.get_texts("i")) == ("Learning <i>.csv", [])
    overflowing = tab.evaluate(
        "$$('html, .lane .label, .axis').filter((node) => node.scrollWidth > node.clientWidth + 1)"
        ".map((node) => [node.outerHTML.slice(0, 200), node.scrollWidth, node.clientWidth])"
    )
    assert not overflowing
    font_size_script = (
        "(text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
    )
    assert min(tab.evaluate(f"$$('#datapath text').map({font_size_script})")) > 8

    first, second = tab.get_texts("[data-box^=x] .name")[1:]
    assert ("_grams*" in first, "_days*" in second) == (True, True)
    assert tab.evaluate("$$('[data-box^=x] .name').every((name) => name.getBBox().width < 100)")
    tab.click('[data-box="x1"] rect', pointer="touch")
    tab.wait_until(f"$('#tooltip').textContent.startsWith({names[0]!r})")

    center_script = "((box) => box.x + box.width / 2)(%s.getBoundingClientRect())"
    tick_x = tab.evaluate(
        center_script % "$$('#samples text').find((text) => text.textContent === '1000')"
    )
    assert tab.evaluate(center_script % "$('#current-sample')") == pytest.approx(tick_x, abs=2)
    assert tab.get_texts("#class-keys .key") == ["0 (green)", "1 (ripe)"]
    assert "y = 0 (green)" in tab.get_text("#narration")


def test_seek_to_epoch_of_long_run(open_report):
    tab = open_report("long xor")
    tab.fill_input("#epoch", "2876")
    assert (press_and_read_panels(tab)["cycle"], get_chart_readouts(tab, "mistakes")[0]) == (
        4 * 2875,
        "4",
    )
    assert press_and_read_panels(tab, "m")["cycle"] == 4 * 2875 + 1
    assert tab.get_texts("#notes li") == []


def test_epoch_outside_the_trace_shows_no_weights_of_another_epoch(open_report):
    tab = open_report("excerpt")
    assert "cycles 40 to 59 of the run's 201." in tab.get_text("#notes")
    tab.fill_input("#epoch", "30")
    panels = press_and_read_panels(tab)
    assert (get_chart_readouts(tab, "mistakes")[0], tab.get_text("#position")) == ("4", "epoch 30")
    assert [panels[name] for name in ("cycle", "b", "w1", "w2", "u")] == [None] * 5
    assert get_chart_readouts(tab, "w1") == ["omitted", "omitted"]
    assert set(tab.get_texts("#lanes .value")) == {""}
    assert "No cycle of epoch 30" in panels["narration"]

    tab.fill_input("#epoch", "12")
    panels = press_and_read_panels(tab)
    assert (panels["cycle"], panels["b"], panels["w1"], panels["w2"]) == (44, 0.1, -0.1, 0)


@pytest.mark.parametrize("name", ["nand", "pipelined", "folded", "xor"])
def test_complete_report_has_no_coverage_note(name):
    assert '"notes":["' not in render_report_page([train_cached(name)])


def test_report_counts_skipped_and_held_out_rows(open_page, tmp_path):
    rows = [f"{index},{index % 7},{int(index >= 20)}" for index in range(40)]
    (tmp_path / "rows.csv").write_text("\n".join(["a,b,y", *rows, "3,,0", ",5,1"]))
    train(tmp_path / "rows.csv", holdout=0.25, report=tmp_path / "page.html")
    assert open_page(tmp_path / "page.html").get_texts("#notes li") == [
        "The circuit learns from 30 rows. "
        "Not shown: 2 rows skipped for a missing value, 10 rows held out."
    ]


def test_report_counts_rows_that_tuning_drops():
    temperature, humidity = np.random.default_rng(0).normal([[25], [50]], [[3], [5]], (2, 800))
    x = np.c_[np.where(np.arange(800) < 120, -200, temperature), humidity]
    page = render_report_page([train(x, temperature > 25, keep_trace=True, trace_cycles=":10")])
    assert "learns from 680 rows. Not shown: 120 rows dropped for a clipped value." in page


def test_noisy_run_compresses_losslessly(open_report):
    tab, waveform = open_report("noise"), train_cached("noise").story.waveform
    assert tab.evaluate("$('#data').textContent.length") < 3 * len(waveform.span)
    tracks = [track for track in waveform.tracks if track.variable.width <= 32]
    read_signals_script = """$$('#lanes .lane').map((lane) => {
        lane.click();
        return $('#selected-signal').textContent.split(' = ');
    })"""
    tab.fill_input("#cycle", "11876")
    panels = dict(tab.evaluate(read_signals_script))
    for track in tracks:
        index = track.at.searchsorted(11_876, "right") - 1
        assert float(panels[track.variable.path]) == track.get_value(index), track.variable.path
