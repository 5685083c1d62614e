"""Espresso's PLA format."""

import pytest

from tools import ROOT

CASES = ROOT / "tests/cases/logic"


def test_names_and_dont_cares_are_used(read):
    text = ".i 2\n.o 2\n.ilb a b\n.ob any both\n.p 3\n01 10\n10 1~\n11 -1\n.e\n"
    pla = read("a.pla", text)
    assert (pla.inputs, pla.tables) == ("a b", {"any": "0111", "both": "0001"})


@pytest.mark.parametrize(("kind", "y"), [("f", "0100"), ("r", "0111"), ("fr", "0101")])
def test_type_determines_unlisted_rows(read, kind, y):
    assert read("a.pla", f".i 2\n.o 1\n.type {kind}\n00 0\n01 1\n").tables == {"y": y}


def test_function_too_wide_for_truth_table(read):
    wide = read("a.pla", f".i 20\n.o 1\n1{'-' * 18}0 1\n01{'-' * 18} 1\n")
    rows = f"1{'0' * 19} {'1' * 20} 0{'1' * 19} {'0' * 20}"
    assert wide.run(rows) == {"y": "1010"}


def test_rows_and_names_may_span_lines(read):
    assert read(CASES / "wrapped.pla").tables == {"y1": "00000011", "y2": "01010101"}
    design = read("a.pla", "title\n.i 3\n.o 1\n.ilb a b\n  c\n1\n1\n0 | 1\n")
    assert (design.inputs, design.tables) == ("a b c", {"y": "00000010"})


def test_wrong_row_count_logs_warning(read, caplog):
    assert read(CASES / "wrong_count.pla").tables == {"y": "0011"}
    assert "Line 3: .p declares 3 rows, but the file has 2." in caplog.text


def test_phase_zero_swaps_on_set_and_off_set(read, caplog):
    assert read(CASES / "phase.pla").tables == {"y1": "0001", "y2": "0111"}
    assert "Line 3: .phase inverts 'y2'" in caplog.text
    wide = read("a.pla", f".i 20\n.o 2\n.phase 01\n1{'-' * 19} 11\n")
    assert wide.run(f"{'1' * 20} {'0' * 20}") == {"y1": "01", "y2": "10"}


def test_unnamed_ports_get_numbered_names(read, caplog):
    design = read("a.pla", ".i 3\n.o 2\n.ilb x2\n.ob all\n111 10\n")
    assert (design.inputs, list(design.tables)) == ("x2 x2_ x3", ["all", "y2"])
    assert "Line 4: .ob names 1 of 2 ports." in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("11 1\n", "a.pla: a PLA must declare its numbers of inputs"),
        (".i 2\n.o 1\n111 1\n", "line 3: a row needs"),
        (".i 2\n.o 1\n.ilb a a\n", "line 3: .ilb needs 2 different names"),
        (".i 99999999\n.o 1\n", "line 1: the circuit passes the limit of 4,096"),
        (
            f".i 20\n.o 1\n.type fr\n1{'-' * 19} 1\n00{'-' * 18} 0\n-1{'-' * 18} 0\n",
            "line 6: this row contradicts line 4: for the inputs 11000",
        ),
        (".i 2\n.o 1\n1 1\n11 1\n", "line 3: a row needs"),
        (".i 2\n.o 1\n11 1\n1\n.e\n", "line 4: a row needs"),
        (".i 2\n.o 1\n11\nz\n", "line 4: a row needs"),
        (".i 1\n.o 2\n.phase 1\n", "line 3: .phase needs a 0 or 1 for each of 2 outputs"),
    ],
)
def test_error_names_line(assert_rejected, text, message):
    assert_rejected(message, "a.pla", text)
