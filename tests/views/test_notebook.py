import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from perceptron_sim import gate, predict, train
from perceptron_sim.views.notebook.svg_plot import get_color
from perceptron_sim.views.pages.network_drawing import render_network_svg
from tools import ROOT


def parse_figures(html):
    """Map the title of each SVG figure in ``html`` to its element."""
    elements = map(ElementTree.fromstring, re.findall(r"<svg role=.*?</svg>", html))
    return {svg.get("aria-label").partition(",")[0]: svg for svg in elements}


def get_marker_and_region_colors(svg):
    """Yield the fill color of each marker in ``svg``, and that of the region that contains it."""
    regions = [path for path in svg.iter("path") if path.get("transform")]
    left, top, cell_width, cell_height = map(
        float, re.findall(r"[\d.]+", regions[0].get("transform"))
    )
    cell_colors = {
        (column, int(row)): path.get("fill")
        for path in regions
        for start, row, stop in re.findall(r"M(\d+) (\d+)H(\d+)", path.get("d"))
        for column in range(int(start), int(stop))
    }
    for marker in (circle for circle in svg.iter("circle") if circle.get("stroke")):
        x, y = float(marker.get("cx")) - left, float(marker.get("cy")) - top
        yield marker.get("fill"), cell_colors[int(x / cell_width), int(y / cell_height)]


def test_example_notebook_executes_in_kernel(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {output.output_type for output in outputs} == {"execute_result"}
    neuron, calls, network, learned, waveform, _, iris, exported = (
        output.data for output in outputs
    )
    assert "circuit u" in neuron["text/html"]
    assert calls["text/plain"] == "[0, 1, 1, 0]"
    assert "perceptron-network" in network["text/html"]
    assert parse_figures(iris["text/html"]).keys() == {"Learning curve", "Decision boundary"}
    assert '<iframe title="Report"' in learned["text/html"]
    assert '<iframe title="Waveform"' in waveform["text/html"]
    assert "iris.v" in exported["text/html"]
    assert all(len(output.data["text/plain"]) < 200 for output in outputs)


def test_gate_html_includes_network_and_regions():
    html = gate("or")._repr_html_()
    figures = parse_figures(html)
    assert render_network_svg(gate("or").classifier) in html
    pairs = list(get_marker_and_region_colors(figures["Decision boundary"]))
    assert pairs == [(get_color(y), get_color(y)) for y in (0, 1, 1, 1)]


@pytest.mark.parametrize("classes", [2, 3])
def test_projected_rows_lie_in_class_region(classes):
    random = np.random.default_rng(0)
    y = np.arange(90) % classes
    run = train(random.normal(size=(90, 5)) + 5 * random.normal(size=(classes, 5))[y], y, epochs=9)
    pairs = list(
        get_marker_and_region_colors(parse_figures(run._repr_html_())["Decision boundary"])
    )
    assert (run.accuracy, len(pairs)) == (1, 90)
    assert all(marker == region for marker, region in pairs)


def test_html_escapes_user_names(tmp_path):
    name = '"><script>x</script>'
    cell = '"' + name.replace('"', '""') + '"'
    (tmp_path / "t.csv").write_text(f"{cell},b,y\n1,2,{cell}\n5,3,ok\n2,1,{cell}\n7,7,ok\n")
    run, tags = train(tmp_path / "t.csv", keep_trace=True), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(run._repr_html_() + gate(run)._repr_html_() + predict(run, [[1, 2]])._repr_html_())
    assert {"svg", "iframe"} <= tags and "script" not in tags


def test_repr_length_is_bounded():
    run = train(np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2, epochs=2)
    results = (
        run,
        run.classifier,
        predict(run, np.zeros((500, 40))),
        gate("table:" + "0" * 255 + "1"),
    )
    assert all(len(repr(result)) < 240 for result in results)


def test_gate_result_is_callable():
    assert [gate("nand")(a, b) for a in (0, 1) for b in (False, True)] == [1, 1, 1, 0]
    assert (gate("a & ~b")(1, b=0), gate("or", bipolar=True)(-1, -1)) == (1, 0)
    with pytest.raises(TypeError, match="one value for each input: 'x1', 'x2'"):
        gate("and")(1)
    with pytest.raises(ValueError, match="2 is outside"):
        gate("and")(1, 2)
    with pytest.raises(ValueError, match="a logic input is 0 or 1"):
        gate("and")(1, 0.5)
