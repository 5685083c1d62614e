"""Signed ports of Verilog designs, and the options ``source`` and ``top``."""

from pathlib import Path

import pytest

from icarus import assert_passes
from perceptron_sim import export, gate, predict, verify
from perceptron_sim.cli import run
from tools import ROOT, needs, needs_fpga

pytestmark = needs_fpga

NEGATOR = ROOT / "tests" / "cases" / "verilog" / "signed_ports.v"


@pytest.fixture(scope="module")
def saved_negator(tmp_path_factory):
    path = tmp_path_factory.mktemp("signed") / "negator.json"
    gate(NEGATOR, output=path)
    return path


def test_predict_reads_and_writes_signed_numbers(saved_negator, work_directory):
    (work_directory / "rows.csv").write_text("a\n3\n-2\n-8\n0xf\n")
    predict(saved_negator, "rows.csv", output="out.csv")
    assert (work_directory / "out.csv").read_text().split() == [
        "a,y",
        "3,-3",
        "-2,2",
        "-8,-8",
        "0xf,1",
    ]


def test_terminal_tables_print_signed_buses_as_numbers(saved_negator, work_directory, shell):
    rows = [line.split() for line in shell(f"gate {saved_negator}").out.splitlines()[-18:-2]]
    assert {int(row[0]): int(row[-1]) for row in rows} == {
        a: -8 if a == -8 else -a for a in range(-8, 8)
    }
    (work_directory / "rows.csv").write_text("a\n3\n-2\n")
    assert shell(f"predict {saved_negator} rows.csv").words.endswith("row y 1 -3 2 2")


def test_predict_scores_against_signed_expected_outputs(saved_negator, work_directory):
    (work_directory / "rows.csv").write_text("a,y\n3,-3\n2,-1\n")
    assert predict(saved_negator, "rows.csv").accuracy == 0.5


def test_predict_rejects_value_outside_signed_range(saved_negator, work_directory):
    (work_directory / "rows.csv").write_text("a\n8\n")
    with pytest.raises(ValueError, match=r"not a signed number of 4 bits.*from -8 to 7"):
        predict(saved_negator, "rows.csv")


def test_waveform_declares_signed_buses_as_integers(saved_negator, work_directory):
    gate(saved_negator, vcd="run.vcd")
    assert (work_directory / "run.vcd").read_text().count("$var integer 4 ") == 2


@needs("iverilog", "vvp")
def test_export_keeps_signed_ports(saved_negator, work_directory):
    path = export(saved_negator, output=work_directory, name="negator").verilog
    assert Path(path).read_text().count("signed [3:0]") >= 2
    assert_passes(work_directory, "negator")
    assert verify(saved_negator, verilog=path).result == "proved"


@pytest.fixture
def gate_files(work_directory):
    (work_directory / "main.v").write_text(
        "module conjunction(input x1, x2, output y); wire n; negated g(x1, x2, n); assign y = ~n;"
        "endmodule"
    )
    (work_directory / "parts.v").write_text(
        "module negated(input p, q, output r); assign r = ~(p & q); endmodule\n"
        "module broken(input p, q, output reg r); always @(p) r = p & q; endmodule\n"
    )


@pytest.mark.usefixtures("gate_files")
def test_source_adds_modules_and_top_selects_one(read):
    assert read("main.v", source="parts.v").tables == {"y": "0001"}
    assert read("main.v", source=["parts.v"], top="negated").tables == {"r": "1110"}


@pytest.mark.usefixtures("gate_files")
def test_verify_passes_source_and_top_to_the_checked_file():
    arguments = ["--verilog", "parts.v", "--source", "main.v", "--top", "conjunction"]
    assert run(["verify", "and", *arguments]) == 0


@pytest.mark.usefixtures("gate_files")
@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("main.v", {"source": "parts.v", "top": "broken"}, "main.v, line 2 of parts.v: the sens"),
        ("main.v", {"top": "absent"}, "there is no module 'absent'; the modules are 'conjunction'"),
        ("main.v", {"source": "absent.v"}, "cannot read absent.v"),
        ("and", {"source": "parts.v"}, "`source` requires a design in a Verilog file"),
    ],
)
def test_invalid_source_or_top_is_rejected(assert_rejected, design, options, message):
    assert_rejected(message, design, **options)
