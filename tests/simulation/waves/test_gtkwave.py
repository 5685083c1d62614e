import subprocess

import numpy as np

from perceptron_sim.simulation.waves.gtkwave import render_save_file
from perceptron_sim.simulation.waves.trace_variables import Variable
from tools import needs

TRACE = {
    Variable(("top",), "count", 8, alias="my count"): np.array([200]),
    Variable(("top", "codes"), "</b> w", 8, signed=True): np.array([-3]),
    Variable(("top", "real"), "w", 0, is_analog=True): np.array([-0.25]),
}

LIST_ROWS_SCRIPT = """
foreach name [gtkwave::getDisplayedSignals] {
    catch {puts "row $name [gtkwave::getTraceValueAtMarkerFromName $name]"}
}
gtkwave::/File/Quit
"""


def test_save_file_groups_scopes_and_plots_analog_signals():
    lines = render_save_file("run.vcd", list(TRACE)).splitlines()
    assert lines[0] == '[dumpfile] "run.vcd"'
    start = lines.index("-top.real") - 1
    assert lines[start : start + 6] == [
        "@800200",
        "-top.real",
        "@88024",
        "top.real.w",
        "@20000",
        "-",
    ]


@needs("gtkwave", "xvfb-run")
def test_gtkwave_resolves_vcd_path_and_shows_signed_values(write_vcd, tmp_path):
    write_vcd(TRACE, name="a run.vcd")
    (tmp_path / "a run.gtkw").write_text(render_save_file("a run.vcd", list(TRACE)))
    (tmp_path / "rows.tcl").write_text(LIST_ROWS_SCRIPT)
    command = ["xvfb-run", "-a", "gtkwave", "-S", tmp_path / "rows.tcl", tmp_path / "a run.gtkw"]
    process = subprocess.run(
        command, cwd=tmp_path.parent, capture_output=True, text=True, timeout=60
    )
    expected_rows = {"row top.count[7:0] 200", "row top.codes.__b__w -3", "row top.real.w -0.25"}
    expected_rows.add("row top.named.my_count[7:0] 200")
    assert expected_rows <= set(process.stdout.splitlines())
