import json
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from perceptron_sim import gate, predict, train
from perceptron_sim.views.pages.network_drawing import render_network_svg
from tools import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def open_network_page(open_page, tmp_path):
    def open_network_page(*design, width=1240, **options):
        gate(*design, report=tmp_path / "page.html", **options)
        return open_page(tmp_path / "page.html", width=width)

    return open_network_page


def test_clicking_an_input_shows_each_neurons_sum_and_output(open_network_page):
    tab = open_network_page(EXAMPLES / "full_adder.net")
    assert tab.get_texts(".neuron .weight") == ["+1", "+1", "+1", "−1", "+1", "+1", "+1", "−2", "0"]
    tab.click("#drawing [aria-label=a]")
    assert tab.get_texts(".neuron .total") == ["u = 0 ≤ 0", "u = 1 > 0"]
    tab.evaluate("$('#drawing [aria-label=cin]').focus()")
    tab.press_keys("Enter")
    assert tab.get_texts(".output .value") == ["0", "1"]
    assert tab.get_texts("[aria-current=true]") == ["10101"]
    tab.click("#drawing :nth-last-child(1 of .neuron)")
    assert tab.get_texts("#sum-details") == [
        "sum: u = 1·1 + 1·0 + 1·1 − 2·1 + 0 = 0 ≤ 0, so its output is 0"
    ]


def test_clock_button_steps_registers(open_network_page):
    tab = open_network_page(EXAMPLES / "counter.net")
    for count in ("0001", "0010", "0011"):
        tab.click("#step")
        assert tab.get_texts(".output .value") == list(count)
    tab.click("#reset")
    assert tab.get_texts(".output .value") == list("0000")


def test_numeric_input_updates_sum(open_network_page):
    tab = open_network_page(weights="0.5,-2", bias=1, input_format="SQ3.5")
    tab.fill_input("#fields label:nth-child(2) input", "0.75")
    assert tab.get_texts(".total") == ["u = −0.5 ≤ 0"]


def test_saved_model_takes_unclipped_raw_readings(open_network_page, tmp_path):
    train(EXAMPLES / "iris.csv", epochs=10, output=tmp_path / "iris.json")
    tab = open_network_page(tmp_path / "iris.json")

    def type_readings(*readings):
        for index, reading in enumerate(readings, 1):
            tab.fill_input(f"#fields label:nth-child({index}) input", str(reading))
        return tab.get_text("#fields output")

    assert type_readings(6.3, 3.3, 6.0, 2.5) == "→ virginica"
    assert type_readings(5.1, 3.5, 1.4, 0.2) == "→ setosa"
    assert not tab.get_text("#notes").strip()
    assert type_readings(5.1, 3.5, 1.4, 100) == "→ virginica"
    assert float(tab.get_texts(".input .value")[3]) == pytest.approx(130, abs=1)
    assert "petal_width: outside its training range, 0.1 to 2.5" in tab.get_text("#notes")


def test_value_outside_input_format_is_reported(open_network_page):
    tab = open_network_page(weights="1,1", input_format="s4")
    tab.fill_input("#fields input", "100")
    assert tab.get_text("#notes").strip() == "x1: the circuit saturates it at 7."


def select_weight(slot, control="[type=text]"):
    return f'#weight-rows [data-slot="{slot}"] {control}'


def read_truth_table(tab, input_count):
    """Return the page's outputs, as one string per output bit."""
    rows = tab.evaluate("$$('#rows-body tr').map((row) => row.textContent.split('was')[0])")
    return list(map("".join, zip(*(row[input_count:] for row in rows), strict=True)))


def run_shown_command(tab, shell, work_directory):
    """Run the page's ``gate`` command on its ``.net`` text, and return the JSON result."""
    (work_directory / "edited.net").write_text(tab.get_text("#net-text"))
    run = shell(
        tab.get_text("#commands").splitlines()[0].removeprefix("perceptron-sim") + " --json"
    )
    assert run.status == 0, run.err
    return json.loads(run.out)


@pytest.mark.parametrize(("width", "pointer"), [(1240, "mouse"), (360, "touch")])
def test_edited_bias_turns_and_into_or(open_network_page, shell, work_directory, width, pointer):
    tab = open_network_page("and", width=width)
    line_before = tab.evaluate("$('#plane line').y1.baseVal.value")
    tab.click(select_weight(0, "button:last-of-type"), pointer=pointer)
    # The sum of row 01 is now exactly 0, which floating point would get wrong.
    assert tab.get_text("#changes") == "The function is the same as the original."
    tab.click('#drawing [data-slot="0"]', pointer=pointer)
    tab.press_keys("Up")
    assert tab.get_texts("#drawing .edited") == ["−0.4"]
    assert tab.get_texts("tr.changed") == ["011was 0", "101was 0"]
    assert tab.get_texts("#plane .marker") == list("0111")
    assert tab.evaluate("$('#plane line').y1.baseVal.value") > line_before
    assert run_shown_command(tab, shell, work_directory)["table"] == "0111"
    tab.click(select_weight(1, "[type=range]"), 0.5, 0.02, pointer=pointer)
    assert (
        read_truth_table(tab, 2)
        == [run_shown_command(tab, shell, work_directory)["table"]]
        == ["0100"]
    )
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (EXAMPLES / "full_adder.net", {}),
        (EXAMPLES / "xor.net", {"bipolar": True}),
        ("input a[1:0], end; output y[1:0], z; y[1] = a[0] ^ a[1] ^ end; y[0] = 1; z = end", {}),
    ],
)
def test_net_text_simulates_to_edited_truth_table(
    open_network_page, shell, work_directory, design, options
):
    tab = open_network_page(design, **options)
    tab.fill_input(select_weight(1), "-1/3")
    tab.fill_input(select_weight(0), "0.25")
    result = run_shown_command(tab, shell, work_directory)
    assert tab.get_texts("tr.changed")
    assert read_truth_table(tab, result["inputs"]) == result["tables"]
    assert result["network"][-1]["weights"][0] == -1 / 3


def test_url_keeps_edits_until_reset(open_network_page):
    tab = open_network_page("and")
    tab.fill_input(select_weight(2), "0.75")
    tab.fill_input(select_weight(1), "x")
    assert tab.get_text("#weight-error") == "Type a number such as -0.5 or 1/3."
    tab.wait_until("location.hash.includes('0.75')")
    tab.reload()
    assert read_truth_table(tab, 2) == ["0101"]
    tab.navigate_to_fragment("w=4.1_2&w=4.9_1&w=0.0_1&w=4.0_1e99&w=junk")
    assert read_truth_table(tab, 2) == ["0011"]
    tab.click("#reset-weights")
    assert tab.get_texts(".weight") == ["+0.5", "+0.5", "−0.6"]
    tab.wait_until("!location.hash && $('#source').hidden")


def test_edited_model_file_predicts_as_the_page(open_network_page, tmp_path):
    tab = open_network_page(train(EXAMPLES / "iris.csv", epochs=10))
    readings = [5.1, 3.5, 1.4, 0.2]
    for index, reading in enumerate(readings, 1):
        tab.fill_input(f"#fields label:nth-child({index}) input", str(reading))
    assert tab.get_text("#fields output") == "→ setosa"
    tab.fill_input(select_weight(3), "-100")
    tab.fill_input(select_weight(0), "7")
    assert tab.get_text("#fields output") == "→ virginica"
    tab.evaluate("!(HTMLAnchorElement.prototype.click = function () { self.saved = this.href; })")
    tab.click("#download")
    path = tmp_path / "edited.json"
    path.write_text(tab.evaluate("decodeURIComponent(saved.slice(saved.indexOf(',') + 1))"))
    assert predict(path, [readings]).outputs == [2]
    neuron = gate(path).network[-1]
    fields = tab.evaluate("$$('#weight-rows [type=text]').map((field) => Number(field.value))")
    assert fields == [*neuron.weights, neuron.bias]


@pytest.mark.parametrize("width", [1240, 360])
def test_large_drawing_opens_readable_and_fits_on_request(open_network_page, width):
    tab = open_network_page(EXAMPLES / "alu.net", width=width)
    assert tab.evaluate("12 * $('#drawing svg').getScreenCTM().a") >= 11
    tab.click("#drawing .neuron .title")
    box = tab.evaluate("$('#sum-details').getBoundingClientRect()")
    assert tab.get_text("#sum-details") and 0 <= box["top"] < box["bottom"] <= 900.5
    tab.click("#zoom-fit")
    for size in ("Width", "Height"):
        assert tab.evaluate(f"$('#drawing').scroll{size} <= $('#drawing').client{size}")


def test_markup_in_names_is_escaped(open_network_page, tmp_path):
    name = "</script><img/src=x>&"
    (tmp_path / "a.blif").write_text(f".inputs {name}\n.outputs y\n.names {name} y\n0 1\n")
    assert open_network_page(tmp_path / "a.blif").get_texts(".input .title") == [name]


def test_drawing_boxes_do_not_overlap():
    svg = ElementTree.fromstring(render_network_svg(gate(EXAMPLES / "alu.net").classifier))
    boxes = []
    for shape in svg.iterfind("{*}g"):
        x, y = map(float, shape.get("transform").removeprefix("translate(")[:-1].split())
        boxes.append((x, y, y + float(shape[0].get("height"))))
    boxes.sort()
    assert len(boxes) == 10 + 29 + 6
    assert all(a[0] != b[0] or a[2] < b[1] for a, b in pairwise(boxes))
