import io

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from perceptron_sim.commands.view import view
from perceptron_sim.simulation.waves.trace_variables import Variable
from perceptron_sim.views.view_view import show_view
from tools import ROOT

TRACE = {
    Variable(("top",), "y", 1): np.array([0, 1, 1, 0]),
    Variable(("top", "codes"), "w1", 8, signed=True): np.array([0, -3, -3, 100]),
    Variable(("top", "real"), "w1", 0): np.array([0, -0.3, -0.3, np.nan]),
}
FOREIGN_VCD = """$scope module tb $end
$var wire 1 ! </script><b>\x1b[31m $end
$var wire 4 # 重み [3:0] $end
$upscope $end
$enddefinitions $end
#0\nx!\nbz #\n#1\nz!\nb1x #\n#2\n1!\nb1111 #\n
"""


def render_lines(path, width=80, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    show_view(Console(file=file, width=width, markup=False), view(path, **options))
    file.seek(0)
    return [line.rstrip() for line in file]


def test_bits_render_as_levels_and_buses_as_values(write_vcd):
    assert render_lines(write_vcd(TRACE), width=30)[-8:] == [
        "cycle 0     1     2     3",
        "top",
        " clk  ▅▅▅▁▁▁▅▅▅▁▁▁▅▅▅▁▁▁▅▅▅▁▁▁",
        " y    ▁▁▁▁▁▁▅▅▅▅▅▅▅▅▅▅▅▅▁▁▁▁▁▁",
        "top.codes",
        " w1   │0    │-3         │100",
        "top.real",
        " w1   │0    │-0.3",
    ]


@pytest.mark.parametrize(
    ("signals", "paths"),
    [
        (["w1"], ("top.codes.w1", "top.real.w1")),
        (["real,y"], ("top.real.w1", "top.y")),
        (["codes.w*", "top.codes.w1"], ("top.codes.w1",)),
    ],
)
def test_select_signals_by_name_scope_or_pattern(write_vcd, signals, paths):
    result = view(write_vcd(TRACE), signals=signals, cycles="1:")
    assert (result.signals, result.start, result.stop) == (paths, 1, 4)


def test_short_range_wraps_to_show_every_value(write_vcd):
    lines = render_lines(write_vcd({Variable(("top",), "n", 16): np.arange(1000, 1040)}))
    rows = "".join(line.removeprefix(" n") for line in lines if line.startswith(" n"))
    assert rows.replace("│", " ").split() == [str(value) for value in range(1000, 1040)]


def test_long_range_is_compressed_and_reals_are_plotted(write_vcd):
    lines = render_lines(
        write_vcd({Variable(("top",), "w", 0): np.arange(7000) // 10 / 100}), width=20
    )
    assert " clk  ▒▒▒▒▒▒▒▒▒▒▒▒▒▒" in lines
    assert " w    ▁▂▂▂▃▃▄▄▅▅▆▆▆▇" in lines
    assert "--cycles A:B" in " ".join(lines)


def test_truncated_name_does_not_trigger_zoom_note(write_vcd):
    lines = render_lines(write_vcd({Variable(("top",), "long" * 10, 8): np.arange(2)}))
    assert lines[-1].startswith(" longlong")
    assert "…" in lines[-1]


def test_long_names_keep_the_part_that_differs(tmp_path):
    lines = render_lines(ROOT / "tests" / "cases" / "vcd" / "long-names.vcd", width=100)
    assert [line.split()[0][-10:] for line in lines if "▅" in line] == ["/fifo_full", "fifo_empty"]

    names = [f"{'重' * 30}_{middle}_{'み' * 30}" for middle in ("left", "right")]
    (tmp_path / "wide.vcd").write_text(
        "".join(f"$var wire 1 a {name} $end\n" for name in names) + "#0 1a\n", encoding="utf-8"
    )
    left, right = (line for line in render_lines(tmp_path / "wide.vcd") if "▅" in line)
    assert ("_left_" in left, "_right_" in right, cell_len(left)) == (True, True, cell_len(right))


@pytest.mark.parametrize("width", [8, 40, 133])
def test_no_line_exceeds_terminal_width(tmp_path, width):
    (tmp_path / "foreign.vcd").write_text(FOREIGN_VCD, encoding="utf-8")
    assert max(map(cell_len, render_lines(tmp_path / "foreign.vcd", width))) <= width


def test_x_z_and_control_characters_render_as_text(tmp_path):
    (tmp_path / "foreign.vcd").write_text(FOREIGN_VCD, encoding="utf-8")
    text = "\n".join(render_lines(tmp_path / "foreign.vcd"))
    assert "\x1b" not in text
    assert "</script><b>\\x1b" in text
    assert all(part in text for part in ("XXZZ", "ZZ▅▅", "│Z ", "│001X ", "│15"))


def test_ascii_terminal_gets_ascii_output(write_vcd):
    assert " y    ______------------______" in render_lines(write_vcd(TRACE), 30, "ascii")


def test_output_cannot_overwrite_input_vcd(write_vcd):
    path = write_vcd(TRACE)
    with pytest.raises(ValueError, match="is an input"):
        view(path, output=path)
    assert path.read_text().startswith("$version")


def test_plot_shows_minimum_and_maximum_of_selected_range(write_vcd):
    w = np.arange(1000) % 4 // 3 * 1.0
    w[[2, 897, 898, 899, 999]] = [-9, -2, 4, np.inf, 9]
    lines = render_lines(
        write_vcd({Variable(("top",), "w", 0): w}), 46, signals=["w"], cycles="3:999"
    )
    assert lines[-3:] == [
        " w    " + "▄" * 35 + "▇▄▄▄▄",
        "      " + "▃" * 35 + "▁▃▃▃▃",
        "      ▁ -2   ▇ 4   (highest, then lowest)",
    ]


def test_ruler_shows_times_of_paused_clock(tmp_path):
    body = "".join(f"#{time} 1c #{time + 5} 0c\n" for time in (10, 20, 500, 510))
    (tmp_path / "a.vcd").write_text(f"$timescale 10ns $end $var wire 1 c clk $end #0 0c {body}")
    lines = render_lines(tmp_path / "a.vcd")
    cycles, times = (
        [label for line in lines if line.startswith(unit) for label in line.split()[1:]]
        for unit in ("cycle ", "   ns ")
    )
    assert (cycles, times) == ([*"01234"], ["0", "100", "200", "5000", "5100"])
